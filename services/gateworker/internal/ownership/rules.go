// Package ownership tells whose a row is, and finds where a call changed or showed another caller's.
package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/match"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// mostPaths bounds the ways to an owner that are kept for one table. The shortest come first.
const mostPaths = 16

// Rules are database.ownership, followed through the foreign keys. They are safe for concurrent use.
type Rules struct {
	tables map[string]*twinv1.Table
	// paths is empty for a table whose rows are nobody's.
	paths map[string][]path
	// readsTables means that a write can change whom a condition holds for, without touching that row.
	readsTables bool
	// logins tells which names of columns are like login or password.
	logins map[string]bool
	// logs has the tables that are nobody's and that database.ignore covers. Their copies of a text do not make it public.
	logs map[string]bool
}

// A path leads from a table, by foreign keys, to one that has a condition.
type path struct {
	keys  []*twinv1.ForeignKey
	owner *gatev1.Owner
}

// NewRules lets a table's own entry beat its foreign keys.
func NewRules(suite *gatev1.Suite, tables map[string]*twinv1.Table) *Rules {
	r := &Rules{tables: tables, paths: map[string][]path{}, logins: map[string]bool{}, logs: map[string]bool{}}
	type reached struct {
		table string
		path
	}
	var queue []reached
	names, declared := slices.Sorted(maps.Keys(tables)), map[string]bool{}
	for _, name := range names {
		for _, column := range tables[name].GetColumns() {
			r.logins[column.GetName()] = loginColumn().MatchString(column.GetName())
		}
		if owner := entryOf(suite.GetOwners(), tables[name]); owner != nil {
			if declared[name] = true; owner.GetCondition() != "" {
				queue = append(queue, reached{name, path{owner: owner}})
				r.readsTables = r.readsTables || strings.Contains(owner.GetCondition(), "(")
			}
		}
	}
	children := childrenOf(names, tables)
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if len(r.paths[at.table]) == mostPaths {
			continue
		}
		r.paths[at.table] = append(r.paths[at.table], at.path)
		for _, child := range children[at.table] {
			keys := append([]*twinv1.ForeignKey{child.key}, at.keys...)
			loops := slices.ContainsFunc(keys, func(key *twinv1.ForeignKey) bool { return key.GetTable() == child.table })
			if !declared[child.table] && !loops {
				queue = append(queue, reached{child.table, path{keys, at.owner}})
			}
		}
	}
	for _, name := range names {
		r.logs[name] = !declared[name] && !r.Covers(name) && slices.ContainsFunc(suite.GetIgnore(), func(a *gatev1.Allowance) bool {
			return a.GetKind() == gatev1.AllowanceKind_ALLOWANCE_KIND_TABLE && len(a.GetColumns()) == 0 && match.Match(name, a.GetName())
		})
	}
	return r
}

// entryOf finds a table's entry, or that of the nearest table that it inherits from.
func entryOf(owners []*gatev1.Owner, table *twinv1.Table) *gatev1.Owner {
	for _, name := range append([]string{table.GetName()}, table.GetAncestors()...) {
		if i := slices.IndexFunc(owners, func(o *gatev1.Owner) bool { return o.GetTable() == name }); i >= 0 {
			return owners[i]
		}
	}
	return nil
}

type childKey struct {
	table string
	key   *twinv1.ForeignKey
}

// childrenOf lists, for each table, the keys that refer to it. A partition's keys count for its whole table.
func childrenOf(names []string, tables map[string]*twinv1.Table) map[string][]childKey {
	children := map[string][]childKey{}
	add := func(table string, keys []*twinv1.ForeignKey) {
		for _, key := range keys {
			if !slices.ContainsFunc(children[key.GetTable()], func(c childKey) bool {
				return c.table == table && slices.Equal(c.key.GetColumns(), key.GetColumns())
			}) {
				children[key.GetTable()] = append(children[key.GetTable()], childKey{table, key})
			}
		}
	}
	for _, name := range names {
		table := tables[name]
		add(name, table.GetForeignKeys())
		for _, ancestor := range table.GetAncestors() {
			if add(name, tables[ancestor].GetForeignKeys()); table.GetPartition() {
				add(ancestor, table.GetForeignKeys())
			}
		}
	}
	return children
}

// via names the columns through which a path leaves its table. It is empty if the table has the condition.
func (p path) via() string {
	if len(p.keys) == 0 {
		return ""
	}
	return strings.Join(p.keys[0].GetColumns(), ", ")
}

// A query is SQL that is being written for one caller.
type query struct {
	*Rules
	caller map[string]any
	args   []*twinv1.Cell
}

func (q *query) arg(text *string) string {
	q.args = append(q.args, &twinv1.Cell{Text: text})
	return "$" + strconv.Itoa(len(q.args))
}

func (q *query) statement(sql string) *twinv1.Statement {
	return &twinv1.Statement{Sql: sql, Args: q.args}
}

// alias is what a table's row is called in a query. A condition may use the name of its table.
func (r *Rules) alias(table string) string {
	if paths := r.paths[table]; len(paths) > 0 && len(paths[0].keys) == 0 {
		table = paths[0].owner.GetTable()
	}
	return pgtext.Ident(table[strings.LastIndexByte(table, '.')+1:])
}

// leadsTo is true of a row if its path ends at the caller's row, or with own false, at anyone else's.
func (q *query) leadsTo(own bool, row string, p path) string {
	if len(p.keys) == 0 {
		condition := sqltext.ReplaceParams(p.owner.GetCondition(), func(name string) string {
			// A caller who lacks the field owns nothing by it.
			if value := pgjson.Argument(q.caller[strings.TrimPrefix(name, toolcall.CallerPrefix)], false); value != nil {
				return q.arg(new(string(value)))
			}
			return q.arg(nil)
		})
		if own {
			return "(" + condition + "\n)"
		}
		return "(" + condition + "\n) is not true"
	}
	key, rest := p.keys[0], path{p.keys[1:], p.owner}
	parent, joins := q.alias(key.GetTable()), ""
	if len(rest.keys) > 0 {
		parent = "shipyard_" + strconv.Itoa(len(rest.keys))
	}
	for i, column := range key.GetColumns() {
		joins += fmt.Sprintf("%s.%s = %s.%s and ", parent, pgtext.Ident(key.GetReferencedColumns()[i]), row, pgtext.Ident(column))
	}
	from := q.tables[key.GetTable()].GetSqlName()
	return fmt.Sprintf("exists (select from %s %s where %s%s)", from, parent, joins, q.leadsTo(own, parent, rest))
}

// rowOf names the row of a table that a query starts from.
func (r *Rules) rowOf(table string) string {
	if paths := r.paths[table]; len(paths) > 0 && len(paths[0].keys) == 0 {
		return r.alias(table)
	}
	return "shipyard_row"
}

// A Twin answers questions about the data.
type Twin interface {
	Inspect(*twinv1.Inspect) (*twinv1.LeaseResponse, error)
}

func ask(twin Twin, request *twinv1.Inspect) ([]*twinv1.QueryResult, error) {
	if len(request.GetQueries()) == 0 {
		return nil, nil
	}
	response, err := twin.Inspect(request)
	for _, result := range response.GetResults() {
		if result.GetError() != "" {
			return nil, fmt.Errorf("database.ownership could not be checked: %s", result.GetError())
		}
	}
	return response.GetResults(), err
}
