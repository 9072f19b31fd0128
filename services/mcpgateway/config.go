package mcpgateway

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// Config has the gateway's settings.
type Config struct {
	// ServerURL is where the gateway listens. PublicURL is where people reach it, and starts every link.
	ServerURL, PublicURL string
	// These limit the sessions of the 2025 revisions.
	SessionsPerToken int
	SessionIdle      time.Duration
}

// ConfigFromEnv reads the settings of a server that listens at a URL.
func ConfigFromEnv(serverURL string) (cfg Config, err error) {
	cfg = Config{ServerURL: serverURL, PublicURL: strings.TrimRight(cmp.Or(os.Getenv("SHIPYARD_PUBLIC_URL"), serverURL), "/")}
	if u, err := url.Parse(cfg.PublicURL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
		u.User != nil || strings.ContainsAny(cfg.PublicURL, "?#") {
		return cfg, fmt.Errorf("SHIPYARD_PUBLIC_URL must be an address such as https://shipyard.example.com, with no user or query")
	}
	sessions, idle := cmp.Or(os.Getenv("SHIPYARD_MCP_SESSIONS_PER_TOKEN"), "200"),
		cmp.Or(os.Getenv("SHIPYARD_MCP_SESSION_IDLE"), "30m")
	if cfg.SessionsPerToken, err = strconv.Atoi(sessions); err != nil || cfg.SessionsPerToken < 1 {
		return cfg, fmt.Errorf("SHIPYARD_MCP_SESSIONS_PER_TOKEN must be a number above 0, unlike %q", sessions)
	}
	if cfg.SessionIdle, err = time.ParseDuration(idle); err != nil || cfg.SessionIdle <= 0 {
		return cfg, fmt.Errorf("SHIPYARD_MCP_SESSION_IDLE must be a time such as 30m, unlike %q", idle)
	}
	return cfg, nil
}
