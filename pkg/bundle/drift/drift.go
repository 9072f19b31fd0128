// Package drift describes the parts of a schema that a bundle uses, so that the database that it was
// gated on can be compared with the one that it is to serve.
package drift

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

//go:embed snapshot.sql
var snapshot string

// spellAlike makes every name in a definition come out qualified, and every time in UTC.
var spellAlike = pgtext.SQL(
	"select pg_catalog.set_config('search_path', 'pg_catalog', true), pg_catalog.set_config('timezone', 'UTC', true)",
)

var word = regexp.MustCompile(`[\pL_][\pL\d_]*`)

// Snapshot describes the database's settings, and each table and function that the bundle's tools and
// facts name. Stand-ins do not count.
func Snapshot(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (bundle.Schema, error) {
	var names []string
	for _, query := range queries(b) {
		for _, name := range sqltext.Names(query.SQL) {
			names = append(names, name[strings.LastIndex(name, ".")+1:])
		}
	}
	for _, tool := range b.Tools {
		names = append(names, word.FindAllString(tool.Script+" "+strings.ToLower(tool.Script), -1)...)
	}
	slices.Sort(names)
	results, err := conn.Run(ctx, readSettings, spellAlike, pgtext.SQL(snapshot, pgtext.ArrayLiteral(slices.Compact(names))))
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	schema := bundle.Schema{database: settingsOf(results[0], b)}
	for _, row := range results[2].Rows {
		if schema[string(row[0])] == nil {
			schema[string(row[0])] = map[string]string{}
		}
		schema[string(row[0])][string(row[1])] = string(row[2])
	}
	return schema, nil
}

type ownedQuery struct {
	bundle.Query
	owner string
	// standalone means that it depends on nothing that an earlier step makes.
	standalone bool
}

func queries(b *bundle.Bundle) (all []ownedQuery) {
	for _, tool := range b.Tools {
		standalone := true
		for _, step := range tool.SQL {
			all = append(all, ownedQuery{step.Query, "tool " + tool.Name, standalone})
			standalone = standalone && !sqltext.PreparesGround(step.SQL)
		}
	}
	for _, policy := range b.Policies {
		for _, name := range slices.Sorted(maps.Keys(policy.Facts)) {
			all = append(all, ownedQuery{policy.Facts[name], "policy " + policy.Name, true})
		}
	}
	return all
}

// Check compares a database with the one that the bundle was gated on. The refusal names SQL that no
// longer prepares.
func Check(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (refusal string, drift []string, err error) {
	// What the session has prepared before proves nothing now.
	if err := conn.Forget(ctx); err != nil {
		return "", nil, err
	}
	if path := b.Database.Setting("search_path"); path != "" {
		if _, err := conn.Run(ctx, pgtext.SQL("select pg_catalog.set_config('search_path', $1, false)", path)); err != nil {
			return "", nil, err
		}
	}
	var broken []string
	for _, query := range queries(b) {
		if !query.standalone {
			continue
		}
		if _, err := conn.Describe(ctx, query.SQL); pgtext.QueryFault(err) != nil {
			broken = append(
				broken,
				fmt.Sprintf("the SQL of %s does not prepare on the live database: %s", query.owner, pgtext.QueryFault(err).Message),
			)
		} else if err != nil {
			return "", nil, err
		}
	}
	if role := b.Database.Role; role != "" {
		if _, err := conn.Run(
			ctx,
			pgtext.SQL("select pg_catalog.set_config('role', $1, true)", role),
		); pgtext.QueryFault(
			err,
		) != nil {
			broken = append(broken, "the session's role cannot be taken on the live database: "+pgtext.QueryFault(err).Message)
		}
	}
	now, err := Snapshot(ctx, conn, b)
	if err == nil {
		err = matchTimeZone(ctx, conn, b.Database.Schema[database], now[database])
	}
	return strings.Join(slices.Compact(broken), "; "), compare(b.Database.Schema, now), err
}

func compare(gated, live bundle.Schema) (drift []string) {
	for _, object := range slices.Sorted(maps.Keys(gated)) {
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
