package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A storedSQL is the SQL of one of the project's views, functions or row-level security policies.
type storedSQL struct {
	// kind is "view", "materialized view", "function" or "policy".
	kind, sql string
}

const readDefinitions = `
select relname, case relkind when 'm' then 'materialized view' else 'view' end, pg_catalog.pg_get_viewdef(oid)
from pg_catalog.pg_class where relkind in ('v', 'm') and oid >= 16384 and relnamespace::regnamespace::text <> 'shipyard'
union all
select polname, 'policy', pg_catalog.concat_ws(' ', pg_catalog.pg_get_expr(polqual, polrelid), pg_catalog.pg_get_expr(polwithcheck, polrelid))
from pg_catalog.pg_policy
union all
select proname, 'function', coalesce(pg_catalog.pg_get_function_sqlbody(p.oid), prosrc)
from pg_catalog.pg_proc p
where p.oid >= 16384 and pronamespace::regnamespace::text not in ('shipyard', 'pg_catalog') and probin is null
  and not exists (select from pg_catalog.pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e')`

func (s *schema) allDefinitions() map[string][]storedSQL {
	if s.definitions != nil || !s.loaded() {
		return s.definitions
	}
	s.definitions = map[string][]storedSQL{}
	var results []pgtext.Result
	if results, s.err = s.conn.Run(s.ctx, pgtext.SQL(readDefinitions)); s.err == nil {
		for _, row := range results[0].Rows {
			s.definitions[string(row[0])] = append(s.definitions[string(row[0])], storedSQL{string(row[1]), string(row[2])})
		}
	}
	return s.definitions
}

// follow calls find with each view or function that the name at i may stand for, once, until it finds something.
func (s *schema) follow(nodes sqltext.Nodes, i int, seen map[storedSQL]bool, find func(storedSQL) string) string {
	if !nodes[i].IsName() || nodes.At(i+1).Is(".") {
		return ""
	}
	for _, d := range s.allDefinitions()[nodes[i].Value()] {
		if seen[d] || d.kind == "policy" || (d.kind == "function") != nodes.At(i+1).Is("(") {
			continue
		}
		seen[d] = true
		if found := find(d); found != "" {
			return found + " in " + d.kind + " " + nodes[i].Value()
		}
	}
	return ""
}

// refuseHiddenRows refuses a check that filters by a setting of the tools' session. A check runs without those
// settings, so it would see no rows, and hold.
func (s *schema) refuseHiddenRows(at yamldoc.Pos, sql string) {
	if len(s.session.Settings) == 0 {
		return
	}
	seen := map[storedSQL]bool{}
	var search func(d storedSQL) string
	search = func(d storedSQL) (found string) {
		sqltext.Tree(d.sql).Any(func(nodes sqltext.Nodes, i int) bool {
			if name := nodes.At(i + 1).Inside.At(0).Value(); nodes[i].Is("current_setting") && strings.Contains(name, ".") &&
				slices.ContainsFunc(
					slices.Collect(maps.Keys(s.session.Settings)),
					func(key string) bool { return strings.EqualFold(key, name) },
				) {
				found = "the setting " + name
			}
			found = cmp.Or(found, s.follow(nodes, i, seen, search))
			return found != ""
		})
		return found
	}
	if found := search(storedSQL{sql: sql}); found != "" {
		s.problems.Add(at, "this reads %s, which only tools have, so it could not see every row; read the tables themselves", found)
	}
}

// refuseCutOff refuses an invariant whose rows pass through something that can drop a new offender.
func (s *schema) refuseCutOff(at yamldoc.Pos, sql string) {
	c := &cutSearch{schema: s, seen: map[storedSQL]bool{}, with: map[string]sqltext.Nodes{}}
	if found := c.in(sqltext.Tree(sql), false); found != "" {
		s.problems.Add(at, "an invariant must select every row that breaks it, and %s can hide a new one", found)
	}
}

type cutSearch struct {
	*schema
	seen map[storedSQL]bool
	// with has the WITH queries that are not searched yet. One that only picks a value never is.
	with map[string]sqltext.Nodes
}

// in searches nodes that give rows. It leaves out scalar, EXISTS and lateral subqueries, where a LIMIT picks a value.
func (c *cutSearch) in(nodes sqltext.Nodes, inFrom bool) (found string) {
	for i := 0; i < len(nodes) && found == ""; i++ {
		startsRows := nodes.StartsFrom(i-1) || nodes.Keyword(i-1, "join", "table", "only") ||
			inFrom && (i == 0 || nodes.Keyword(i-1, ",", "."))
		switch node := nodes[i]; {
		case nodes.Defines(i) != nil:
			c.with[node.Value()] = nodes.Defines(i)
		case nodes.StartsFrom(i), nodes.Keyword(i, "table"):
			inFrom = true
		case nodes.Keyword(i, "select", "where", "group", "having", "window", "order", ";"):
			inFrom = false
		case nodes.Keyword(i, "limit", "offset", "fetch", "tablesample"):
			found = cutBy(nodes, i)
		case node.Inside != nil:
			operand := i == 0 && nodes.Keyword(1, "union", "intersect", "except", "order") ||
				nodes.Keyword(i-1, "union", "intersect", "except", "all", "in", "any", "some")
			if startsRows || operand || !node.Inside.IsQuery() {
				found = c.in(node.Inside, startsRows)
			}
		case startsRows && c.with[node.Value()] != nil:
			query := c.with[node.Value()]
			delete(c.with, node.Value())
			found = c.in(query, false)
		case startsRows:
			found = c.follow(nodes, i, c.seen, c.inDefinition)
		}
	}
	return found
}

// inDefinition passes over a function's statements that only fill a variable.
func (c *cutSearch) inDefinition(d storedSQL) (found string) {
	if d.kind == "materialized view" {
		return "the stored result"
	}
	for _, statement := range sqltext.Tree(d.sql).Split(";") {
		if found == "" && statement.Find(0, "into") == len(statement) {
			found = c.in(statement, false)
		}
	}
	return found
}

// cutBy names the clause at i, unless it keeps every row, as a twin's own guard against ties does.
func cutBy(nodes sqltext.Nodes, i int) string {
	next := nodes.At(i + 1)
	for len(next.Inside) > 0 && !next.Inside.IsQuery() {
		next = next.Inside[0]
	}
	guard := next.Inside.At(1).Is("shipyard_tie") || next.Inside.At(3).Is("shipyard_tie")
	if guard || next.Is("all") || next.Is("null") || nodes[i].Is("offset") && next.Text == "0" {
		return ""
	}
	return strings.ToUpper(nodes[i].Text)
}
