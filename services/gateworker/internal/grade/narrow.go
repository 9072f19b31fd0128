package grade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A narrowing asks an invariant only for the rows that have certain values, its keys, in one field. Where Postgres's
// plan reads a table by the key, a write to that table can change only the rows of the keys that it leads to.
type narrowing struct {
	// rows is the invariant with its fields numbered, and name is that of the field.
	rows, name, sqlType string
	field               int
	plan                plan
	// routes has, by alias, the scans that go by the key.
	routes map[string]route
}

// A route leads from a column of a scanned row, through other tables, to the keys for which the scan reads that row.
type route struct {
	column string
	hops   []hop
}

// A hop finds a table's rows by one column, and gives another.
type hop struct{ table, from, to string }

// keysPlanned is how many keys the planner expects of a list that it cannot see.
const keysPlanned = 10

// looseColumns lists those whose values, as a diff spells them, may not find all that they equal in another column.
// Examples are a text that ignores case, and a time that is compared with a date.
const looseColumns = `select c.relname || '.' || a.attname from pg_catalog.pg_attribute a
	join pg_catalog.pg_class c on c.oid = a.attrelid join pg_catalog.pg_type t on t.oid = a.atttypid
	left join pg_catalog.pg_collation l on l.oid = a.attcollation
	where c.relkind = 'r' and a.attnum > 0
	and (not l.collisdeterministic or t.typname = 'float4' or t.typcategory not in ('N', 'S', 'E', 'U') and t.typname <> 'date')`

// narrowingsOf lists those that cost far less than the whole query, the cheapest first.
func (g *Grader) narrowingsOf(query watched) (found []*narrowing, err error) {
	var names, types []string
	for i := range query.origins {
		names = append(names, fmt.Sprint("c", i))
		types = append(types, fmt.Sprintf("pg_catalog.format_type(pg_catalog.pg_typeof(c%d), -1)", i))
	}
	rows := fmt.Sprintf("(%s\n) offenders (%s)", query.sql, strings.Join(names, ", "))
	typed, err := g.ask(&twinv1.Inspect{Queries: []*twinv1.Statement{{Sql: fmt.Sprintf(
		"select %s from (select) one left join (select * from %s limit 0) none_ on true", strings.Join(types, ", "), rows,
	)}, {Sql: looseColumns}}}, nil)
	if err != nil || len(typed.GetResults()[0].GetRows()) == 0 {
		return nil, err
	}
	loose := map[string]bool{}
	for _, row := range typed.GetResults()[1].GetRows() {
		loose[row.GetCells()[0].GetText()] = true
	}
	for field, sqlType := range typed.GetResults()[0].GetRows()[0].GetCells() {
		n := &narrowing{rows: rows, name: names[field], sqlType: sqlType.GetText(), field: field}
		explained, err := g.ask(&twinv1.Inspect{Queries: explain(n.sql("select null::" + n.sqlType))}, nil)
		if err != nil {
			return nil, err
		}
		n.plan = readPlan(query.sql, explained.GetResults()[0], explained.GetResults()[1])
		if n.routes = routesOf(n.plan, loose); !n.plan.hidden && n.plan.cost/keysPlanned <= max(cheap, query.plan.cost/8) {
			found = append(found, n)
		}
	}
	slices.SortStableFunc(found, func(a, b *narrowing) int { return cmp.Compare(a.plan.cost, b.plan.cost) })
	return found, nil
}

// sql takes a query for the keys. The offset makes Postgres plan for one key at a time, which it carries through joins and groups.
func (n *narrowing) sql(keys string) string {
	return fmt.Sprintf(`select found.* from pg_catalog.unnest(array(%s)) shipyard_keys (k),
		lateral (select * from %s where %s = shipyard_keys.k offset 0) found`, keys, n.rows, n.name)
}

// withoutKey selects the rows that no key finds.
func (n *narrowing) withoutKey() *twinv1.Statement {
	return &twinv1.Statement{Sql: fmt.Sprintf("select * from %s where %s is not distinct from null", n.rows, n.name)}
}

// like selects the rows that have the keys of some others.
func (n *narrowing) like(rows []*twinv1.Row) *twinv1.Statement {
	var keys []string
	for _, row := range rows {
		keys = append(keys, row.GetCells()[n.field].GetText())
	}
	return n.along([]route{{}}, [][]string{keys})
}

// behind selects every row with a key that some changes can have altered. It is nil if the plan does not tell which.
func (n *narrowing) behind(changes []*twinv1.Change) *twinv1.Statement {
	var routes []route
	var lists [][]string
	for _, s := range n.plan.reading {
		r, routed := n.routes[s.Alias]
		var values []string
		for _, change := range filter(changes, func(c *twinv1.Change) bool { return isIn(c, n.plan.tables[s.Alias]) }) {
			if !routed || !slices.Contains(change.GetColumns(), r.column) {
				return nil
			}
			for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
				if c := cell(change, row, r.column); c != nil && c.Text != nil {
					values = append(values, c.GetText(), strings.TrimRight(c.GetText(), " ")) // A cast unpads a char(n).
				}
			}
		}
		if values != nil {
			routes, lists = append(routes, r), append(lists, values)
		}
	}
	if routes == nil {
		return n.like(nil)
	}
	return n.along(routes, lists)
}

// along takes, for each route, the values that it starts from.
func (n *narrowing) along(routes []route, lists [][]string) *twinv1.Statement {
	statement := &twinv1.Statement{}
	var selects []string
	for i, r := range routes {
		values := slices.Compact(slices.Sorted(slices.Values(lists[i])))
		statement.Args = append(statement.Args, &twinv1.Cell{Text: new(pgtext.ArrayLiteral(values))})
		keys, among := fmt.Sprintf("select pg_catalog.unnest($%d::%s[])", i+1, n.sqlType), fmt.Sprint("$", i+1)
		for _, h := range r.hops {
			keys = fmt.Sprintf("select distinct %s from %s where %s = any(%s)", pgtext.Ident(h.to), h.table, pgtext.Ident(h.from), among)
			among = "array(" + keys + ")"
		}
		selects = append(selects, keys)
	}
	statement.Sql = n.sql(strings.Join(selects, " union "))
	return statement
}

// routesOf follows the scans' own conditions outwards from the key. Those of joins would prove less, since a join
// may come after rows were grouped or ranked.
func routesOf(p plan, loose map[string]bool) map[string]route {
	routes, scans := map[string]route{}, map[string]planNode{}
	for _, s := range p.reading {
		scans[s.Alias] = s
	}
	for before := -1; before < len(routes); {
		before = len(routes)
		for _, s := range p.reading {
			for _, e := range equalitiesOf(s) {
				from := scans[e.alias]
				if loose[s.Relation+"."+e.own] || loose[from.Relation+"."+e.column] {
					continue
				}
				other, known := routes[e.alias]
				r := route{e.own, other.hops}
				if known && e.column != other.column {
					table := pgtext.Ident(from.Schema) + "." + pgtext.Ident(from.Relation)
					r.hops = append([]hop{{table, e.column, other.column}}, other.hops...)
				}
				if _, done := routes[s.Alias]; !done && (known || e.alias == "shipyard_keys") {
					routes[s.Alias] = r
				}
			}
		}
	}
	return routes
}

// An equality holds between a scan's own column and a column of some alias.
type equality struct{ own, alias, column string }

const operand = `\(?(\w+|"[^"]+")\.(\w+|"[^"]+")(?:\)::text)?`

var (
	equalColumns = lazy.Regexp(`^\(` + operand + ` = ` + operand + `\)$`)
	andOrBracket = lazy.Regexp(`'[^']*'|"[^"]*"|[()]| AND `)
)

func equalitiesOf(scan planNode) (all []equality) {
	for _, part := range slices.Concat(conjuncts(scan.IndexCond), conjuncts(scan.RecheckCond), conjuncts(scan.Filter)) {
		names := equalColumns().FindStringSubmatch(part)
		for i := range names {
			names[i] = strings.Trim(names[i], `"`)
		}
		switch {
		case names == nil:
		case names[1] == scan.Alias:
			all = append(all, equality{names[2], names[3], names[4]})
		case names[3] == scan.Alias:
			all = append(all, equality{names[4], names[1], names[2]})
		}
	}
	return all
}

// conjuncts splits a plan's condition, which has brackets round every operation but a CASE, at its outermost ANDs.
func conjuncts(condition string) (parts []string) {
	depth, from := 0, 1
	for _, at := range andOrBracket().FindAllStringIndex(condition, -1) {
		switch token := condition[at[0]:at[1]]; {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == " AND " && depth == 1:
			parts, from = append(parts, condition[from:at[0]]), at[1]
		}
	}
	if parts == nil || condition[0] != '(' {
		return []string{condition}
	}
	return append(parts, condition[from:len(condition)-1])
}
