package modelrouter

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTimeout    = 5 * time.Minute
	defaultRetryDelay = 250 * time.Millisecond
	// Ollama answers one request at a time by default, so more would only wait out their timeouts there.
	defaultOllamaConcurrency = 2
	defaultOpenAIConcurrency = 64
	ollamaPort               = "11434"
)

// Config says where the providers are and how hard to press them. A zero field means its default.
type Config struct {
	// Home is the folder that holds the ledger of spend and rate limits, unless PostgresURL is set.
	Home string
	// PostgresURL is the database that holds the ledger, for replicas that share no folder.
	PostgresURL string

	OllamaHost    *url.URL
	OpenAIBaseURL *url.URL
	// OpenAIKey is optional when OpenAIBaseURL is set.
	OpenAIKey string
	// Timeout bounds one try, not counting its wait for a turn.
	Timeout time.Duration
	// Concurrency bounds the calls in flight to each provider.
	Concurrency int
	// RetryDelay is the first wait of the back-off.
	RetryDelay time.Duration
}

// ConfigFromEnv reads the variables that docs/models.md lists, and reports every bad one.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	cfg := Config{OpenAIKey: strings.TrimSpace(getenv("OPENAI_API_KEY"))}
	err := errors.Join(
		read(getenv, "OLLAMA_HOST", parseOllamaHost, &cfg.OllamaHost),
		read(getenv, "OPENAI_BASE_URL", parseURL, &cfg.OpenAIBaseURL),
		read(getenv, "SHIPYARD_MODEL_TIMEOUT", parseTimeout, &cfg.Timeout),
		read(getenv, "SHIPYARD_MODEL_CONCURRENCY", parseConcurrency, &cfg.Concurrency),
	)
	return cfg, err
}

func read[T any](getenv func(string) string, name string, parse func(string) (T, error), into *T) (err error) {
	text := strings.TrimSpace(getenv(name))
	if text == "" {
		return nil
	}
	if *into, err = parse(text); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("is %q, want a duration such as 90s or 5m", text)
	}
	return timeout, nil
}

func parseConcurrency(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("is %q, want a whole number, 1 or more", text)
	}
	return n, nil
}

// parseURL never quotes its input, which may hold a secret. What it accepts is safe to show.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("is not an http:// or https:// address")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("may not hold a user, password, query or fragment")
	}
	return u, nil
}

// parseOllamaHost takes Ollama's own short forms too: host, host:port and :port.
func parseOllamaHost(text string) (*url.URL, error) {
	if strings.Contains(text, "://") {
		return parseURL(text)
	}
	if net.ParseIP(text) != nil {
		text = net.JoinHostPort(text, ollamaPort)
	}
	u, err := parseURL("http://" + text)
	if err != nil {
		return nil, err
	}
	u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), ollamaPort))
	return u, nil
}
