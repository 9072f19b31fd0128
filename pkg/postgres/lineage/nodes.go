package lineage

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// A node is a token, or all that stands between a pair of brackets.
type node struct {
	sqltext.Token
	inner nodes
}

type nodes []node

var star = node{Token: sqltext.Token{Kind: sqltext.Symbol, Text: "*"}}

func (r *reader) parse(sql string) nodes {
	open := []nodes{nil}
	for token := range sqltext.Tokens(sql) {
		last := len(open) - 1
		if token.Kind == sqltext.String {
			r.Literals = append(r.Literals, token.Value())
		}
		switch {
		case (token.Is(")") || token.Is("]")) && last > 0:
			outer := open[last-1]
			outer[len(outer)-1].inner, open = open[last], open[:last]
		case token.Is("(") || token.Is("["):
			open[last] = append(open[last], node{Token: token})
			if open = append(open, nil); len(open) > deepest {
				r.queries = mostQueries
				return nil
			}
		case !token.Is(";"):
			open[last] = append(open[last], node{Token: token})
		}
	}
	return open[0]
}

func (n node) isGroup() bool { return n.Is("(") || n.Is("[") }

func (n node) isName() bool { return n.Kind == sqltext.Word || n.Kind == sqltext.QuotedName }

func (n node) isOneOf(words ...string) bool { return slices.ContainsFunc(words, n.Is) }

// at returns an empty node beyond either end.
func (ns nodes) at(i int) node {
	if i < 0 || i >= len(ns) {
		return node{}
	}
	return ns[i]
}

func (ns nodes) from(i int) nodes { return ns[min(i, len(ns)):] }

// find returns the place of the first of some keywords or symbols, or else the length.
func (ns nodes) find(words ...string) int {
	for i, n := range ns {
		before := ns.at(i - 1)
		switch {
		case !n.isOneOf(words...), before.isOneOf(".", "as") && n.Kind == sqltext.Word:
		case n.Is("from") && before.isOneOf("distinct", "rows"), n.isOneOf("group", "order") && !ns.at(i+1).Is("by"):
		default:
			return i
		}
	}
	return len(ns)
}

// cut returns what stands before and after the first of some keywords.
func (ns nodes) cut(words ...string) (before, after nodes) {
	i := ns.find(words...)
	return ns[:i], ns.from(i + 1)
}

func (ns nodes) split(words ...string) (parts []nodes) {
	for len(ns) > 0 {
		var part nodes
		part, ns = ns.cut(words...)
		parts = append(parts, part)
	}
	return parts
}

// skip drops leading keywords.
func (ns nodes) skip(words ...string) nodes {
	for ns.at(0).isOneOf(words...) {
		ns = ns[1:]
	}
	return ns
}

// path reads a leading dotted name, which may end in a star.
func (ns nodes) path() (names []string, rest nodes) {
	if !ns.at(0).isName() {
		return nil, ns
	}
	for names, ns = []string{ns[0].Value()}, ns[1:]; ns.at(0).Is(".") &&
		(ns.at(1).isName() || ns.at(1).Is("*")); ns = ns[2:] {
		names = append(names, ns[1].Value())
	}
	return names, ns
}

// names reads a list of columns, with or without their types.
func (ns nodes) names() (names []string) {
	for _, part := range ns.split(",") {
		names = append(names, part.at(0).Value())
	}
	return names
}

var statementWords = []string{"select", "values", "table", "insert", "update", "delete", "merge"}

// isQuery tells a subquery from an expression or a join in brackets.
func (ns nodes) isQuery() bool {
	first := ns.at(0)
	if first.Is("(") {
		return first.inner.isQuery() &&
			(len(ns) == 1 || ns[1].isOneOf("union", "intersect", "except", "order", "limit", "offset", "fetch"))
	}
	return first.Is("with") || first.isOneOf(statementWords...)
}

// withoutAlias splits an item of a select list. With no alias, the name is the one that Postgres usually gives.
func (ns nodes) withoutAlias() (expression nodes, name string) {
	last, before := ns.at(len(ns)-1), ns.at(len(ns)-2)
	switch {
	case before.Is("as"):
		return ns[:len(ns)-2], last.Value()
	case last.isName() && len(ns) > 1 && (before.isGroup() || before.Kind != sqltext.Symbol) &&
		!last.isOneOf("end", "null", "true", "false"):
		return ns[:len(ns)-1], last.Value()
	}
	path, rest := ns.path()
	if rest.at(0).Is("(") {
		rest = rest[1:]
	}
	if path != nil && (len(rest) == 0 || rest[0].isOneOf(":", "over", "filter")) {
		return ns, path[len(path)-1]
	}
	return ns, "?column?"
}
