package lineage

import (
	"reflect"
	"slices"
	"strconv"
)

// A reader traces one statement.
type reader struct {
	*Tracer
	*Statement
	queries int
}

// Past these limits, which no usual SQL reaches, a result is taken to be sensitive.
const (
	mostQueries = 20_000
	mostRounds  = 8
	deepest     = 500
	mostColumns = 1664
)

var unknown = shape{loose: true, opaque: true}

// A scope is a chain of the relations that a name may refer to, the innermost first.
type scope struct {
	name string
	shape
	// common marks a WITH query, whose columns are seen only once a FROM names it.
	common bool
	outer  *scope
}

var (
	setOperators = []string{"union", "intersect", "except"}
	afterFrom    = []string{"where", "group", "having", "window", "order", "limit", "offset", "fetch", "for", "returning"}
)

func (r *reader) query(ns nodes, in *scope) shape {
	if r.queries++; r.queries > mostQueries {
		return unknown
	}
	if ns.at(0).Is("with") {
		// With RECURSIVE a query may use a later one, so each pass carries a value one query back.
		if list, _ := ns.cut(statementWords...); ns.at(1).Is("recursive") {
			for range list.split(",")[1:] {
				_, in = r.with(ns[1:], in)
			}
		}
		ns, in = r.with(ns[1:], in)
	}
	switch first := ns.at(0); {
	case first.isOneOf("insert", "update", "delete", "merge"):
		return r.write(ns, in)
	case first.Is("create"):
		r.create(ns, in)
		return shape{}
	}
	var result shape
	for i, term := range ns.split(setOperators...) {
		if each := r.term(term.skip("all", "distinct"), in); i == 0 {
			result = each
		} else {
			result = result.union(each)
		}
	}
	return result
}

// with reads the queries of a WITH, and returns the statement that follows them.
func (r *reader) with(ns nodes, in *scope) (nodes, *scope) {
	recursive := ns.at(0).Is("recursive")
	ns = ns.skip("recursive")
	head := ns
	for i, n := range ns {
		switch {
		case n.Is(","):
			head = ns[i+1:]
		case n.Is("(") && ns.at(i-1).isOneOf("as", "materialized"):
			common := &scope{name: head.at(0).Value(), common: true, outer: in}
			names := head.at(1).inner.names()
			if !recursive {
				common.shape = r.query(n.inner, in).renamed(names)
			}
			// Each round carries a value one step further, from one column to another.
			for round, again := 0, recursive; again; round++ {
				next := r.query(n.inner, common).renamed(names)
				if round == mostRounds {
					next = unknown
				}
				again, common.shape = !common.opaque && !reflect.DeepEqual(next, common.shape), next
			}
			in = common
		case n.isOneOf(statementWords...) && i > 0 && !ns[i-1].Is(","), n.Is("(") && ns.at(i-1).Is("("):
			return ns[i:], in
		}
	}
	return ns, in
}

func (r *reader) term(ns nodes, in *scope) shape {
	switch first := ns.at(0); {
	case first.Is("("):
		return r.query(first.inner, in)
	case first.Is("table"):
		name, _ := ns[1:].cut(afterFrom...)
		return r.list(nodes{star}, r.relations(name, in), in)
	case first.Is("values"):
		result := r.list(ns.at(1).inner, in, in)
		for i := range result.columns {
			result.columns[i].name = "column" + strconv.Itoa(i+1)
		}
		for _, row := range ns.from(2) {
			if row.Is("(") {
				result = result.union(r.list(row.inner, in, in))
			}
		}
		return result
	case first.Is("select"):
		ns = ns[1:].skip("all", "distinct")
		if ns.at(0).Is("on") {
			ns = ns.from(2)
		}
		body, _ := ns.cut(afterFrom...)
		items, from := body.cut("from")
		items, into := items.cut("into")
		result := r.list(items, r.relations(from, in), in)
		if path, _ := into.skip("temp", "temporary", "unlogged", "table", "strict").path(); path != nil {
			r.store(path[len(path)-1], result)
		}
		return result
	}
	// Nothing shows what a cursor holds.
	return shape{loose: true, opaque: ns.at(0).Is("fetch") || r.mentions(ns)}
}

// list reads the items of a SELECT or a RETURNING. A star takes the relations between in and outer.
func (r *reader) list(items nodes, in, outer *scope) (result shape) {
	expand := func(s shape) {
		result = shape{append(result.columns, s.columns...), result.loose || s.loose, result.opaque || s.opaque}
		if len(result.columns) > mostColumns {
			result = unknown
		}
	}
	for _, item := range items.split(",") {
		path, rest := item.path()
		switch {
		case len(item) == 1 && item[0].Is("*"):
			var relations []shape
			for s := in; s != outer; s = s.outer {
				relations = append(relations, s.shape)
			}
			for _, s := range slices.Backward(relations) {
				expand(s)
			}
			result.loose = result.loose || len(relations) > 1 // A join may merge and move columns.
		case len(rest) == 0 && len(path) > 1 && path[len(path)-1] == Everything && in.relation(path[len(path)-2]) != nil:
			expand(in.relation(path[len(path)-2]).shape)
		case item.at(len(item) - 1).Is("*"):
			expand(shape{loose: true, opaque: r.expression(item, in).Any()})
		default:
			expression, name := item.withoutAlias()
			taint := r.expression(expression, in)
			// What looks like an alias without AS may be an operand, as in "x like ssn".
			if len(expression) == len(item)-1 && r.reference([]string{name}, in).Any() {
				taint = mixed
			}
			result.columns = append(result.columns, column{name, taint})
		}
	}
	return result
}

// relation finds one that a FROM has named, or returns nil.
func (s *scope) relation(name string) *scope {
	for s != nil && (s.name != name || s.common) {
		s = s.outer
	}
	return s
}

// relations adds the items of a FROM to a scope.
func (r *reader) relations(from nodes, in *scope) *scope {
	for _, item := range from.split(",", "join") {
		item = item.skip("lateral", "only")
		item = item[:min(len(item), 1+item.from(1).find("on", "using", "natural", "inner", "left", "right", "full", "cross", "tablesample"))]
		if item.at(0).Is("rows") && item.at(1).Is("from") {
			item = item[1:]
		}
		path, rest := item.path()
		next := &scope{shape: shape{loose: true}, outer: in}
		if path != nil {
			next.name = path[len(path)-1]
		}
		switch group := rest.at(0); {
		case !group.Is("("):
			next.shape = r.named(next.name, in)
		case path != nil:
			next.shape = r.source(next.name + "()")
			next.opaque = next.opaque || r.expression(group.inner, in).Any()
		case group.inner.isQuery():
			next.shape = r.query(group.inner, in)
		default:
			next.outer = r.relations(group.inner, in)
			next.shape = r.list(nodes{star}, next.outer, in)
		}
		if rest.at(0).isOneOf("(", "*") {
			rest = rest[1:]
		}
		alias, columns := rest.skip("with", "ordinality", "as").path()
		if alias != nil {
			next.name = alias[0]
		}
		next.shape, in = next.renamed(columns.at(0).inner.names()), next
	}
	return in
}

// named is the shape of a WITH query or of a relation of the schema.
func (r *reader) named(name string, in *scope) shape {
	for s := in; s != nil; s = s.outer {
		if s.common && s.name == name && (s.any() || r.sources[name] == nil) {
			return s.shape
		}
	}
	return r.source(name)
}
