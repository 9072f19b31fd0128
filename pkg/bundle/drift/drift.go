// Package drift describes the parts of a schema that a bundle uses, so that the database that it was
// gated on can be compared with the one that it is to serve.
package drift

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

//go:embed snapshot.sql
var snapshot string

// spellAlike makes every name in a definition come out qualified, and every time in UTC. Compiling
// the queries that follow would take far longer than running them.
var spellAlike = pgtext.SQL(
	"select pg_catalog.set_config('search_path', 'pg_catalog', true), pg_catalog.set_config('timezone', 'UTC', true), " +
		"pg_catalog.set_config('jit', 'off', true)",
)

var word = lazy.Regexp(`[\pL_][\pL\d_]*`)

// Snapshot describes the database's settings, and each table and function that the bundle's tools and
// facts name. Stand-ins do not count.
func Snapshot(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (bundle.Schema, error) {
	var names []string
	for _, query := range queries(b) {
		if query.ofScript {
			continue
		}
		for _, name := range sqltext.Names(query.sql) {
			names = append(names, name[strings.LastIndex(name, ".")+1:])
		}
	}
	for _, tool := range b.Tools {
		names = append(names, word().FindAllString(tool.Script+" "+strings.ToLower(tool.Script), -1)...)
	}
	slices.Sort(names)
	list := pgtext.ArrayLiteral(slices.Compact(names))
	results, err := conn.Run(ctx, readSettings, spellAlike, pgtext.SQL(snapshot, list), pgtext.SQL(findRowSecurity))
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	schema := bundle.Schema{database: settingsOf(results[0], b)}
	describe(schema, results[2])
	if len(results[3].Rows) == 0 { // The next query is slow to plan, and most databases can do without it.
		return schema, nil
	}
	if results, err = conn.Run(ctx, spellAlike, pgtext.SQL(readRowSecurity, list, b.Database.Role)); err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	if tables := rowSecurityOf(results[1]); len(tables) > 0 {
		schema[rowSecurity] = tables
	}
	return schema, nil
}

// describe adds the rows of the snapshot query.
func describe(schema bundle.Schema, result pgtext.Result) {
	for _, row := range result.Rows {
		if schema[string(row[0])] == nil {
			schema[string(row[0])] = map[string]string{}
		}
		schema[string(row[0])][string(row[1])] = string(row[2])
	}
}

// Check compares a database with the one that the bundle was gated on, in a transaction like a call's. The
// refusal names SQL that no longer prepares, grants that it lacks, and row-level security that no longer holds.
func Check(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (refusal string, drift []string, err error) {
	// What the session has prepared before proves nothing now.
	if err := conn.Forget(ctx); err != nil {
		return "", nil, err
	}
	defer func() { err = cmp.Or(err, conn.Rollback(ctx)) }()
	if _, err := conn.Run(ctx, conn.Begin(pgtext.ReadCommitted)...); err != nil {
		return "", nil, err
	}
	broken, err := tryStatements(ctx, conn, b)
	if err != nil {
		return "", nil, err
	}
	unchecked, err := tryInvariants(ctx, conn, b)
	if err != nil {
		return "", nil, err
	}
	now, err := Snapshot(ctx, conn, b)
	if err != nil {
		return "", nil, err
	}
	if len(broken) == 0 { // A missing table or role explains more.
		broken = lostRowSecurity(b.Database, now)
	}
	err = matchTimeZone(ctx, conn, b.Database.Schema[database], now[database])
	return strings.Join(append(broken, unchecked...), "; "), compare(b.Database.Schema, now), err
}

func compare(gated, live bundle.Schema) (drift []string) {
	for _, object := range slices.Sorted(maps.Keys(gated)) {
		if object == rowSecurity {
			continue
		}
		if live[object] == nil {
			drift = append(drift, object+" is missing")
			continue
		}
		parts := maps.Clone(gated[object])
		maps.Copy(parts, live[object])
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			switch was, is := gated[object][part], live[object][part]; {
			case was == "":
				drift = append(drift, fmt.Sprintf("%s has a new %s", object, part))
			case is == "":
				drift = append(drift, fmt.Sprintf("%s lacks its %s", object, part))
			case was != is:
				drift = append(drift, fmt.Sprintf("%s: %s was %s, and is %s", object, part, was, is))
			}
		}
	}
	return drift
}
