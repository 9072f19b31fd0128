package standalone

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/services/runner/internal/state"
)

const (
	longestCaller   = 8 << 10
	longestApproval = 168 * time.Hour
)

// Config has the settings of docs/reference/serving.md.
type Config struct {
	// TokenHash is the SHA-256 of the bearer token, or nil.
	TokenHash []byte
	// ApproverHash is that of the token which approves and settles calls, or nil.
	ApproverHash []byte
	// SignIn has the provider whose access tokens clients may send.
	SignIn signin.Config
	// State is the folder or the Postgres URL where the state is kept.
	State string
	// StateChosen means that the operator named the place, so all servers that share it are one deployment.
	StateChosen bool
	ApprovalTTL time.Duration
	// Caller is a JSON object, or empty.
	Caller           string
	SpeaksForCallers bool
	StatusPage       bool
	ProbeEvery       time.Duration
	RunWindow        time.Duration
	SessionIdle      time.Duration
	PublicURL        string
	AuditLog         string
	// Getenv reads the bundle's variables.
	Getenv func(string) string
	// Stdio means that it is one of the transports.
	Stdio bool
	// Router is called only for a bundle that has a model.
	Router func() (Router, error)
}

// SharesState reports whether the state is in Postgres.
func (c Config) SharesState() bool { return state.IsURL(c.State) }

// A SettingError is a fault of the place where a bundle runs, and not of the bundle.
type SettingError struct{ error }

func badSetting(format string, args ...any) error { return SettingError{fmt.Errorf(format, args...)} }

// ConfigFromEnv reports every bad setting. It leaves Stdio and Router to the caller.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	var problems []error
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	duration := func(name, otherwise string) time.Duration {
		d, err := time.ParseDuration(cmp.Or(get(name), otherwise))
		check(
			err == nil && d >= 100*time.Millisecond,
			"%s must be a time such as %s, of 100ms or more, not %q",
			name,
			otherwise,
			get(name),
		)
		return d
	}
	flag := func(name, otherwise string) bool {
		on, err := strconv.ParseBool(cmp.Or(get(name), otherwise))
		check(err == nil, "%s must be 1 or 0, not %q", name, get(name))
		return on
	}
	cfg := Config{
		Caller: get("SHIPYARD_CALLER"), SpeaksForCallers: flag("SHIPYARD_MCP_SPEAKS_FOR_CALLERS", "0"),
		StatusPage: flag("SHIPYARD_STATUS_PAGE", "1"),
		ProbeEvery: duration("SHIPYARD_PROBE_INTERVAL", "30s"), RunWindow: duration("SHIPYARD_RUN_WINDOW", "1h"),
		SessionIdle: duration("SHIPYARD_MCP_SESSION_IDLE", "30m"),
		PublicURL:   get("SHIPYARD_PUBLIC_URL"), AuditLog: get("SHIPYARD_AUDIT_LOG"), Getenv: getenv,
		State: get("SHIPYARD_STATE"), StateChosen: get("SHIPYARD_STATE") != "",
		ApprovalTTL: duration("SHIPYARD_APPROVAL_TTL", "72h"),
	}
	tokenHash := func(name string) []byte {
		token, given := get(name), get(name+"_SHA256")
		sum := sha256.Sum256([]byte(token))
		if token != "" {
			check(given == "" || strings.EqualFold(given, hex.EncodeToString(sum[:])),
				"%s and %[1]s_SHA256 name different tokens; set one of them", name)
			return sum[:]
		}
		if given == "" {
			return nil
		}
		hash, err := hex.DecodeString(given)
		check(err == nil && len(hash) == sha256.Size, "%s_SHA256 must be the token's SHA-256, as 64 hex digits", name)
		check(string(hash) != string(sum[:]), "%s_SHA256 is the hash of an empty token", name)
		return hash
	}
	cfg.TokenHash, cfg.ApproverHash = tokenHash("SHIPYARD_MCP_TOKEN"), tokenHash("SHIPYARD_APPROVER_TOKEN")
	check(cfg.ApproverHash == nil || string(cfg.ApproverHash) != string(cfg.TokenHash),
		"SHIPYARD_APPROVER_TOKEN must differ from SHIPYARD_MCP_TOKEN, or a client could approve its own calls")
	check(cfg.ApprovalTTL <= longestApproval, "SHIPYARD_APPROVAL_TTL must be 168h or less")
	public, err := url.Parse(cfg.PublicURL)
	check(
		cfg.PublicURL == "" || err == nil && public.Host != "",
		"SHIPYARD_PUBLIC_URL must be an address such as https://tools.example.com",
	)
	cfg.SignIn, err = signin.ConfigFromEnv(getenv)
	problems = append(problems, err)
	for _, m := range cfg.SignIn.Mappings {
		check(m.Project == "", "SHIPYARD_OIDC_ROLES limits %s to a project, and a bundle has none; take out the @", m.Group)
	}
	if cfg.Caller != "" {
		cfg.Caller, err = parseCaller("SHIPYARD_CALLER", cfg.Caller)
		problems = append(problems, err)
	}
	return cfg, errors.Join(problems...)
}

// parseCaller spells a caller in one way, so that spacing and the order of fields make no other caller.
func parseCaller(source, text string) (string, error) {
	if len(text) <= longestCaller {
		if caller := exact.Object(text); caller != nil {
			return exact.String(caller), nil
		}
	}
	return "", fmt.Errorf(`%s must be a JSON object such as {"account_id": "A-1"}, of up to %d KiB`, source, longestCaller>>10)
}
