// Package loader loads a project's schema and seed into an empty database.
//
// The user's text runs only as a role without special powers, so it can run no program and read
// no server file. What needs a superuser is parsed here and done by our own statements: roles on
// the admin connection, the rest by the narrow functions of helpers.sql.
package loader

import (
	"compress/gzip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

//go:embed helpers.sql
var helpersSQL string

// Target is the database to load. Load resets the session settings of Owner.
type Target struct {
	// Admin is a superuser's connection, Owner one of OwnerRole.
	Admin, Owner *pgx.Conn
	OwnerRole    string
	// SessionRole is the role that tools take, if any.
	SessionRole string
	// Settings are the project's own, and beat those of its files. Its search path is not that of the load.
	Settings Settings
	// Collation is the one that the database was created with, or empty for the server's.
	Collation string
	// AllowExtensions are untrusted extensions that the operator vouches for.
	AllowExtensions []string
	// SkipExtensions are left out.
	SkipExtensions []string
	// Supabase means that the files take its roles and schemas for granted.
	Supabase bool
	// HasClock gives the database a clock that can be set. The files load at Now, or at the real time if it is empty.
	HasClock bool
	Now      string
}

// File is one file of a schema or seed. Open may be called more than once.
type File struct {
	Part     twinv1.Part
	Path     string
	InFolder bool
	// Entry is the place of its path or command in its part's list.
	Entry int32
	Open  func() (io.ReadCloser, error)
}

// text opens a SQL file, which may be compressed.
func (f File) text() (text io.Reader, done func(), err error) {
	content, err := f.Open()
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = content.Close() }
	if text = content; strings.HasSuffix(strings.ToLower(f.Path), ".gz") {
		if text, err = gzip.NewReader(content); err != nil {
			done()
			return nil, nil, source.Failf(0, "this is not a gzip file: %v", err)
		}
	}
	return source.Text(text), done, nil
}

// Result is what the files set up outside the database, which a copy of it does not carry.
type Result struct {
	Roles    []Role
	Settings Settings
	Clock    Clock
}

// Failure is a fault in the user's files.
type Failure = source.Failure

const projectFile = "shipyard.yaml"

type loader struct {
	Target
	roles      *roleSet
	extensions map[string]extension
	// ofDatabase and ofRole are what ALTER DATABASE and ALTER ROLE have set so far.
	ofDatabase, ofRole Settings
	clock              *clockWatch
	version            int
}

// Load runs the schema, the twin schema and the seed, in that order. An error that is not a
// *Failure is the infrastructure's. After any error the database is only good for dropping.
// Roles are cluster-wide, so loads that name the same roles must not overlap in one cluster.
func Load(ctx context.Context, target Target, files []File) (Result, error) {
	l := &loader{Target: target, ofDatabase: Settings{}, ofRole: Settings{}}
	if err := l.prepare(ctx); err != nil {
		return Result{}, fmt.Errorf("prepare to load: %w", err)
	}
	prelude, err := l.prelude(files)
	if err != nil {
		return Result{}, err
	}
	entries := map[int64][]File{}
	for _, file := range slices.Concat(prelude, files) {
		place := int64(file.Part)<<32 + int64(file.Entry)
		entries[place] = append(entries[place], file)
	}
	for _, place := range slices.Sorted(maps.Keys(entries)) {
		if err := l.loadEntry(ctx, entries[place]); err != nil {
			return Result{}, err
		}
	}
	if err := l.finish(ctx); err != nil {
		return Result{}, err
	}
	return Result{Roles: l.roles.list(), Settings: merge(l.ofDatabase, l.ofRole, l.Settings), Clock: l.clock.Clock}, nil
}

func (l *loader) prepare(ctx context.Context) (err error) {
	if l.roles, err = newRoleSet(ctx, l.Admin, l.OwnerRole); err != nil {
		return err
	}
	if l.extensions, err = readExtensions(ctx, l.Admin, l.AllowExtensions); err != nil {
		return err
	}
	if err := l.Admin.QueryRow(ctx, "select current_setting('server_version_num')::int / 10000").Scan(&l.version); err != nil {
		return err
	}
	if l.clock, err = watchClock(ctx, l.Admin); err != nil {
		return err
	}
	if err := l.checkSettings(ctx, l.Settings); err != nil {
		return source.InFile(projectFile, source.FromServer(0, err))
	}
	if err := l.installClock(ctx); err != nil {
		return err
	}
	if _, err := l.Admin.Exec(ctx, helpersSQL); err != nil {
		return err
	}
	for name, e := range l.extensions {
		if e.allowed && !e.trusted {
			if _, err := l.Admin.Exec(ctx, "insert into pg_shipyard_load.allowed_extensions values ($1)", name); err != nil {
				return err
			}
		}
	}
	return l.resetSession(ctx)
}

func (l *loader) loadEntry(ctx context.Context, files []File) error {
	scripts, tables, err := arrange(files)
	if err != nil {
		return err
	}
	if len(tables) > 0 {
		if err := l.loadTables(ctx, tables); err != nil {
			return err
		}
	}
	for _, file := range scripts {
		if err := l.runScript(ctx, file); err != nil {
			return source.InFile(file.Path, err)
		}
		if err := l.resetSession(ctx); err != nil {
			return err
		}
	}
	if len(scripts) == 0 {
		return nil
	}
	// A file may revoke rights from the superuser that it was written for, who would keep them.
	return l.exec(ctx, call("restore_rights"))
}

// resetSession leaves the session as a new connection would find it.
func (l *loader) resetSession(ctx context.Context) error {
	sql := "reset role; reset all; close all; discard temp; set client_encoding = utf8; set standard_conforming_strings = on;"
	for name, value := range merge(l.ofDatabase, Settings{TimeZone: l.Settings[TimeZone]}) {
		sql += "select pg_catalog.set_config(" + literal(name) + ", " + literal(value) + ", false);"
	}
	if err := l.Owner.PgConn().Exec(ctx, sql).Close(); err != nil {
		return err
	}
	return l.Owner.DeallocateAll(ctx)
}

// exec runs one statement as the owner. The extended protocol refuses a second one hidden in it.
func (l *loader) exec(ctx context.Context, sql string) error {
	_, err := l.Owner.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil).Close()
	return err
}

func (l *loader) finish(ctx context.Context) error {
	if err := l.roles.adoptReferenced(ctx); err != nil {
		return err
	}
	if err := l.roles.checkSession(l.SessionRole); err != nil {
		return err
	}
	steps := slices.Concat([]string{call("check_reserved_schema")}, l.roles.allDataGrants(),
		[]string{call("advance_sequences"), call("populate_views")})
	for _, sql := range steps {
		if err := l.exec(ctx, sql); err != nil {
			return source.InFile(projectFile, source.FromServer(0, err))
		}
	}
	if err := l.resetSession(ctx); err != nil {
		return err
	}
	if err := l.finishClock(ctx); err != nil {
		return fmt.Errorf("find out whether the files read the clock: %w", err)
	}
	if err := l.guardTies(ctx); err != nil {
		return fmt.Errorf("guard the views and functions against ties: %w", err)
	}
	_, err := l.Admin.Exec(ctx, "drop schema pg_shipyard_load cascade")
	return errors.Join(err, l.resetSession(ctx))
}

// call is a statement that calls a function of helpers.sql with text arguments.
func call(function string, args ...string) string {
	sql := helperCall + function + "("
	for i, arg := range args {
		if i > 0 {
			sql += ", "
		}
		sql += literal(arg)
	}
	return sql + ")"
}

const helperCall = "SELECT pg_shipyard_load."

// attempt is sql, with errors of the given SQLSTATEs ignored.
func attempt(sql string, states ...string) string {
	return call("attempt", sql, pgtext.ArrayLiteral(states))
}
