package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

var changeKinds = []string{"inserted", "updated", "deleted"}

func (c *compiler) checkChangeKind(kind text) {
	if !slices.Contains(changeKinds, kind.Value) {
		c.unknown("change", kind, changeKinds)
	}
}

// rows compiles an assertion on a table into a query, so that Postgres compares every value by its
// own type.
func (b *scenarioBuilder) rows(a project.Assertion) *gatev1.RowsAssertion {
	assertion := &gatev1.RowsAssertion{Change: a.Change.Value, Bounds: b.bounds(a)}
	var table *twinv1.Table
	if a.Change.Given() {
		b.checkChangeKind(a.Change)
		if table = b.schema.written(a.Table); table.GetKind() == twinv1.TableKind_TABLE_KIND_MATERIALIZED_VIEW {
			b.Add(a.Change.Pos, "a diff does not show the rows of a materialized view")
		}
	} else {
		table = b.schema.table(a.Table)
	}
	if table == nil {
		return assertion
	}
	assertion.Table = table.GetName()

	sql := &sqlBuilder{compiler: b.compiler}
	condition, used := sql.where(table, a.Where)
	if table.GetKind() == twinv1.TableKind_TABLE_KIND_TABLE {
		assertion.AccountsFor, assertion.Where = accountsFor(a), sql.filter(table, condition, used)
	}
	measures := slices.Repeat([]string{"count(*)"}, len(assertion.GetBounds()))
	if a.Sum != nil {
		if column := b.schema.column(table, a.Sum.Column); column != nil {
			if column.GetKind() != twinv1.ColumnKind_COLUMN_KIND_NUMBER {
				b.Add(a.Sum.Column.Pos, "column %q is %s, which has no sum", column.GetName(), column.GetSqlType())
			}
			used = append(used, column)
			for i, bound := range assertion.GetBounds() {
				if bound.GetMeasure() != "count" {
					measures[i] = "coalesce(sum(" + pgtext.Ident(column.GetName()) + "::numeric), 0)"
				}
			}
		}
	}
	source := table.GetSqlName()
	if a.Change.Given() {
		if source, assertion.ChangeColumns = changedRows(table, used, len(sql.args)); len(used) == 0 {
			return assertion
		}
	}
	assertion.Query = sql.statement(fmt.Sprintf("select %s from %s where %s", strings.Join(measures, ", "), source, condition))
	b.checkComparable(assertion.GetQuery(), used, a.Node.Pos, "; use a sql assertion")
	return assertion
}

// accountsFor lists the kinds of change that an assertion on rows is about.
func accountsFor(a project.Assertion) []string {
	switch {
	case a.Change.Given():
		return []string{a.Change.Value}
	case len(a.Where) == 0:
		return []string{"inserted"}
	case a.Count != nil && *a.Count == 0 || a.CountLTE != nil && *a.CountLTE == 0:
		return changeKinds
	}
	return []string{"inserted", "updated"}
}

// checkComparable asks Postgres about a query on columns of a type that may have no such comparison.
func (c *compiler) checkComparable(query *twinv1.Statement, used []*twinv1.Column, at yamldoc.Pos, advice string) {
	if slices.ContainsFunc(used, func(c *twinv1.Column) bool {
		return c.GetKind() == twinv1.ColumnKind_COLUMN_KIND_OTHER || c.GetKind() == twinv1.ColumnKind_COLUMN_KIND_ARRAY
	}) {
		if _, fault := c.schema.describe(query.GetSql()); fault != nil && fault.Code == "42883" {
			c.Add(at, "Postgres cannot make this comparison: %s%s", fault.Message, advice)
		}
	}
}

// where returns a condition, and the columns that it reads.
func (s *sqlBuilder) where(table *twinv1.Table, entries []yamldoc.Entry[node]) (condition string, used []*twinv1.Column) {
	conditions := []string{"true"}
	for _, entry := range entries {
		if column := s.schema.column(table, entry.Key); column != nil {
			used = append(used, column)
			for _, test := range s.comparisons(entry.Value, column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_JSON) {
				conditions = append(conditions, s.condition(column, test))
			}
		}
	}
	return strings.Join(conditions, " and "), used
}

// filter tries a condition on changed rows. It is nil for one that reads no column.
func (s *sqlBuilder) filter(table *twinv1.Table, condition string, used []*twinv1.Column) *gatev1.RowFilter {
	if len(used) == 0 {
		return nil
	}
	source, columns := changedRows(table, used, len(s.args))
	query := s.statement(fmt.Sprintf("select %s from %s where %s", rowPlace, source, condition))
	return &gatev1.RowFilter{Table: table.GetName(), Query: query, Columns: columns}
}

// rowPlace numbers changed rows. No table can have a column of this name, since Postgres keeps it for itself.
const rowPlace = "ctid"

// changedRows is a row source made of arguments, an array for each of the columns that it returns.
func changedRows(table *twinv1.Table, used []*twinv1.Column, args int) (string, []string) {
	var names, arrays, aliases, typed, computed []string
	virtual := slices.ContainsFunc(used, func(c *twinv1.Column) bool { return c.GetVirtualExpression() != "" })
	for _, column := range table.GetColumns() {
		name := pgtext.Ident(column.GetName())
		switch {
		case column.GetVirtualExpression() != "" && virtual:
			computed = append(computed, ", "+column.GetVirtualExpression()+" as "+name)
		case virtual || slices.Contains(used, column):
			names, aliases = append(names, column.GetName()), append(aliases, name)
			arrays = append(arrays, fmt.Sprintf("$%d::text[]", args+len(names)))
			typed = append(typed, fmt.Sprintf("%s::%s as %[1]s", name, column.GetSqlType()))
		}
	}
	query := fmt.Sprintf(
		"(select *%s from (select %s, %[5]s from unnest(%[3]s) with ordinality as raw (%[4]s, %[5]s)) typed) changed",
		strings.Join(computed, ""),
		strings.Join(typed, ", "),
		strings.Join(arrays, ", "),
		strings.Join(aliases, ", "),
		rowPlace,
	)
	return query, names
}

func (b *scenarioBuilder) bounds(a project.Assertion) []*gatev1.Bound {
	var bounds []*gatev1.Bound
	add := func(measure, eq, gte, lte string) {
		if eq != "" {
			bounds = append(bounds, &gatev1.Bound{Measure: measure, Min: eq, Max: eq})
		}
		if gte != "" || lte != "" {
			bounds = append(bounds, &gatev1.Bound{Measure: measure, Min: gte, Max: lte})
		}
	}
	count := func(n *int64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatInt(*n, 10)
	}
	number := func(n node) string {
		if n == nil {
			return ""
		}
		value, ok := n.Number()
		if !ok {
			b.Add(n.Pos, "a sum is compared with a number, not %s", n.Flow())
			return "0"
		}
		return string(value)
	}
	add("count", count(a.Count), count(a.CountGTE), count(a.CountLTE))
	switch {
	case a.Sum != nil:
		if add("sum of "+a.Sum.Column.Value, number(a.Sum.Eq), number(a.Sum.GTE), number(a.Sum.LTE)); a.Sum.Eq == nil &&
			a.Sum.GTE == nil && a.Sum.LTE == nil {
			b.Add(a.Sum.Node.Pos, "the sum has no comparison; add eq, lte or gte")
		}
	case len(bounds) == 0:
		b.Add(a.Node.Pos, "the assertion has no comparison; add count, count_lte, count_gte or sum")
	case a.Count == nil && a.CountLTE == nil && a.Node.Get("count_gte").Text == "0":
		b.Add(a.Node.Pos, "count_gte: 0 always holds, so the assertion could not fail")
	}
	return bounds
}

var orderOperators = map[string]string{"eq": "=", "ne": "is distinct from", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}

func (s *sqlBuilder) condition(column *twinv1.Column, test comparison) string {
	name, value, kind := pgtext.Ident(column.GetName()), test.value, column.GetKind()
	isJSON := kind == twinv1.ColumnKind_COLUMN_KIND_JSON
	switch {
	case test.operator == "in":
		var choices []string
		for _, item := range value.Items {
			choices = append(choices, s.condition(column, comparison{"eq", item}))
		}
		return "(" + strings.Join(choices, " or ") + ")"
	case test.operator == "matches":
		s.schema.probe("select '' ~ $1", value.Text, value.Pos, column)
		return name + "::text ~ " + s.arg(value.Text, "text")
	case test.operator == "contains" && kind == twinv1.ColumnKind_COLUMN_KIND_ARRAY:
		if value.Kind != yamldoc.List {
			value = &yamldoc.Node{Pos: value.Pos, Kind: yamldoc.List, Items: []node{value}}
		}
		return name + " @> " + s.value(column, value)
	case test.operator == "contains" && isJSON && value.Kind != yamldoc.Scalar:
		return name + "::jsonb @> " + s.value(column, value) + "::jsonb"
	case test.operator == "contains":
		if value.Kind != yamldoc.Scalar {
			s.Add(value.Pos, "contains needs one piece of text for this column")
		}
		return "strpos(lower(" + name + "::text), lower(" + s.arg(value.Text, "text") + ")) > 0"
	case value.Kind == yamldoc.Null && test.operator == "eq":
		return name + " is null"
	case value.Kind == yamldoc.Null:
		return name + " is not null"
	case isJSON:
		return name + "::jsonb " + orderOperators[test.operator] + " " + s.value(column, value) + "::jsonb"
	case kind == twinv1.ColumnKind_COLUMN_KIND_TIMESTAMP && relativeTime(value) != "" &&
		(test.operator == "eq" || test.operator == "ne"):
		s.Add(value.Pos, "no time equals this exactly; compare with gte or lte")
	}
	return name + " " + orderOperators[test.operator] + " " + s.value(column, value)
}
