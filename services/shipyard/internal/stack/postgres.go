package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

const restartPause = 5 * time.Second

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
	s.onStop(func() { _ = pg.Stop() }) // A crash is reported by watchPostgres.
	return pg, nil
}

// watchPostgres stops the process if its records' Postgres ends.
func (s *Stack) watchPostgres(pg *localpg.Server) {
	s.run("the local Postgres", func(ctx context.Context) error {
		select {
		case <-pg.Done():
			return errors.Join(pg.Stop(), errors.New("it ended unexpectedly"))
		case <-ctx.Done():
			return nil
		}
	})
}

// keepTwinsUp starts the twins' Postgres again whenever it ends. Live agents go on meanwhile, and the twin pool
// shows as down.
func (s *Stack) keepTwinsUp(pg *localpg.Server) loop {
	show := func(state registryv1.ReplicaState) {
		s.presence.change(mesh.TwinPool, func(r *registryv1.Replica) { r.State = state })
	}
	return func(ctx context.Context) error {
		for {
			select {
			case <-pg.Done():
			case <-ctx.Done():
				return nil
			}
			slog.Warn("the twins' Postgres has ended, and is started again")
			show(registryv1.ReplicaState_REPLICA_STATE_STARTING)
			err := pg.Restart(ctx)
			if err == nil {
				show(registryv1.ReplicaState_REPLICA_STATE_READY)
				continue
			}
			slog.Error("the twins' Postgres did not start", "error", err)
			select {
			case <-time.After(restartPause):
			case <-ctx.Done():
				return nil
			}
		}
	}
}

const registryDatabase = "/registry"

// registryURL names the registry's own database in a local cluster.
func registryURL(adminURL string) string {
	return strings.Replace(adminURL, "/postgres?", registryDatabase+"?", 1)
}

// lacksDatabase is also true if an earlier start was cut off while it made one.
func lacksDatabase(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (failure.Code == "3D000" || failure.Code == "55000")
}

// createRegistryDatabase makes it closed to twins.
func createRegistryDatabase(ctx context.Context, url string) error {
	admin, err := pgtext.Connect(ctx, strings.Replace(url, registryDatabase+"?", "/postgres?", 1), nil)
	if err != nil {
		return err
	}
	defer admin.Close()
	err = admin.Script(ctx, "create database registry template template0 strategy file_copy allow_connections false")
	if fault := pgtext.QueryFault(err); err == nil || fault != nil && fault.Code == "42P04" {
		err = admin.Script(ctx, "revoke all on database registry from public; alter database registry allow_connections true")
	}
	if err != nil {
		return fmt.Errorf("create the registry's database: %w", err)
	}
	return nil
}

// WithDatabase does an operator's work on the registry's database: the one at SHIPYARD_DATABASE_URL, or
// else the home's, whether or not its server is running. Only with create is a home given one.
func WithDatabase(ctx context.Context, cfg Config, create bool, work func(url string) error) error {
	url, err := secret("SHIPYARD_DATABASE_URL")
	if err := errors.Join(err, ignoreLibpqSettings()); err != nil {
		return err
	}
	if url != "" {
		err := work(url)
		if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			return fmt.Errorf("SHIPYARD_DATABASE_URL cannot be reached: %s", strings.Split(failure.Unwrap().Error(), "\n")[0])
		}
		return err
	}
	url, err = localpg.Running(cfg.recordsPostgres())
	if errors.Is(err, fs.ErrNotExist) && !create {
		return fmt.Errorf("no server has run in %s; for separate services, set SHIPYARD_DATABASE_URL", cfg.Home)
	}
	if url == "" {
		server, err := localpg.Start(ctx, cfg.recordsPostgres())
		if err != nil {
			return err
		}
		defer func() { _ = server.Stop() }() // What it committed is on disk.
		url = server.URL()
	}
	if create {
		if err := createRegistryDatabase(ctx, registryURL(url)); err != nil {
			return err
		}
	}
	return work(registryURL(url))
}
