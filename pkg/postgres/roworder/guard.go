package roworder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// A guard is a term of the query's own LIMIT or OFFSET that is 0, or fails. So it runs only when the
// query does, and sees the same outer rows and WITH queries.
const guardTerm = "(select pg_catalog.shipyard_tie(case when pg_catalog.shipyard_guards() then %s end, '%s'))"

func (r *rewriter) guard(q *query) {
	limit, offset, fetch := q.count("limit"), q.count("offset"), q.count("fetch")
	var terms []string
	term := func(what, tie string) {
		if tie != "" {
			terms = append(terms, fmt.Sprintf(guardTerm, tie, strings.NewReplacer("'", "", `\`, "", "$", "").Replace(what+r.where)))
		}
	}
	skipped := "0"
	if offset != nil {
		skipped = "coalesce((" + r.text(offset) + ")::bigint, 0)"
		term("OFFSET", r.tieAt(q, skipped))
	}
	switch {
	case len(q.into) > 0 && !q.into.At(1).Is("strict") && limit == nil && fetch == nil:
		term("SELECT INTO", r.tieAt(q, skipped+" + 1"))
	case limit != nil:
		term("LIMIT", r.tieAt(q, skipped+" + ("+r.text(limit)+")::bigint"))
	case fetch == nil || q.tail.Find(0, "ties") < len(q.tail):
	case len(fetch) == 0:
		term("FETCH FIRST", r.tieAt(q, skipped+" + 1"))
	default:
		term("FETCH FIRST", r.tieAt(q, skipped+" + ("+r.text(fetch)+")::bigint"))
	}
	if q.distinctOn != nil {
		term("DISTINCT ON", r.differs(q, r.distinctOnKeys(q)))
	}
	term("a window function", r.differs(q, r.windowKeys(q)))
	if len(terms) == 0 {
		return
	}
	sum := strings.Join(terms, " + ")
	switch last := len(offset) - 1; {
	case last >= 0:
		r.add(offset[0].Pos, "((")
		r.add(offset[last].Stop, ")::bigint + "+sum+")")
	case len(limit) > 0:
		r.add(limit[len(limit)-1].Stop, " offset "+sum)
	default:
		r.add(q.end(), " offset ("+sum+")")
	}
}

// count returns the expression of a clause of the tail, which is empty for FETCH FIRST ROW. It is nil if there is none.
func (q *query) count(clause string) sqltext.Nodes {
	start := q.tail.Find(0, clause) + 1
	if clause == "fetch" {
		start++
	}
	if start >= len(q.tail) || q.tail[start].Is("all") {
		return nil
	}
	return q.tail[start:q.tail.Find(start, "limit", "offset", "fetch", "for", "into", "row", "rows")]
}

// copyOf is the body as a subquery, with additions of its own.
func (r *rewriter) copyOf(q *query, added []addition) string {
	from, to := q.body[0].Pos, q.end()
	if len(q.into) == 0 || q.into[0].Pos >= to {
		return r.spliced(from, to, added)
	}
	cut := q.into[0].Pos
	before := slices.DeleteFunc(slices.Clone(added), func(a addition) bool { return a.at > cut })
	after := slices.DeleteFunc(added, func(a addition) bool { return a.at <= cut })
	return r.spliced(from, cut, before) + r.spliced(q.into[len(q.into)-1].Stop, to, after)
}

// tieAt is true if rows that differ are tied across the place where the query is cut.
func (r *rewriter) tieAt(q *query, cut string) string {
	rows := r.copyOf(q, nil)
	switch {
	case q.orderBy != nil:
		rows += " fetch first (" + cut + ") rows with ties"
	case !r.inStoredOrder(q):
		return ""
	}
	return fmt.Sprintf(`case when %[2]s > 0 and exists (select from (%[1]s) shipyard_row offset greatest(%[2]s, 0)) then exists (`+
		`select from (%[1]s) shipyard_row where shipyard_row::text <> (select shipyard_first::text from (%[1]s) shipyard_first limit 1)) end`,
		rows, cut)
}

// inStoredOrder reports whether a query without ORDER BY gets its rows as they are stored, and not from
// a function or from something that sorts them.
func (r *rewriter) inStoredOrder(q *query) bool {
	if len(q.sources) > 0 &&
		!slices.ContainsFunc(q.sources, func(s source) bool { return s.table == nil || s.table.GetSorted() }) {
		return true
	}
	if len(q.sources) > 0 && q.sources[0].stored() {
		return true
	}
	namesTable := func(n sqltext.Nodes, i int) bool {
		return n[i].IsName() && n.Keyword(i-1, "from", "join", ".") && r.tables[n[i].Value()] != nil
	}
	sorts := func(n sqltext.Nodes, i int) bool {
		return n.Keyword(i, "order", "recursive") || namesTable(n, i) && r.tables[n[i].Value()].GetSorted()
	}
	return len(q.list) < len(q.body) && r.all.Any(namesTable) && !r.all.Any(sorts)
}

// A keyPlace is where keys can be added to an ORDER BY, after the given text.
type keyPlace = addition

// differs is true if the query gives other rows when ties are broken one way than the other way.
func (r *rewriter) differs(q *query, places []keyPlace) string {
	if len(places) == 0 || len(q.sources) == 0 || q.grouped {
		return ""
	}
	sorted := func(direction string) string {
		var keys []string
		for _, s := range q.sources {
			keys = append(keys, "row("+s.alias+".*)::text"+direction)
		}
		added := slices.Clone(places)
		for i := range added {
			added[i].text += strings.Join(keys, ", ")
		}
		return "select shipyard_row::text from (" + r.copyOf(q, added) + ") shipyard_row"
	}
	return "exists (" + sorted("") + " except all " + sorted(" desc") + ")"
}

func (r *rewriter) distinctOnKeys(q *query) []keyPlace {
	// The keys of DISTINCT ON must come first, and ORDER BY may have only some of them.
	return []keyPlace{{q.end(), thenBy(q.orderBy != nil, r.text(q.distinctOn)+", ")}}
}

var placeWindows = []string{"row_number", "ntile", "lag", "lead", "first_value", "nth_value"}

func (r *rewriter) windowKeys(q *query) (places []keyPlace) {
	if len(q.sources) == 0 || !q.sources[0].stored() && !r.inStoredOrder(q) {
		return nil
	}
	ownLevel(q.list, func(nodes sqltext.Nodes, i int) {
		window := nodes.At(i + 3)
		if !slices.ContainsFunc(placeWindows, nodes[i].Is) || !nodes.At(i+2).Is("over") || !window.Is("(") {
			return
		}
		inside := window.Inside
		if len(inside) > 0 && !inside.Keyword(0, "partition", "order") || inside.Find(0, "range", "groups") < len(inside) {
			return
		}
		at := window.Stop - 1
		if frame := inside.Find(0, "rows"); frame < len(inside) {
			at = inside[frame-1].Stop
		}
		places = append(places, keyPlace{at, thenBy(inside.Find(0, "order") < len(inside), "")})
	})
	return places
}
