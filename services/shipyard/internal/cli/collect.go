package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/jackc/pgx/v5"

	apps "github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/pgdump"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/starter"
)

//go:embed migrate.sql
var disarmSQL string

// emptyTables comes before a seed command's rows, which include those that the schema's files wrote.
const emptyTables = `select 'SET session_replication_role = replica;' || E'\n' ||
	coalesce(string_agg(format(E'DELETE FROM ONLY %I.%I;\n', nspname, relname), '' order by nspname, relname), '')
	from pg_class c join pg_namespace n on n.oid = relnamespace
	where relkind = 'r' and nspname !~ '^pg_|^information_schema$|^shipyard$'
	and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')`

// collect reads a project. It turns its archives and commands into SQL, which is cached in the home.
func (a *app) collect(ctx context.Context, dir string) (*source.Project, error) {
	return source.Collect(dir, func(soFar *source.Project, recipe source.Recipe) (string, error) {
		cfg, err := stack.ConfigFromEnv()
		if err != nil {
			return "", err
		}
		cached := filepath.Join(cfg.Home, "dumps", recipe.Key+".sql")
		if _, err := os.Stat(cached); err == nil {
			return cached, nil
		}
		if err := os.MkdirAll(filepath.Dir(cached), 0o700); err != nil {
			return "", err
		}
		file, err := renameio.NewPendingFile(cached, renameio.WithPermissions(0o600))
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Cleanup() }() // It does nothing once the file is in place.
		defer a.err.Status("")
		switch {
		case recipe.Archive != "":
			err = pgdump.Restore(ctx, file, recipe.Archive)
		case len(soFar.GetDatabaseFiles()) == 0:
			err = a.migrate(ctx, file, dir, cfg.Home, recipe.App)
		default:
			err = a.seed(ctx, file, dir, soFar, recipe.App)
		}
		if err != nil {
			return "", err
		}
		return cached, file.CloseAtomicallyReplace()
	})
}

// migrate runs a schema command on a Postgres of its own, so that the roles that it makes are its alone.
func (a *app) migrate(ctx context.Context, to io.Writer, dir, home string, command bundle.App) error {
	temporary, err := os.MkdirTemp("", "shipyard-schema-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	server, err := localpg.Start(ctx, localpg.Config{Home: temporary, Cache: home})
	if err != nil {
		return err
	}
	defer func() { _ = server.Stop() }() // Its files are removed.
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, disarmSQL); err != nil {
		return err
	}
	if err := a.runOn(ctx, server.URL(), dir, command); err != nil {
		return err
	}
	var tables int
	if err := conn.QueryRow(ctx, "select count(*) from pg_stat_user_tables").Scan(&tables); err != nil || tables == 0 {
		return errors.Join(errors.New("it made no table; it must take its database from DATABASE_URL or the PG variables"), err)
	}
	if _, err := conn.Exec(ctx, "drop schema shipyard cascade"); err != nil {
		return err
	}
	fresh, err := pgx.Connect(ctx, server.URL()) // A session does not see the settings that were stored after it began.
	if err != nil {
		return err
	}
	defer fresh.Close(ctx)
	dump, err := starter.DumpDatabase(ctx, fresh, server.URL())
	if err == nil {
		_, err = to.Write(dump)
	}
	return err
}

// seed runs a seed command on a twin of the files that come before it.
func (a *app) seed(ctx context.Context, to io.Writer, dir string, soFar *source.Project, command bundle.App) error {
	return a.withServices(ctx, 0, func(ctx context.Context, services *stack.Stack) error {
		twin, err := openTwin(ctx, services, soFar)
		if err != nil {
			return err
		}
		defer twin.Release(ctx)
		defer func() { _, _ = twin.Inspect(&twinv1.Inspect{Fence: true}) }() // It is then dropped, which is quicker than an undo.
		url := twin.Opened.GetUrl()
		if err := a.runOn(ctx, url, dir, command); err != nil {
			return err
		}
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var opening string
		if err := conn.QueryRow(ctx, emptyTables).Scan(&opening); err != nil {
			return err
		}
		if _, err := io.WriteString(to, opening); err != nil {
			return err
		}
		return pgdump.Dump(ctx, to, conn, url, "--data-only", "--exclude-schema=shipyard")
	})
}

// runOn runs a command to its end, isolated like an app.
func (a *app) runOn(ctx context.Context, database, dir string, command bundle.App) error {
	a.err.Status("Running %s", strings.Join(command.Command, " "))
	instance, err := apps.Open(dir, []bundle.App{command}, database)
	if err != nil {
		return err
	}
	err = instance.RunToEnd(ctx, command.Name)
	if instance.Close(); err != nil {
		return fmt.Errorf("%w\n%s", err, strings.Join(instance.Logs(), "\n"))
	}
	return nil
}
