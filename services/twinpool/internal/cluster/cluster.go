// Package cluster does the superuser's work in the twins' Postgres: it builds templates, clones and
// drops slots, and keeps their roles apart. No text of the user's runs here.
package cluster

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shipyard-dev/shipyard/pkg/pgrole"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
)

// Every twin's role could otherwise connect to these.
const bootstrap = `
create table if not exists shipyard_templates (
  name text primary key, used_at timestamptz not null default now(),
  bytes bigint not null, catalog bytea not null, loaded jsonb not null
);
create table if not exists shipyard_unchecked (key bytea primary key, notes bytea[], since timestamptz not null default now());
revoke all on database postgres, template1 from public`

// A Cluster is safe for concurrent use.
type Cluster struct {
	base  url.URL
	admin *pgxpool.Pool
}

// Open connects as the superuser, to the database named postgres.
func Open(ctx context.Context, adminURL string) (*Cluster, error) {
	base, err := url.Parse(adminURL)
	if err != nil {
		return nil, fmt.Errorf("the twins' Postgres URL: %w", err)
	}
	cfg, err := pgxpool.ParseConfig(adminURL)
	if err != nil {
		return nil, fmt.Errorf("the twins' Postgres URL: %w", err)
	}
	clear(cfg.ConnConfig.RuntimeParams)
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	admin, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if _, err := admin.Exec(ctx, bootstrap); err != nil {
		admin.Close()
		return nil, fmt.Errorf("reach the twins' Postgres: %w", err)
	}
	return &Cluster{*base, admin}, nil
}

// Close ends the superuser's connections.
func (c *Cluster) Close() { c.admin.Close() }

func (c *Cluster) url(user *url.Userinfo, database string) string {
	u := c.base
	u.User, u.Path = user, "/"+database
	return u.String()
}

func (c *Cluster) connect(ctx context.Context, user *url.Userinfo, database string) (*pgx.Conn, error) {
	cfg, err := pgx.ParseConfig(c.url(user, database))
	if err != nil {
		return nil, err
	}
	clear(cfg.RuntimeParams)
	return pgx.ConnectConfig(ctx, cfg)
}

// exec runs SQL whose %s are names.
func (c *Cluster) exec(ctx context.Context, format string, names ...string) error {
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = pgtext.Ident(name)
	}
	_, err := c.admin.Exec(ctx, fmt.Sprintf(format, quoted...))
	return err
}

// admit lets a role log in, with a new password.
func (c *Cluster) admit(ctx context.Context, role string) (*url.Userinfo, error) {
	password, verifier := pgrole.NewPassword()
	return url.UserPassword(role, password), c.exec(ctx, "alter role %s login password '"+verifier+"'", role)
}

// disconnect returns once a database has no sessions but those of the spared role.
func (c *Cluster) disconnect(ctx context.Context, database, spared string) error {
	for {
		tag, err := c.admin.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_get_activity(null)
			where datid = (select oid from pg_database where datname = $1) and backend_type = 'client backend'
			and pg_get_userbyid(usesysid) <> $2`, database, spared)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func (c *Cluster) names(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := c.admin.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
