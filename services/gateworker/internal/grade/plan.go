package grade

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// hiddenReaders spells a call of each function and operator that may read a table, which a plan would not show.
// Postgres lets an immutable one read too, so that counts if its body names a table or such a function, or builds SQL.
const hiddenReaders = `with recursive tables as (
		select pg_catalog.lower(relname) collate "C" from pg_catalog.pg_class where relkind in ('r', 'p', 'v', 'm')
		and relnamespace::regnamespace::text not in ` + builtInSchemas + `
	), functions as (
		select p.oid, p.proname, case p.provolatile when 'i' then pg_catalog.regexp_split_to_array(
			pg_catalog.lower(case p.prosrc when '' then pg_catalog.pg_get_functiondef(p.oid) else p.prosrc end), '\W+') end as words
		from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = p.prolang
		where p.proname in ('query_to_xml', 'table_to_xml') or l.lanname not in ('c', 'internal')
		and p.pronamespace::regnamespace::text not in ` + builtInSchemas + `
	), readers as (
		select oid, proname from functions where words is null or words && array(table tables) or 'execute' = any(words)
		union select f.oid, f.proname from functions f join readers r on pg_catalog.lower(r.proname) = any(f.words)
	)
	select pg_catalog.quote_ident(proname) || '(' from readers
	union select ' ' || oprname || ' ' from pg_catalog.pg_operator where oprcode::oid in (select oid from readers)`

const builtInSchemas = `('pg_catalog', 'information_schema', 'shipyard')`

// A plan tells which tables a query reads, and where its columns come from, through any views.
type plan struct {
	output []string
	// tables has the catalogue's name for each alias.
	tables map[string]string
	// reading has the nodes that scan them.
	reading []planNode
	// hidden means that it may read other tables too.
	hidden bool
	// picks means that it takes the first rows of a table or of its groups, other than for each row of another.
	picks bool
	// cost is the planner's estimate.
	cost float64
}

var (
	distinctOn = lazy.Regexp(`(?i)\bdistinct\s+on\b`)
	ranking    = lazy.Regexp(`\b(row_number|rank|dense_rank)\(`)
)

type planNode struct {
	Type     string     `json:"Node Type"`
	Role     string     `json:"Parent Relationship"`
	Relation string     `json:"Relation Name"`
	Schema   string     `json:"Schema"`
	Alias    string     `json:"Alias"`
	Cost     float64    `json:"Total Cost"`
	Output   []string   `json:"Output"`
	Plans    []planNode `json:"Plans"`

	IndexCond   string `json:"Index Cond"`
	RecheckCond string `json:"Recheck Cond"`
	Filter      string `json:"Filter"`
}

// explain has the queries whose results readPlan takes.
func explain(sql string) []*twinv1.Statement {
	return []*twinv1.Statement{{Sql: "explain (format json, verbose) " + sql}, {Sql: hiddenReaders}}
}

func readPlan(sql string, explained, functions *twinv1.QueryResult) plan {
	var roots []struct{ Plan planNode }
	var text string
	for _, row := range explained.GetRows() {
		text += row.GetCells()[0].GetText()
	}
	if json.Unmarshal([]byte(text), &roots) != nil || len(roots) != 1 {
		return plan{hidden: true}
	}
	p := plan{output: roots[0].Plan.Output, tables: map[string]string{}, cost: roots[0].Plan.Cost}
	p.picks = distinctOn().MatchString(sql)
	var visit func(n planNode, forEachRow bool)
	visit = func(n planNode, forEachRow bool) {
		if n.Relation != "" {
			p.tables[n.Alias] = strings.TrimPrefix(n.Schema+"."+n.Relation, "public.")
			p.reading = append(p.reading, n)
		}
		if n.Type == "Values Scan" { // Its expressions are not shown.
			text += strings.ToLower(sql)
		}
		forEachRow = forEachRow || n.Role == "SubPlan"
		ranks := n.Type == "WindowAgg" && slices.ContainsFunc(n.Output, ranking().MatchString)
		p.picks = p.picks || !forEachRow && (n.Type == "Limit" || ranks)
		for _, child := range n.Plans {
			visit(child, forEachRow)
		}
	}
	visit(roots[0].Plan, false)
	p.hidden = len(p.tables) == 0 || functions.GetError() != "" ||
		slices.ContainsFunc(functions.GetRows(), func(row *twinv1.Row) bool {
			return strings.Contains(text, strings.ReplaceAll(row.GetCells()[0].GetText(), `"`, `\"`))
		})
	return p
}

// scans counts the places where the plan reads a change's table.
func (p plan) scans(change *twinv1.Change) (count int) {
	for _, table := range p.tables {
		if isIn(change, table) {
			count++
		}
	}
	return count
}

func (p plan) reads(change *twinv1.Change) bool {
	return p.hidden && change.GetKind() != notified && change.GetKind() != sequence || p.scans(change) > 0
}

// An origin is the column that a field is a copy of, in a table and its ancestors. It may be unknown.
type origin struct {
	tables []string
	column string
}

var plainColumn = lazy.Regexp(`^(\w+|"[^"]+")\.(\w+|"[^"]+")$`)

func (p plan) origins(fields []*twinv1.Field, tables map[string]*twinv1.Table) []origin {
	origins := make([]origin, len(fields))
	from := func(table *twinv1.Table, column string) origin {
		return origin{append([]string{table.GetName()}, table.GetAncestors()...), column}
	}
	for i, field := range fields {
		if i < len(p.output) {
			if match := plainColumn().FindStringSubmatch(p.output[i]); match != nil {
				origins[i] = from(tables[p.tables[strings.Trim(match[1], `"`)]], strings.Trim(match[2], `"`))
			}
		}
		for _, table := range tables {
			if table.GetName() != field.GetTable() || table.GetKind() == twinv1.TableKind_TABLE_KIND_VIEW {
				continue
			}
			for _, column := range table.GetColumns() {
				if column.GetNumber() == field.GetColumnNumber() {
					origins[i] = from(table, column.GetName())
				}
			}
		}
	}
	return origins
}
