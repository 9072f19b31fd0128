package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/catalog"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

// templateFormat goes up when the same files would load or be catalogued differently.
const templateFormat = 4

var buildDigest = sync.OnceValue(func() string {
	return blobs.Digest(fmt.Append(nil, templateFormat, installJournal(""), everyRowSQL, sandboxSQL))
})

// A Template is a loaded database that slots are cloned from. Its name begins the name of every
// database and role that belongs to it.
type Template struct {
	Name    string
	Catalog *twinv1.Catalog
	// Bytes is the size of the template, and so of each slot.
	Bytes  int64
	Loaded loader.Result
	keeper *url.Userinfo
}

// The owner holds the user's objects. The keeper sees every row, and alone can use the journal.
func ownerOf(template string) string  { return template + "_owner" }
func keeperOf(template string) string { return template + "_keeper" }

// TemplateName names a template by its content.
func TemplateName(database *twinv1.Database) (string, error) {
	data, err := blobs.Encode(database)
	return "shipyard_" + strings.TrimPrefix(blobs.Digest(append(data, buildDigest()...)), "sha256:")[:32], err
}

// ErrNoTemplate means that the template has to be built.
var ErrNoTemplate = errors.New("no such template")

// Template opens a cached template, and marks it as used.
func (c *Cluster) Template(ctx context.Context, name string) (*Template, error) {
	t := &Template{Name: name, Catalog: &twinv1.Catalog{}}
	var encoded, loaded []byte
	err := c.admin.QueryRow(ctx, "update shipyard_templates set used_at = now() where name = $1 returning bytes, catalog, loaded", name).
		Scan(&t.Bytes, &encoded, &loaded)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNoTemplate
	}
	if err == nil {
		err = errors.Join(proto.Unmarshal(encoded, t.Catalog), json.Unmarshal(loaded, &t.Loaded))
	}
	if err == nil {
		t.keeper, err = c.admit(ctx, keeperOf(name))
	}
	return t, err
}

// MarkUsed records when a template was last used, which decides when it is dropped.
func (c *Cluster) MarkUsed(ctx context.Context, name string, at time.Time) error {
	_, err := c.admin.Exec(ctx, "update shipyard_templates set used_at = $2 where name = $1 and used_at < $2", name, at)
	return err
}

// ApplyRoles makes the roles that the template's files name as those files define them.
func (c *Cluster) ApplyRoles(ctx context.Context, t *Template) error {
	return c.admin.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return loader.ApplyRoles(ctx, conn.Conn(), t.Loaded.Roles)
	})
}

// Build loads the files into a new template. Its row in shipyard_templates is written last, so a
// build that was cut off is never used.
func (c *Cluster) Build(ctx context.Context, name string, target loader.Target, files []loader.File) error {
	err := c.build(ctx, name, target, files)
	if asked, ok := errors.AsType[*loader.CollationError](err); ok {
		target.Collation = asked.Collation
		return c.build(ctx, name, target, files)
	}
	return err
}

func (c *Cluster) build(ctx context.Context, name string, target loader.Target, files []loader.File) (err error) {
	if err := c.DropTemplate(ctx, name); err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = errors.Join(err, c.DropTemplate(ctx, name))
		}
	}()
	owner, keeper := ownerOf(name), keeperOf(name)
	locale, err := c.localeOptions(ctx, target.Collation)
	if err != nil {
		return err
	}
	if _, err := c.admin.Exec(
		ctx,
		"create database "+pgtext.Ident(name)+" template template0 strategy file_copy allow_connections false "+locale,
	); err != nil {
		return err
	}
	if err := c.exec(ctx, `create role %[2]s bypassrls; create role %[3]s bypassrls in role %[2]s;
		alter role %[2]s set track_functions = 'all';
		grant set on parameter session_replication_role to %[3]s;
		revoke all on database %[1]s from public; grant all on database %[1]s to %[2]s;
		alter database %[1]s allow_connections true`, name, owner, keeper); err != nil {
		return err
	}
	if target.Admin, err = c.connect(ctx, c.base.User, name); err != nil {
		return err
	}
	defer target.Admin.Close(ctx)
	target.OwnerRole = owner
	loaded, err := c.load(ctx, name, target, files)
	if err != nil {
		return err
	}
	return c.seal(ctx, name, target.Admin, loaded)
}

func (c *Cluster) load(ctx context.Context, name string, target loader.Target, files []loader.File) (loader.Result, error) {
	if _, err := target.Admin.Exec(ctx, "alter schema public owner to "+pgtext.Ident(target.OwnerRole)); err != nil {
		return loader.Result{}, err
	}
	login, err := c.admit(ctx, target.OwnerRole)
	if err != nil {
		return loader.Result{}, err
	}
	if target.Owner, err = c.connect(ctx, login, name); err != nil {
		return loader.Result{}, err
	}
	defer target.Owner.Close(ctx)
	return loader.Load(ctx, target, files)
}

func (c *Cluster) seal(ctx context.Context, name string, admin *pgx.Conn, loaded loader.Result) error {
	// Freezing now spares every clone the work of marking its rows as visible.
	for _, sql := range []string{"set search_path = pg_catalog; set timezone = 'UTC'", installJournal(keeperOf(name)), seeEveryRow(keeperOf(name)), "vacuum (freeze, analyze)"} {
		if _, err := admin.Exec(ctx, sql); err != nil {
			return fmt.Errorf("install the journal: %w", err)
		}
	}
	tables, err := catalog.Read(ctx, admin)
	if err != nil {
		return err
	}
	if err := placeRows(ctx, admin, tables); err != nil {
		return fmt.Errorf("note the order of the rows: %w", err)
	}
	tables.Stamps = loaded.Clock.Stamps
	encoded, err := proto.Marshal(tables)
	if err != nil {
		return err
	}
	loaded.Clock.Ready = time.Now()
	settings, err := json.Marshal(loaded)
	if err != nil {
		return err
	}
	if err := errors.Join(
		admin.Close(ctx),
		c.exec(ctx, "alter role %s nologin; alter database %s allow_connections false", ownerOf(name), name),
		c.disconnect(ctx, name, ""),
	); err != nil {
		return err
	}
	_, err = c.admin.Exec(ctx, `insert into shipyard_templates (name, bytes, catalog, loaded)
		values ($1::text, pg_database_size($1::text::name), $2, $3::text::jsonb)`, name, encoded, string(settings))
	return err
}

// DropTemplate removes a template, whole or half built, with its slots and roles.
func (c *Cluster) DropTemplate(ctx context.Context, name string) error {
	if _, err := c.admin.Exec(ctx, "delete from shipyard_templates where name = $1", name); err != nil {
		return err
	}
	databases, err := c.names(ctx, "select datname from pg_database where starts_with(datname, $1)", name)
	for _, database := range databases {
		err = errors.Join(err, c.dropDatabase(ctx, database))
	}
	if err != nil {
		return err
	}
	roles, err := c.names(ctx, "select rolname from pg_roles where starts_with(rolname, $1)", name)
	for _, role := range roles {
		err = errors.Join(err, c.exec(ctx, "drop owned by %[1]s; drop role %[1]s", role))
	}
	return err
}

func (c *Cluster) dropDatabase(ctx context.Context, name string) error {
	// Left to itself, DROP DATABASE waits for sessions in steps of 100 ms.
	if err := c.disconnect(ctx, name, ""); err != nil {
		return err
	}
	return c.exec(ctx, "drop database if exists %s with (force)", name)
}

// A Usage is the disk that one template and its slots take.
type Usage struct {
	Name  string
	Bytes int64
	// Stale means that it is half built, or has not been used for two weeks.
	Stale bool
}

// Usage lists every template whose sandbox is not in use, the least recently used first.
func (c *Cluster) Usage(ctx context.Context) ([]Usage, error) {
	rows, _ := c.admin.Query(ctx, `
		select family, coalesce(t.bytes * copies, 0), coalesce(t.used_at < now() - interval '14 days', true)
		from (select substring(datname from '^shipyard_[0-9a-f]{32}') as family, count(*) as copies from pg_database group by 1) d
		left join shipyard_templates t on t.name = family
		where family is not null and not exists (select from pg_stat_activity where starts_with(datname, family || '`+sandboxMark+`'))
		order by t.used_at nulls first`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Usage])
}
