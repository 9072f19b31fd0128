// Package sqlclock makes SQL follow a twin's clock. The twin replaces now() and the other functions, but
// keywords such as current_date and values such as 'today' go through no function, so they are rewritten.
package sqlclock

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

var (
	keywords  = []string{"current_date", "current_timestamp", "current_time", "localtimestamp", "localtime"}
	timeTypes = []string{"date", "timestamp", "timestamptz", "time", "timetz"}
	mayRead   = lazy.Regexp(`(?i)current_(date|time)|localtime|now|today|tomorrow|yesterday|\$\d`)
	relative  = lazy.Regexp(`(?i)^\s*(now|today|tomorrow|yesterday)(\s+\d[\d:.+\- ]*([ap]m|utc|z)?)?\s*$`)
)

// Relative reports whether Postgres reads a value from the clock, if it takes it as a date or a time.
func Relative(value string) bool { return len(value) < 60 && relative().MatchString(value) }

// Rewrite returns SQL that follows the clock, given its arguments. Its error names a value such as 'today'
// that has no cast, and so may be text or a date. The rest is rewritten even then.
func Rewrite(sql string, args [][]byte) (rewritten string, err error) {
	return rewrite(sql, args, false)
}

// RewriteDefinition is Rewrite for a statement of a schema or a seed. The error is only for a value
// in a function, since any other is read once, as the statement runs.
func RewriteDefinition(sql string) (rewritten string, err error) {
	if rewritten, err = Rewrite(sql, nil); err != nil && !definesFunction(sqltext.Tree(sql)) {
		err = nil
	}
	return rewritten, err
}

func rewrite(sql string, args [][]byte, inBody bool) (string, error) {
	if !mayRead().MatchString(sql) {
		return sql, nil
	}
	r, nodes := &rewriter{sql: sql, args: args}, sqltext.Tree(sql)
	r.executes = inBody && nodes.Find(0, "execute") < len(nodes)
	for _, statement := range nodes.Split(";") {
		r.walk(statement)
	}
	return r.result(), r.untyped
}

func definesFunction(nodes sqltext.Nodes) bool {
	at := nodes.Find(0, "function", "procedure")
	return at < len(nodes) && nodes.Keyword(at-1, "create", "replace")
}

// isBody reports whether the string at i is the SQL or PL/pgSQL of a function or a DO block.
func isBody(nodes sqltext.Nodes, i int) bool {
	if !nodes.At(i-1).Is("do") && !nodes.At(i-3).Is("do") && (!nodes.At(i-1).Is("as") || !definesFunction(nodes)) {
		return false
	}
	language := strings.ToLower(nodes.At(nodes.Find(0, "language") + 1).Value())
	return slices.Contains([]string{"", "sql", "plpgsql"}, language)
}

type rewriter struct {
	sql  string
	args [][]byte
	// executes means that it is a body with EXECUTE, so any of its strings may be SQL.
	executes bool
	out      strings.Builder
	// done is how much of the SQL is in out.
	done    int
	untyped error
}

func (r *rewriter) result() string { return r.out.String() + r.sql[r.done:] }

func (r *rewriter) replace(from, to int, text string) {
	r.out.WriteString(r.sql[r.done:from] + text)
	r.done = to
}

func (r *rewriter) walk(nodes sqltext.Nodes) {
	for i, node := range nodes {
		switch {
		case node.Inside != nil:
			r.walk(node.Inside)
		case node.Kind == sqltext.Word && slices.ContainsFunc(keywords, node.Is):
			r.keyword(nodes, i)
		case node.Kind == sqltext.String && !node.Unclosed && isBody(nodes, i):
			r.body(node)
		case node.Kind == sqltext.String && Relative(node.Value()):
			r.value(nodes, i, i)
		case node.Is("$") && nodes.At(i+1).Kind == sqltext.Digits:
			if n, _ := strconv.Atoi(nodes[i+1].Text); n >= 1 && n <= len(r.args) && Relative(string(r.args[n-1])) {
				r.value(nodes, i, i+1)
			}
		case node.Kind == sqltext.String && r.executes && !node.Unclosed:
			r.body(node)
		}
	}
}

// keyword calls the twin's function of the same name, so that a column keeps its name.
func (r *rewriter) keyword(nodes sqltext.Nodes, i int) {
	if nodes.At(i-1).Is(".") || nodes.At(i-1).Is("as") {
		return
	}
	call := `pg_catalog."` + nodes[i].Value() + `"`
	if !nodes.At(i + 1).Is("(") {
		call += "()"
	}
	r.replace(nodes[i].Pos, nodes[i].Stop, call)
}

func (r *rewriter) body(node sqltext.Node) {
	body, err := rewrite(node.Value(), nil, true)
	if err != nil {
		r.untyped = err
	}
	if body != node.Value() {
		r.replace(node.Pos, node.Stop, " "+pgtext.Literal(body))
	}
}

// value rewrites the string or the parameter that runs from one node to another.
func (r *rewriter) value(nodes sqltext.Nodes, first, last int) {
	from, to := nodes[first].Pos, nodes[last].Stop
	spelt := "pg_catalog.shipyard_time(" + r.sql[from:to] + ")"
	if start := typeBefore(nodes, first); start >= 0 {
		r.replace(nodes[start].Pos, to, "("+spelt+"::"+r.sql[nodes[start].Pos:from]+")")
		return
	}
	switch cast := castAfter(nodes, last); {
	case slices.Contains(timeTypes, cast):
		r.replace(from, to, spelt)
	case cast == "text" && slices.Contains(timeTypes, castAfter(nodes, last+3)),
		cast == "text" && len(nodes) == last+4 && castsToTime().MatchString(r.sql[nodes[last+3].Stop:]):
		r.replace(from, to, spelt) // pg_dump writes ('now'::text)::date.
	case cast == "" && first == last:
		r.untyped = fmt.Errorf("%s may be text or a time, so the twin's clock cannot hold for it; "+
			"give it a cast, as in %[1]s::date or %[1]s::text", r.sql[from:to])
	}
}

var castsToTime = lazy.Regexp(`(?i)^\s*\)\s*::\s*(date|time|timetz|timestamp|timestamptz)\b`)

// castAfter returns the first word of the type that the node at i is cast to, or "".
func castAfter(nodes sqltext.Nodes, i int) string {
	switch {
	case nodes.At(i+1).Is(":") && nodes.At(i+2).Is(":"):
		i += 3
	case nodes.At(i+1).Is("as") && i <= 1 && slices.ContainsFunc(append(timeTypes, "text"), nodes.At(i+2).Is):
		i += 2
	default:
		return ""
	}
	if nodes.At(i + 1).Is(".") {
		i += 2
	}
	return nodes.At(i).Value()
}

// typeBefore returns where the type of a value such as date 'today' starts, or -1.
func typeBefore(nodes sqltext.Nodes, i int) int {
	if nodes.At(i-1).Is("zone") && nodes.At(i-2).Is("time") {
		i -= 3
	}
	if nodes.At(i - 1).Is("(") {
		i--
	}
	if slices.ContainsFunc(timeTypes, nodes.At(i-1).Is) {
		return i - 1
	}
	return -1
}
