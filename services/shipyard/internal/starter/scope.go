package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

const onlySchemas = "-- shipyard db refresh reads only these schemas: "

var (
	// A twin has stand-ins for these schemas of Supabase, or does without them.
	supabaseLeftOut = []string{
		"net", "supabase_functions", "cron", "vault", "realtime", "_realtime", "_analytics", "graphql", "graphql_public",
		"pgsodium", "pgsodium_masks", "pgbouncer", "pgmq", "pgtle", "supabase_migrations",
	}
	// These are dumped, since a project adds its own triggers and policies to them.
	supabaseKept = []string{"auth", "storage", "extensions"}

	onlyLine = lazy.Regexp(`(?m)^` + onlySchemas + `(.*\])`)
	hasRows  = lazy.Regexp(`(?m)^-- Data for Name: `)
)

// A scope says which schemas of a database are dumped.
type scope struct {
	only, leftOut []string
	// forExtensions has those left out that must exist all the same.
	forExtensions []string
	supabase      bool
}

func scopeOf(ctx context.Context, conn *pgx.Conn, only []string) (s scope, err error) {
	var all, withExtensions []string
	if err := conn.QueryRow(ctx, `select array_agg(nspname::text order by nspname),
		array_agg(nspname::text order by nspname) filter (where oid in (select extnamespace from pg_catalog.pg_extension)),
		exists (select from pg_catalog.pg_roles where rolname = 'supabase_auth_admin') and bool_or(nspname = 'auth')
		from pg_catalog.pg_namespace where nspname !~ '^pg_' and nspname <> 'information_schema'`,
	).Scan(&all, &withExtensions, &s.supabase); err != nil {
		return s, &Unreachable{err}
	}
	for _, name := range only {
		if !slices.Contains(all, name) {
			return s, fmt.Errorf("the database has no schema %q%s", name, suggest.Hint(name, all))
		}
	}
	s.only, s.leftOut = only, []string{}
	for _, name := range all {
		switch {
		case name == liverows.Schema: // The tables' triggers need it. A twin drops it once it has loaded.
		case s.supabase && slices.Contains(supabaseKept, name):
		case s.supabase && slices.Contains(supabaseLeftOut, name):
			s.leftOut = append(s.leftOut, name)
		case len(only) > 0 && !slices.Contains(only, name):
			if s.leftOut = append(s.leftOut, name); slices.Contains(withExtensions, name) {
				s.forExtensions = append(s.forExtensions, name)
			}
		}
	}
	return s, nil
}

// withoutTools lists the schemas whose tables the first project gets no tools for.
func (s scope) withoutTools() []string {
	names := append(slices.Clip(s.leftOut), liverows.Schema)
	if s.supabase {
		return append(names, supabaseKept...)
	}
	return names
}

// dump names what it leaves out, because pg_dump drops all extensions when it is told what to keep.
func (s scope) dump(ctx context.Context, conn *pgx.Conn, address string) ([]byte, error) {
	var opening []byte
	if len(s.only) > 0 {
		opening = fmt.Appendln(opening, onlySchemas+exact.String(s.only))
	}
	for _, name := range s.forExtensions {
		opening = fmt.Appendf(opening, "CREATE SCHEMA IF NOT EXISTS %s;\n", pgtext.Ident(name))
	}
	options := []string{"--schema-only"}
	for _, name := range s.leftOut {
		options = append(options, "--exclude-schema="+pgtext.Ident(name))
	}
	dump, err := DumpDatabase(ctx, conn, address, options...)
	return append(opening, dump...), err
}

// IsSchemaDump reports whether a new dump can replace a file, with no row or hand-written schema lost.
func IsSchemaDump(content []byte) bool {
	return bytes.Contains(content, []byte("-- PostgreSQL database dump")) && !hasRows().Match(content)
}

// Refresh dumps the same schemas as an earlier dump has.
func Refresh(ctx context.Context, url string, earlier []byte) ([]byte, error) {
	var only []string
	if match := onlyLine().FindSubmatch(earlier); match != nil {
		if err := json.Unmarshal(match[1], &only); err != nil {
			return nil, fmt.Errorf("the list of schemas in the dump's first line cannot be read: %w", err)
		}
	}
	conn, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	s, err := scopeOf(ctx, conn, only)
	if err != nil {
		return nil, err
	}
	dump, err := s.dump(ctx, conn, url)
	if err != nil {
		return nil, &Unreachable{err}
	}
	return dump, nil
}
