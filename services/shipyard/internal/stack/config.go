package stack

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/front"
	"github.com/shipyard-dev/shipyard/services/modelrouter"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/runner"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
)

// MostConcurrency keeps the twins' sessions under the local Postgres's limit.
const MostConcurrency = 128

// Config holds the settings of every service.
type Config struct {
	Home string
	// Lasting keeps what happens, and wants a token for every request. Otherwise the stack serves one
	// command, and only its caches outlive it.
	Lasting bool
	// FailuresDir keeps the home's critical failures. With none, they last only as long as the registry's database.
	FailuresDir string
	// ProjectDir is the folder of the project that a local command works on.
	ProjectDir string
	// Concurrency is how many attempts are played at once.
	Concurrency int
	// MostApps is on how many twins at once a project's apps run.
	MostApps          int
	TwinDiskBytes     int64
	AllowExtensions   []string
	AllowAgentHosts   []string
	MaxDeploysPerHour int
	ApprovalTTL       time.Duration
	DriftEvery        time.Duration
	ProbeEvery        time.Duration
	RunWindow         time.Duration
	Grants            runner.Grants
	Keys              attest.Keys
	AdminToken        string
	Router            modelrouter.Config
	Images            bundler.ImageConfig
	// QdrantURL is empty for the embedded index.
	QdrantURL, QdrantKey string
	// Docker is the executable. Empty means the one on the PATH.
	Docker string
	// AuditPort is nil unless outside consumers may read the audit stream.
	AuditPort *front.AuditPort
	// DatabaseURL and TwinsURL are filled in by a stack that starts its own Postgres.
	DatabaseURL, TwinsURL string
	// MaxTwins is 0 for as many as this process's own attempts need.
	MaxTwins      int
	Retention     registry.Retention
	Cluster       Cluster
	SignIn        signin.Config
	Notifications registry.Notifications
	// Progress is told about slow steps of starting.
	Progress func(string)
}

// ConfigFromEnv reads the variables that docs/reference/commands.md lists, and reports every bad one.
func ConfigFromEnv() (Config, error) {
	var problems []error
	number := func(name string, otherwise, most int) int {
		text := os.Getenv(name)
		if text == "" {
			return otherwise
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			problems = append(problems, fmt.Errorf("%s must be a number from 1 to %d, not %q", name, most, text))
		}
		return n
	}
	duration := func(name string, otherwise, most time.Duration) time.Duration {
		text := os.Getenv(name)
		if text == "" {
			return otherwise
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < 100*time.Millisecond || d > most {
			problems = append(problems, fmt.Errorf("%s must be a time such as 90s or 2h, up to %gh, not %q", name, most.Hours(), text))
		}
		return d
	}
	age := func(name string, otherwise, least time.Duration) time.Duration {
		text := os.Getenv(name)
		d, err := ParseAge(text)
		switch {
		case text == "":
			return otherwise
		case text == "forever":
			return 0
		case err != nil || d < least:
			problems = append(
				problems,
				fmt.Errorf("%s must be forever, or a time of at least %gh such as 90d or 36h, not %q", name, least.Hours(), text),
			)
		}
		return d
	}
	cfg := Config{
		MaxTwins: number("SHIPYARD_MAX_TWINS", 0, 4096),
		Cluster: Cluster{
			KeyFile: os.Getenv("SHIPYARD_CLUSTER_KEY_FILE"),
			Drain:   duration("SHIPYARD_DRAIN_TIMEOUT", 25*time.Second, time.Hour),
		},
		Retention: registry.Retention{
			Runs: age("SHIPYARD_KEEP_RUNS", 0, time.Hour), Gates: age("SHIPYARD_KEEP_GATES", 0, time.Hour),
			Files:  age("SHIPYARD_KEEP_UNUSED_FILES", 30*24*time.Hour, 24*time.Hour),
			Stream: age("SHIPYARD_KEEP_AUDIT_STREAM", 0, time.Hour),
			Every:  duration("SHIPYARD_RETENTION_INTERVAL", 6*time.Hour, 7*24*time.Hour),
		},
		Concurrency:       number("SHIPYARD_GATE_CONCURRENCY", 16, MostConcurrency),
		MostApps:          number("SHIPYARD_MAX_APPS", 4, MostConcurrency),
		TwinDiskBytes:     int64(number("SHIPYARD_TWIN_DISK_MB", 8192, 1<<30)) << 20,
		ProbeEvery:        duration("SHIPYARD_PROBE_INTERVAL", 30*time.Second, 24*time.Hour),
		RunWindow:         duration("SHIPYARD_RUN_WINDOW", time.Hour, 72*time.Hour),
		AllowExtensions:   List(os.Getenv("SHIPYARD_ALLOW_EXTENSIONS")),
		AllowAgentHosts:   List(os.Getenv("SHIPYARD_ALLOW_AGENT_HOSTS")),
		MaxDeploysPerHour: number("SHIPYARD_MAX_DEPLOYS_PER_HOUR", 120, 1<<30),
		ApprovalTTL:       duration("SHIPYARD_APPROVAL_TTL", 72*time.Hour, 7*24*time.Hour),
		DriftEvery:        duration("SHIPYARD_DRIFT_INTERVAL", time.Minute, 24*time.Hour),
		AdminToken:        strings.TrimSpace(os.Getenv("SHIPYARD_ADMIN_TOKEN")),
	}
	for _, host := range cfg.AllowAgentHosts {
		if outbound.CheckHost(host) != nil {
			problems = append(problems, fmt.Errorf("SHIPYARD_ALLOW_AGENT_HOSTS lists addresses such as 127.0.0.1:8000, not %q", host))
		}
	}
	var keysErr, grantsErr, routerErr, qdrantErr error
	cfg.QdrantURL = os.Getenv("QDRANT_URL")
	cfg.QdrantKey, qdrantErr = secret("QDRANT_API_KEY")
	cfg.Keys, keysErr = KeysFromEnv()
	cfg.Grants, grantsErr = runner.ParseGrants(os.Getenv("SHIPYARD_GRANTS"))
	cfg.Router, routerErr = modelrouter.ConfigFromEnv(os.Getenv)
	cfg.Home, cfg.Router.Home = cfg.Keys.Home, cfg.Keys.Home
	cfg.FailuresDir = filepath.Join(cfg.Home, "critical-failures")
	cfg.Docker, cfg.Images = os.Getenv("SHIPYARD_DOCKER"), bundler.ImageConfig{
		Name: os.Getenv("SHIPYARD_IMAGE_NAME"), Tag: os.Getenv("SHIPYARD_IMAGE_TAG"), Base: os.Getenv("SHIPYARD_IMAGE_BASE"),
		Binary: os.Getenv("SHIPYARD_LINUX_BINARY"), Cache: filepath.Join(cfg.Home, "layers"),
	}
	return cfg, errors.Join(append(problems, keysErr, grantsErr, routerErr, qdrantErr)...)
}

// ParseAge reads a time such as 36h, or a number of days such as 90d.
func ParseAge(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

// ReadCompany adds the settings of sign-in and of notifications, which only a server has.
func (cfg *Config) ReadCompany() error {
	var signInErr, secretErr, notifyErr error
	cfg.SignIn, signInErr = signin.ConfigFromEnv(os.Getenv)
	cfg.SignIn.ClientSecret, secretErr = secret("SHIPYARD_OIDC_CLIENT_SECRET")
	destinations, err := secret("SHIPYARD_NOTIFY")
	cfg.Notifications, notifyErr = registry.ParseNotifications(destinations, os.Getenv("SHIPYARD_PUBLIC_URL"))
	return errors.Join(signInErr, secretErr, err, notifyErr)
}

// KeysFromEnv says where the keys are, and reads none yet.
func KeysFromEnv() (attest.Keys, error) {
	home, err := Home()
	return attest.Keys{Home: home, Signing: os.Getenv("SHIPYARD_SIGNING_KEY"), Trusted: os.Getenv("SHIPYARD_TRUSTED_KEY")},
		err
}

// List splits a variable's value at commas.
func List(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
}

// Home is where state lives.
func Home() (string, error) {
	if home := os.Getenv("SHIPYARD_HOME"); home != "" {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set SHIPYARD_HOME: %w", err)
	}
	return filepath.Join(user, ".shipyard"), nil
}

// AdminTokenFile holds the admin token that a home's server made for itself.
func AdminTokenFile(home string) string { return keys.Folder{Home: home}.Path(keys.AdminToken) }

// Folder has the home's keys.
func (cfg Config) Folder() keys.Folder {
	return keys.Folder{Home: cfg.Home, ClusterFile: cfg.Cluster.KeyFile}
}

func (cfg Config) dataKeys() func() ([][32]byte, error) {
	if cfg.Lasting {
		return cfg.Folder().Ring(keys.Data)
	}
	var key [32]byte
	_, _ = rand.Read(key[:]) // It does not fail.
	return func() ([][32]byte, error) { return [][32]byte{key}, nil }
}

func (cfg Config) recordsPostgres() localpg.Config {
	return localpg.Config{Home: cfg.Home, Progress: cfg.Progress, Name: "registry", Durable: true}
}

func (cfg Config) maxTwins() int {
	// These are for the bundler, and for twins that are being reset.
	const spare = 8
	return cmp.Or(cfg.MaxTwins, cfg.Concurrency+spare)
}

// agentHosts is the operator's choice where projects are uploaded. A local command gates its user's own files.
func (cfg Config) agentHosts() []string {
	if cfg.Lasting {
		return cfg.AllowAgentHosts
	}
	return []string{"*"}
}

// commandDir is empty where projects are uploaded, so that none of them can run a command.
func (cfg Config) commandDir() string {
	if cfg.Lasting {
		return ""
	}
	return cfg.ProjectDir
}
