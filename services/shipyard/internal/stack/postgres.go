package stack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/localpg"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
	"github.com/shipyard-dev/shipyard/services/registry"
)

// libpqVariables are meant for the operator's own databases. No project may borrow them.
const libpqVariables = `PGHOST PGPORT PGDATABASE PGUSER PGPASSWORD PGAPPNAME PGCONNECT_TIMEOUT PGSSLMODE PGSSLKEY PGSSLCERT PGSSLPASSWORD PGSSLSNI
	PGSSLNEGOTIATION PGTARGETSESSIONATTRS PGSERVICE PGSERVICEFILE PGTZ PGOPTIONS PGREQUIREAUTH PGCHANNELBINDING PGMINPROTOCOLVERSION PGMAXPROTOCOLVERSION`

func ignoreLibpqSettings() error {
	for name := range strings.FieldsSeq(libpqVariables) {
		_ = os.Unsetenv(name) // It fails only for a malformed name.
	}
	return os.Setenv("PGPASSFILE", os.DevNull)
}

func (s *Stack) startPostgres(ctx context.Context, cfg localpg.Config) (*localpg.Server, error) {
	pg, err := localpg.Start(ctx, cfg)
	if errors.Is(err, localpg.ErrInUse) {
		return nil, fmt.Errorf("a server is already running in %s; stop it, or set another SHIPYARD_HOME", cfg.Home)
	}
	if err != nil {
		return nil, err
	}
	s.onStop(func() { _ = pg.Stop() }) // A crash is reported by the loop below.
	s.run("the local Postgres", func(ctx context.Context) error {
		select {
		case <-pg.Done():
			return errors.Join(pg.Stop(), errors.New("it ended unexpectedly"))
		case <-ctx.Done():
			return nil
		}
	})
	return pg, nil
}

// twinsMarker is wiped together with the twins' cluster.
func twinsMarker(pg *localpg.Server) string { return filepath.Join(pg.Dir(), "resumed") }

// openRegistry gives the registry a database of its own in a local cluster, closed to twins.
func openRegistry(ctx context.Context, adminURL string, cfg registry.Config) (*registry.Registry, error) {
	address, err := url.Parse(adminURL)
	if err != nil {
		return nil, err
	}
	address.Path, address.RawQuery = "/registry", address.RawQuery+"&pool_max_conns=16"
	cfg.PostgresURL = address.String()
	records, err := registry.Open(ctx, cfg)
	failure, _ := errors.AsType[*pgconn.PgError](err)
	if failure == nil || failure.Code != "3D000" && failure.Code != "55000" {
		return records, err
	}
	admin, err := pgtext.Connect(ctx, adminURL, nil)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	// The second code means that an earlier start was cut off between these two.
	if failure.Code == "3D000" {
		err = admin.Script(ctx, "create database registry template template0 strategy file_copy allow_connections false")
	}
	if err := errors.Join(err, admin.Script(ctx, "revoke all on database registry from public; alter database registry allow_connections true")); err != nil {
		return nil, fmt.Errorf("create the registry's database: %w", err)
	}
	return registry.Open(ctx, cfg)
}
