// Package cluster does the superuser's work in the twins' Postgres: it builds templates, clones and
// drops slots, and keeps their roles apart. No text of the user's runs here.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgrole"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// Every twin's role could otherwise connect to these.
const bootstrap = `
select pg_advisory_xact_lock(0);
create table if not exists shipyard_cluster as select gen_random_uuid()::text as id, '' as leader;
create table if not exists shipyard_templates (
  name text primary key, used_at timestamptz not null default now(),
  bytes bigint not null, catalog bytea not null, loaded jsonb not null
);
create table if not exists shipyard_unchecked (key bytea primary key, notes bytea[], since timestamptz not null default now());
revoke all on database postgres, template1 from public`

// The parsers' own words may quote a password.
var errBadURL = errors.New("the twins' Postgres URL is not valid")

// A Cluster is safe for concurrent use.
type Cluster struct {
	// ID changes when the Postgres is made anew.
	ID string
	// lead is nil unless other pools may use the Postgres.
	lead  *lead
	base  url.URL
	admin *pgxpool.Pool
}

// Open connects as the superuser, to the database named postgres. With standby, it first waits until no
// other pool leads, and calls that if one does.
func Open(ctx context.Context, adminURL string, standby func()) (*Cluster, error) {
	base, err := url.Parse(adminURL)
	if err != nil {
		return nil, errBadURL
	}
	cfg, err := pgxpool.ParseConfig(adminURL)
	if err != nil {
		return nil, errBadURL
	}
	clear(cfg.ConnConfig.RuntimeParams)
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	c := &Cluster{base: *base}
	if standby != nil {
		if c.lead, err = takeLead(ctx, cfg, standby); err != nil {
			return nil, fmt.Errorf("reach the twins' Postgres: %w", err)
		}
	}
	if c.admin, err = pgxpool.NewWithConfig(ctx, cfg); err != nil {
		return nil, err
	}
	if _, err = c.admin.Exec(ctx, bootstrap); err == nil {
		err = c.admin.QueryRow(ctx, "select id from shipyard_cluster").Scan(&c.ID)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("reach the twins' Postgres: %w", err)
	}
	return c, nil
}

// Close ends the superuser's connections.
func (c *Cluster) Close() {
	if c.admin.Close(); c.lead != nil {
		c.lead.hangUp()
	}
}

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
