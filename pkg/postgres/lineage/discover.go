package lineage

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

//go:embed definitions.sql
var definitions string

// A definition is the SQL that makes a source. It has no name if it only writes, as a trigger does.
type definition struct {
	name, sql string
	// columns are those that the query fills.
	columns    []string
	isFunction bool
}

// Discover finds the tables that have one of the listed columns, and what takes its values from them:
// views, generated columns, functions, and the columns that functions or the given statements copy them into.
func Discover(ctx context.Context, conn *pgtext.Conn, columns, statements []string) (Sources, error) {
	t := New(columns, nil)
	if t == nil {
		return nil, nil
	}
	results, err := conn.Run(ctx, pgtext.SQL(definitions, pgtext.ArrayLiteral(t.declared)))
	if err != nil {
		return nil, fmt.Errorf("follow the sensitive columns: %w", err)
	}
	var all []definition
	for _, row := range results[0].Rows {
		d := definition{name: string(row[0]), sql: string(row[1])}
		if err := json.Unmarshal(row[2], &d.columns); err != nil {
			return nil, err
		}
		d.isFunction = d.columns == nil
		all = append(all, d)
	}
	for _, sql := range statements {
		all = append(all, definition{sql: sql})
	}
	for grown := true; grown; {
		grown = false
		for _, d := range all {
			grown = t.define(d) || grown
		}
	}
	return t.sources, nil
}

// define reports whether a definition has added to the sources.
func (t *Tracer) define(d definition) (grown bool) {
	add := func(source, column string) { grown = source != "" && t.add(source, column) || grown }
	statements := []string{d.sql}
	if d.isFunction {
		statements = statementsOf(d.sql)
		// Its variables are not followed, so a function that handles a sensitive value may return it.
		if slices.ContainsFunc(sqltext.Names(d.sql), t.holdsValue) {
			add(d.name, Everything)
		}
	}
	for _, sql := range statements {
		statement := t.Trace(sql)
		for i, taint := range statement.Fields(d.columns) {
			if taint.Any() {
				add(d.name, d.columns[i])
			}
		}
		if d.isFunction && statement.result.any() {
			add(d.name, Everything)
		}
		for table, columns := range statement.Written {
			for _, column := range columns {
				add(table, column)
			}
		}
	}
	return grown
}

// holdsValue reports whether a dotted name ends in that of a listed column, or of a function that gives one.
func (t *Tracer) holdsValue(name string) bool {
	name = name[strings.LastIndex(name, ".")+1:]
	return slices.Contains(t.declared, name) || t.sources[name+"()"] != nil
}

// statementsOf finds the queries in a function's body, in its strings too, without the control flow around them.
func statementsOf(body string) (statements []string) {
	start, depth := -1, 0
	end := func(at int) {
		if start >= 0 {
			statements, start = append(statements, body[start:at]), -1
		}
	}
	var opened int
	for token := range sqltext.Tokens(body) {
		switch n := (node{Token: token}); {
		case token.Kind == sqltext.String && start < 0 && !token.Unclosed:
			statements = append(statements, statementsOf(token.Value())...)
		case token.Is("("):
			depth++
		case token.Is(")"):
			if depth--; depth < opened {
				end(token.Pos)
			}
		case n.isOneOf(";", "loop"):
			end(token.Pos)
		case start < 0 && (n.Is("with") || n.isOneOf(statementWords...)):
			start, opened = token.Pos, depth
		}
	}
	end(len(body))
	return statements
}
