package roworder

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// A query is one SELECT, or a set operation, by its clauses.
type query struct {
	// body is all before the tail, which is LIMIT, OFFSET, FETCH and the locks.
	body, tail           sqltext.Nodes
	list, where, orderBy sqltext.Nodes
	distinctOn           sqltext.Nodes
	// into is the INTO clause of PL/pgSQL, which may be in the body or in the tail.
	into sqltext.Nodes
	// sources is nil if it has none, or they could not be read.
	sources []source
	// grouped means that its rows are not those of its sources.
	grouped, distinct bool
}

// A source is an item of FROM.
type source struct {
	alias string
	// table is nil for a subquery, a function or a WITH query.
	table *twinv1.Table
}

func (s source) stored() bool {
	return s.table != nil && s.table.GetKind() != twinv1.TableKind_TABLE_KIND_VIEW
}

var (
	setOperators = []string{"union", "intersect", "except"}
	afterFrom    = []string{"where", "group", "having", "window", "order", "into"}
)

// parse returns nil unless the nodes hold a query that it can read.
func (r *rewriter) parse(nodes sqltext.Nodes) *query {
	start := nodes.Find(0, "select")
	if nodes.At(0).Inside.IsQuery() {
		start = 0
	}
	if start == len(nodes) || nodes.Find(0, setOperators...) < start {
		return nil
	}
	nodes = nodes[start:]
	for i := range nodes {
		if nodes.Keyword(i, "returning", ";") || nodes.Keyword(i, "on") && nodes.At(i+1).Is("conflict") {
			nodes = nodes[:i]
			break
		}
	}
	q := &query{into: intoClause(nodes)}
	end := nodes.Find(0, "limit", "offset", "fetch", "for")
	if len(q.into) > 0 && q.into[len(q.into)-1].Stop == nodes.At(end-1).Stop {
		end -= len(q.into)
	}
	if end <= 0 {
		return nil
	}
	q.body, q.tail = nodes[:end], nodes[end:]
	// Outside a function, INTO makes a table. One that runs on into the tail is not valid.
	if len(q.into) > 0 && (r.where == "" || q.into[0].Pos < q.end() && q.into[len(q.into)-1].Stop > q.end()) {
		return nil
	}
	body := q.body
	if order := body.Find(0, "order"); order+2 < len(body) {
		q.orderBy = body[order+2:]
	}
	if q.grouped = body.Find(0, setOperators...) < len(body) || !body.At(0).Is("select"); q.grouped {
		return q
	}
	if q.distinct = body.At(1).Is("distinct"); q.distinct && body.At(2).Is("on") {
		q.distinctOn = body.At(3).Inside
	}
	from := body.Find(0, "from")
	for from < len(body) && !body.StartsFrom(from) {
		from = body.Find(from+1, "from")
	}
	q.list = body[:from]
	if from < len(body) {
		q.sources = r.sources(body[from+1 : body.Find(from, afterFrom...)])
	}
	if where := body.Find(from, "where"); where < len(body) {
		q.where = body[where+1 : body.Find(where+1, afterFrom...)]
	}
	q.grouped = body.Find(from, "group", "having") < len(body) || r.aggregatesIn(q.list) || r.aggregatesIn(q.orderBy)
	return q
}

func intoClause(nodes sqltext.Nodes) sqltext.Nodes {
	start := nodes.Find(0, "into")
	if start == len(nodes) {
		return nil
	}
	end := start + 2
	if nodes.At(start + 1).Is("strict") {
		end++
	}
	for nodes.At(end).Is(",") || nodes.At(end).Is(".") {
		end += 2
	}
	return nodes[start:min(end, len(nodes))]
}

// aggregatesIn passes over windows, and over subqueries that have rows of their own to aggregate.
func (r *rewriter) aggregatesIn(nodes sqltext.Nodes) bool {
	for i, node := range nodes {
		if node.IsName() && r.aggregates[node.Value()] && nodes.At(i+1).Is("(") && !isWindow(nodes, i) {
			return true
		}
		if ownRows := node.Inside.IsQuery() && node.Inside.Find(0, "from") < len(node.Inside); !ownRows &&
			r.aggregatesIn(node.Inside) {
			return true
		}
	}
	return false
}

// isWindow reports whether the call at i has OVER.
func isWindow(nodes sqltext.Nodes, i int) bool {
	return nodes.At(i+2).Is("over") || nodes.At(i+2).Is("filter") && nodes.At(i+4).Is("over")
}

var afterSource = []string{"on", "using", "inner", "left", "right", "full", "cross", "natural", "tablesample"}

func (r *rewriter) sources(from sqltext.Nodes) (sources []source) {
	for _, item := range from.Split(",", "join") {
		if item.Keyword(0, "lateral", "only") {
			item = item[1:]
		}
		if item = item[:item.Find(0, afterSource...)]; len(item) == 0 {
			return nil
		}
		if joined := item[0].Inside; len(item) == 1 && joined != nil && !joined.IsQuery() {
			inner := r.sources(joined)
			if inner == nil {
				return nil
			}
			sources = append(sources, inner...)
			continue
		}
		s := r.source(item)
		if s.alias == "" {
			return nil
		}
		sources = append(sources, s)
	}
	return sources
}

func (r *rewriter) source(item sqltext.Nodes) (s source) {
	next := 1
	if item[0].IsName() {
		name := item[0].Value()
		for ; item.At(next).Is("."); next += 2 {
			name += "." + item.At(next+1).Value()
		}
		s.alias = item.At(next - 1).Text
		if item.At(next).Is("(") {
			next++
		} else if !r.all.Any(func(n sqltext.Nodes, i int) bool { return n[i].Value() == name && n.Defines(i) != nil }) {
			s.table = r.tables[name]
		}
	}
	for item.At(next).Is("with") || item.At(next).Is("ordinality") || item.At(next).Is("as") {
		next++
	}
	if item.At(next).IsName() {
		s.alias, next = item[next].Text, next+1
	}
	if next < len(item) { // It renames the columns.
		s.table = nil
	}
	if item.At(1).Is("from") { // ROWS FROM
		return source{}
	}
	return s
}

// keyed reports whether every source is a table with a primary key.
func (q *query) keyed() bool {
	return len(q.sources) > 0 && !slices.ContainsFunc(q.sources, func(s source) bool { return len(s.table.GetPrimaryKey()) == 0 })
}

// settled reports whether the SQL itself leaves no tie: each column of each key is sorted by, or has one value.
func (q *query) settled() bool {
	if !q.keyed() || q.grouped {
		return false
	}
	var fixed []sqltext.Nodes
	for _, key := range q.orderBy.Split(",") {
		fixed = append(fixed, key[:key.Find(0, "asc", "desc", "nulls")])
	}
	if len(q.sources) == 1 && q.where.Find(0, "or", "case") == len(q.where) {
		for _, condition := range q.where.Split("and") {
			if equals := condition.Find(0, "="); equals < len(condition) && !condition.Keyword(equals+1, "any", "some", "all") {
				fixed = append(fixed, condition[:equals])
			}
		}
	}
	for _, s := range q.sources {
		for _, column := range s.table.GetPrimaryKey() {
			if !slices.ContainsFunc(fixed, func(n sqltext.Nodes) bool { return q.names(n, s, column) }) {
				return false
			}
		}
	}
	return true
}

// names reports whether an expression is just that column of the source.
func (q *query) names(n sqltext.Nodes, s source, column string) bool {
	if last := n.At(len(n) - 1); !last.IsName() || last.Value() != column {
		return false
	}
	if len(n) == 3 {
		return n[1].Is(".") && n[0].Value() == sqltext.Scan(s.alias, 0).Value()
	}
	relabelled := q.list.Any(func(list sqltext.Nodes, i int) bool { return list[i].Is("as") && list.At(i+1).Value() == column })
	return len(n) == 1 && len(q.sources) == 1 && !relabelled
}

// end is the offset just past the body.
func (q *query) end() int { return q.body[len(q.body)-1].Stop }

// thenBy is the text that adds keys to an ORDER BY, or starts one.
func thenBy(ordered bool, keys string) string {
	if ordered {
		return ", " + keys
	}
	return " order by " + keys
}
