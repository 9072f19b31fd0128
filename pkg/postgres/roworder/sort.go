package roworder

import (
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// loadOrder sorts the rows of keyed sources as they were loaded.
func (q *query) loadOrder() string {
	var keys []string
	for _, s := range q.sources {
		var columns []string
		for _, column := range s.table.GetPrimaryKey() {
			columns = append(columns, s.alias+"."+pgtext.Ident(column))
		}
		if s.table.GetPlaced() {
			keys = append(
				keys,
				fmt.Sprintf("pg_catalog.shipyard_place(%s.tableoid, row(%s)::text)", s.alias, strings.Join(columns, ", ")),
			)
		}
		keys = append(keys, columns...)
	}
	return strings.Join(keys, ", ")
}

func (r *rewriter) sortRows(q *query) {
	// Further keys would change which rows WITH TIES takes.
	if q.keyed() && !q.grouped && !q.distinct && !q.settled() && q.tail.Find(0, "ties") == len(q.tail) {
		r.add(q.end(), thenBy(q.orderBy != nil, q.loadOrder()))
	}
}

var listAggregates = map[string]bool{
	"array_agg": true, "string_agg": true, "json_agg": true, "jsonb_agg": true, "json_object_agg": true,
	"jsonb_object_agg": true, "xmlagg": true,
}

func (r *rewriter) sortAggregates(q *query) {
	if !q.keyed() {
		return
	}
	ownLevel(q.list, func(nodes sqltext.Nodes, i int) {
		arguments := nodes.At(i + 1).Inside
		if nodes[i].IsName() && listAggregates[nodes[i].Value()] && len(arguments) > 0 && !arguments[0].Is("distinct") &&
			!isWindow(nodes, i) {
			r.add(arguments[len(arguments)-1].Stop, thenBy(arguments.Find(0, "order") < len(arguments), q.loadOrder()))
		}
	})
}

// ownLevel visits each place that is not in a subquery.
func ownLevel(nodes sqltext.Nodes, visit func(nodes sqltext.Nodes, i int)) {
	for i, node := range nodes {
		if visit(nodes, i); !node.Inside.IsQuery() {
			ownLevel(node.Inside, visit)
		}
	}
}
