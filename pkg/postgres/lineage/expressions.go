package lineage

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// keepers are the functions that leave their arguments as they are, keys and all.
var keepers = []string{
	"array", "array_agg", "array_to_json", "coalesce", "json_agg", "json_build_array", "json_strip_nulls",
	"jsonb_agg", "jsonb_build_array", "jsonb_strip_nulls", "max", "min", "row_to_json", "to_json", "to_jsonb",
}

// expression keeps the taint of a lone operand. Anything else that touches a sensitive value is sensitive as a whole.
func (r *reader) expression(ns nodes, in *scope) (taint Taint) {
	operands := 0
	for len(ns) > 0 {
		first := ns[0]
		path, rest := ns.path()
		switch {
		case first.Is(":") && ns.at(1).Is(":") && ns.at(2).isOneOf("json", "jsonb"):
			ns = ns[3:]
			continue
		case first.isOneOf("filter", "over") && ns.at(1).Is("("):
			ns = ns[2:]
			continue
		case path != nil && (rest.at(0).Is("(") || first.Is("array") && rest.at(0).isGroup()):
			taint, ns = taint.or(r.call(path[len(path)-1], rest[0].inner, in)), rest[1:]
		case path != nil:
			taint, ns = taint.or(r.reference(path, in)), rest
		case first.Is(">") && ns.at(1).Kind == sqltext.String && slices.Contains(r.declared, ns[1].Value()):
			taint, ns = mixed, ns[2:] // A row that was stored as JSON keeps its columns' names.
		case first.isGroup():
			taint, ns = taint.or(r.group(first.inner, in)), ns[1:]
		default:
			ns = ns[1:]
		}
		operands++
	}
	if operands > 1 && taint.Any() {
		return mixed
	}
	return taint
}

func (r *reader) group(ns nodes, in *scope) (taint Taint) {
	if !ns.isQuery() {
		return r.expression(ns, in)
	}
	result := r.query(ns, in)
	if result.opaque {
		return mixed
	}
	for _, c := range result.columns {
		taint = taint.or(c.Taint)
	}
	return taint
}

func (r *reader) call(function string, inner nodes, in *scope) (taint Taint) {
	if function == "count" || function == "exists" {
		return Taint{}
	}
	arguments := []nodes{inner}
	if !inner.isQuery() {
		list, _ := inner.skip("distinct").cut("order")
		if arguments = list.split(","); function == "group" {
			arguments = []nodes{inner} // WITHIN GROUP gives the values that it orders by.
		}
	}
	isObject := function == "json_build_object" || function == "jsonb_build_object"
	for i, argument := range arguments {
		value := r.group(argument, in)
		switch channel := arguments[0].at(0); {
		case !value.Any():
		case function == "pg_notify" && channel.Kind == sqltext.String:
			r.store(channel.Value(), unknown) // A diff shows a payload as a row of its channel.
			value = Taint{}
		case isObject && i%2 == 1 && len(arguments[i-1]) == 1 && arguments[i-1][0].Kind == sqltext.String:
			value = under(arguments[i-1][0].Value(), value)
		case !slices.Contains(keepers, function):
			value = mixed
		}
		taint = taint.or(value)
	}
	return taint.or(r.source(function + "()").row())
}

// reference resolves a column, or a whole row.
func (r *reader) reference(path []string, in *scope) (taint Taint) {
	name := path[len(path)-1]
	taint.Whole = slices.Contains(r.declared, name)
	if len(path) > 1 {
		switch relation := in.relation(path[len(path)-2]); {
		case relation != nil && name == Everything:
			return relation.row()
		case relation != nil:
			return taint.or(relation.column(name))
		}
	}
	for s := in; s != nil; s = s.outer {
		if !s.common {
			taint = taint.or(s.column(name))
		}
	}
	if relation := in.relation(name); relation != nil {
		taint = taint.or(relation.row())
	}
	return taint
}

// mentions reports whether SQL names anything that holds a sensitive value.
func (r *reader) mentions(ns nodes) bool {
	return slices.ContainsFunc(ns, func(n node) bool {
		name := n.Value()
		return n.isName() && (slices.Contains(r.declared, name) || r.sources[name] != nil || r.sources[name+"()"] != nil) ||
			r.mentions(n.inner)
	})
}
