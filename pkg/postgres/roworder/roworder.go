// Package roworder keeps a verdict from depending on where a twin's rows are stored, which a reset
// does not restore. It rewrites SQL for twins only, in two ways. A query that picks among tied rows
// gets a guard, which fails the statement. Rows that are all returned, in an order that the SQL leaves
// open, are given a fixed one.
package roworder

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

const mostRemembered = 1024

// Tie returns what a failed guard says, or "" for any other error.
func Tie(err error) string {
	if fault := pgtext.QueryFault(err); fault != nil && fault.Code == "P0004" && fault.Hint == "shipyard_tie" {
		return fault.Message
	}
	return ""
}

// A Schema is what the rewriting knows of a database. It is safe for concurrent use.
type Schema struct {
	// tables has each under SCHEMA.NAME, and under its bare name unless another shares that.
	tables               map[string]*twinv1.Table
	aggregates, volatile map[string]bool
	rewritten            *lru.Cache[string, string]
}

// NewSchema indexes a catalog.
func NewSchema(catalog *twinv1.Catalog) *Schema {
	rewritten, _ := lru.New[string, string](mostRemembered) // It fails only for a size below 1.
	s := &Schema{map[string]*twinv1.Table{}, map[string]bool{}, map[string]bool{}, rewritten}
	for _, table := range catalog.GetTables() {
		names := sqltext.Tree(table.GetSqlName())
		bare := names.At(2).Value()
		s.tables[names.At(0).Value()+"."+bare] = table
		if _, shared := s.tables[bare]; shared {
			table = &twinv1.Table{Kind: table.GetKind()} // The search path decides, so its key is not known.
		}
		s.tables[bare] = table
	}
	for _, name := range catalog.GetAggregates() {
		s.aggregates[name] = true
	}
	for _, name := range catalog.GetVolatileFunctions() {
		s.volatile[name] = true
	}
	return s
}

// Statement rewrites one statement of a tool or a fact.
func (s *Schema) Statement(sql string) string {
	rewritten, known := s.rewritten.Get(sql)
	if !known {
		rewritten = s.rewrite(sql, true)
		s.rewritten.Add(sql, rewritten)
	}
	return rewritten
}

// Sorted is Statement without guards, for SQL that a model wrote. A tie there is no fault of the tool's.
func (s *Schema) Sorted(sql string) string { return s.rewrite(sql, false) }

func (s *Schema) rewrite(sql string, guards bool) string {
	r := s.newRewriter(sql)
	if !r.all.Keyword(0, "select", "with", "insert", "update", "delete", "merge", "(") {
		return sql
	}
	r.sorts, r.guards = true, guards
	r.walk(r.all, returned)
	return r.result()
}

// Definition adds guards to a view's query or a function's body. The owner is named in their message.
func (s *Schema) Definition(sql, owner string) string {
	r := s.newRewriter(sql)
	r.guards, r.where = true, " in "+owner
	for _, statement := range r.all.Split(";", "loop") {
		r.walk(statement, read)
	}
	return r.result()
}

// A use is what becomes of a query's rows.
type use int

const (
	read use = iota
	// The order of returned rows shows. Of rows under EXISTS, only whether there are any.
	returned
	counted
)

type rewriter struct {
	*Schema
	sql           string
	all           sqltext.Nodes
	sorts, guards bool
	// where names the view or function, for the message of a guard. It is empty for a statement.
	where string
	added []addition
}

type addition struct {
	at   int
	text string
}

func (s *Schema) newRewriter(sql string) *rewriter {
	return &rewriter{Schema: s, sql: sql, all: sqltext.Tree(sql)}
}

func (r *rewriter) add(at int, text string) { r.added = append(r.added, addition{at, text}) }

func (r *rewriter) result() string { return r.spliced(0, len(r.sql), r.added) }

// spliced returns a stretch of the SQL with the additions in it.
func (r *rewriter) spliced(from, to int, added []addition) string {
	slices.SortStableFunc(added, func(a, b addition) int { return a.at - b.at })
	var out strings.Builder
	for _, a := range added {
		out.WriteString(r.sql[from:a.at])
		out.WriteString(a.text)
		from = a.at
	}
	return out.String() + r.sql[from:to]
}

func (r *rewriter) text(nodes sqltext.Nodes) string {
	if len(nodes) == 0 {
		return ""
	}
	return r.sql[nodes[0].Pos:nodes[len(nodes)-1].Stop]
}

func (r *rewriter) walk(nodes sqltext.Nodes, u use) {
	for i, node := range nodes {
		switch {
		case node.Inside == nil:
		case nodes.Keyword(i-1, "exists"):
			r.walk(node.Inside, counted)
		case nodes.Keyword(i-1, "array"), (nodes.StartsFrom(i-1) || nodes.At(i-1).Is("as")) && calls(r.all, listAggregates):
			r.walk(node.Inside, returned)
		default:
			r.walk(node.Inside, read)
		}
	}
	q := r.parse(nodes)
	if q == nil {
		return
	}
	if r.sorts {
		r.sortAggregates(q)
	}
	// A guard runs the query again, which must have no effect of its own. A pick without one is at least the same each time.
	guarded := r.guards && !calls(q.body, r.volatile)
	if r.sorts && u == returned || !guarded && u != counted && q.tail.Find(0, "limit", "offset", "fetch") < len(q.tail) {
		r.sortRows(q)
	}
	if guarded && u != counted && !q.settled() {
		r.guard(q)
	}
}

// calls reports whether the nodes call one of the functions, at any depth.
func calls(nodes sqltext.Nodes, functions map[string]bool) bool {
	return nodes.Any(func(n sqltext.Nodes, i int) bool {
		return n.At(i+1).Is("(") && n[i].IsName() && functions[n[i].Value()]
	})
}
