package stack

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

// RegistryAddress is where the registry listens, and is looked for, unless that is set.
const RegistryAddress = "127.0.0.1:18281"

// A Cluster has the settings that only separate services need.
type Cluster struct {
	// Registry has one or more addresses of it.
	Registry                       []string
	KeyFile                        string
	NATS, AuditNATS                string
	NATSCredentials, NATSAuthority string
	// Drain is how long work under way may take once the process is told to stop.
	Drain time.Duration
}

// secret reads a variable, or the file that NAME_FILE names.
func secret(name string) (string, error) {
	path := os.Getenv(name + "_FILE")
	if path == "" {
		return strings.TrimSpace(os.Getenv(name)), nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return strings.TrimSpace(string(content)), nil
}

// ForService completes cfg for one service of several, and reports every setting that it lacks.
func (cfg Config) ForService(name string) (Config, error) {
	var problems []error
	need := func(variable, what string) string {
		value, err := secret(variable)
		if err == nil && value == "" && what != "" {
			err = fmt.Errorf("the %s needs %s: %s", name, variable, what)
		}
		problems = append(problems, err)
		return value
	}
	// The client's own complaint would quote the password.
	needNATS := func(variable, what string) string {
		value := need(variable, what)
		for _, address := range List(value) {
			if !strings.Contains(address, "://") {
				address = "nats://" + address
			}
			if parsed, err := url.Parse(address); err != nil || parsed.Host == "" ||
				strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
				problems = append(
					problems,
					fmt.Errorf(
						"%s must be one or more of nats://USER:PASSWORD@HOST:4222, with any of / ? # %% , or a space in a password percent-encoded",
						variable,
					),
				)
				break
			}
		}
		return value
	}
	needKey := func(file string) {
		_, err := cfg.Folder().Ring(file)()
		problems = append(problems, err)
	}
	cfg.Lasting = true
	if name == mesh.Registry || name == mesh.Front {
		problems = append(problems, cfg.ReadCompany())
	}
	if cfg.Cluster.Registry = List(os.Getenv("SHIPYARD_REGISTRY_ADDRESS")); len(cfg.Cluster.Registry) == 0 {
		cfg.Cluster.Registry = []string{RegistryAddress}
	}
	if needKey(keys.Cluster); services()[name].usesEvents {
		cfg.Cluster.NATS = needNATS("SHIPYARD_NATS_URL", "one or more of nats://USER:PASSWORD@HOST:4222")
		cfg.Cluster.NATSCredentials, cfg.Cluster.NATSAuthority = os.Getenv("SHIPYARD_NATS_CREDS"),
			os.Getenv("SHIPYARD_NATS_CA")
	}
	switch name {
	case mesh.Registry:
		cfg.DatabaseURL, cfg.Cluster.AuditNATS = need("SHIPYARD_DATABASE_URL", "its Postgres database"),
			needNATS("SHIPYARD_AUDIT_NATS_URL", "")
		// Each replica would otherwise make a key of its own.
		if needKey(keys.Data); !cfg.Keys.CanSign() {
			problems = append(
				problems,
				errors.New("the registry needs a signing key: set SHIPYARD_SIGNING_KEY, or make one with shipyard key init"),
			)
		}
	case mesh.TwinPool:
		cfg.MaxTwins = cmp.Or(cfg.MaxTwins, MostConcurrency)
		cfg.TwinsURL = need("SHIPYARD_TWINS_URL", "a superuser's URL, in a Postgres server that holds nothing else")
	case mesh.ModelRouter:
		cfg.Router.PostgresURL = need("SHIPYARD_LEDGER_URL", "a Postgres database, where its replicas count their spend together")
	}
	return cfg, errors.Join(problems...)
}
