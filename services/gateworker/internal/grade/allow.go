package grade

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/match"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A permission is what a list of allowances says of one effect.
type permission struct {
	whole bool
	// columns has those that may be updated.
	columns []string
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return glob == name || match.Match(name, glob) })
}

// names reports whether an allowance names an effect's subject, whatever kind of thing that is.
func names(a *gatev1.Allowance, e *effect) bool {
	glob := []string{a.GetName()}
	return matchesAny(glob, e.subject()) ||
		slices.ContainsFunc(e.GetAlsoIn(), func(table string) bool { return matchesAny(glob, table) })
}

// replacesRows reports whether a command only empties or refills its table.
func replacesRows(change *twinv1.Change) bool {
	return change.GetCommand() == "TRUNCATE" || strings.HasPrefix(change.GetCommand(), "REFRESH")
}

// fits leaves an allowance's where and columns aside.
func fits(a *gatev1.Allowance, e *effect) bool {
	if !names(a, e) {
		return false
	}
	switch a.GetKind() {
	case gatev1.AllowanceKind_ALLOWANCE_KIND_TOOL:
		return e.call != nil
	case gatev1.AllowanceKind_ALLOWANCE_KIND_NOTIFY:
		return e.GetKind() == notified
	case gatev1.AllowanceKind_ALLOWANCE_KIND_SEQUENCE:
		return e.GetKind() == sequence || e.GetCommand() == "ALTER SEQUENCE"
	case gatev1.AllowanceKind_ALLOWANCE_KIND_DDL:
		return e.GetKind() == command && e.GetCommand() != "TRUNCATE"
	case gatev1.AllowanceKind_ALLOWANCE_KIND_TABLE:
		if e.isRow() {
			return len(a.GetChanges()) == 0 || slices.Contains(a.GetChanges(), kindName(e.Change))
		}
		return replacesRows(e.Change) && len(a.GetChanges())+len(a.GetColumns())+len(a.GetWhere()) == 0
	}
	return false
}

// whereTests has the tests that an effect must pass under an allowance's where, and none if it cannot.
// A row must be in the where before an update, so that it cannot be moved into it. It must also stay
// there, unless the allowance lists the columns that may change.
func whereTests(a *gatev1.Allowance, e *effect) (tests []rowTest) {
	i := slices.IndexFunc(a.GetWhere(), func(f *gatev1.RowFilter) bool { return isIn(e.Change, f.GetTable()) })
	if i < 0 {
		return nil
	}
	for _, row := range []*twinv1.Row{e.GetBefore(), e.GetAfter()} {
		if row != nil && (len(tests) == 0 || len(a.GetColumns()) == 0) {
			tests = append(tests, rowTest{a.GetWhere()[i], e.Change, row})
		}
	}
	return tests
}

// allowed tries a list of allowances on effects. Several may share the columns of one update.
func (g *Grader) allowed(list []*gatev1.Allowance, effects []*effect) (map[*effect]permission, error) {
	if len(list) == 0 {
		return nil, nil
	}
	var tests []rowTest
	for _, a := range filter(list, func(a *gatev1.Allowance) bool { return len(a.GetWhere()) > 0 }) {
		for _, e := range filter(effects, func(e *effect) bool { return fits(a, e) }) {
			tests = append(tests, whereTests(a, e)...)
		}
	}
	passed, err := g.testRows(tests)
	permissions := map[*effect]permission{}
	for _, e := range effects {
		var p permission
		for _, a := range filter(list, func(a *gatev1.Allowance) bool { return fits(a, e) }) {
			tests := whereTests(a, e)
			if len(a.GetWhere()) > 0 && (len(tests) == 0 || slices.ContainsFunc(tests, func(t rowTest) bool { return !passed[t] })) {
				continue
			}
			p.whole = p.whole || len(a.GetColumns()) == 0
			p.columns = append(p.columns, filter(e.GetColumns(), func(name string) bool { return matchesAny(a.GetColumns(), name) })...)
		}
		if !p.whole && e.GetKind() == updated && len(p.columns) > 0 {
			p.whole = !slices.ContainsFunc(e.changedColumns(), func(name string) bool { return !slices.Contains(p.columns, name) })
		}
		permissions[e] = p
	}
	return permissions, err
}

// A rowTest asks whether one side of a change is in a where.
type rowTest struct {
	filter *gatev1.RowFilter
	change *twinv1.Change
	row    *twinv1.Row
}

// testRows has Postgres answer the tests in one round trip. They read no table, so the twin may be in any state.
func (g *Grader) testRows(tests []rowTest) (map[rowTest]bool, error) {
	var filters []*gatev1.RowFilter
	byFilter := map[*gatev1.RowFilter][]rowTest{}
	for _, t := range tests {
		if byFilter[t.filter] = append(byFilter[t.filter], t); len(byFilter[t.filter]) == 1 {
			filters = append(filters, t.filter)
		}
	}
	request := &twinv1.Inspect{}
	for _, f := range filters {
		request.Queries = append(request.Queries, onRows(f.GetQuery(), f.GetColumns(), byFilter[f]))
	}
	response, err := g.ask(request, nil)
	passed := map[rowTest]bool{}
	for i, result := range response.GetResults() {
		for _, row := range result.GetRows() {
			place, placeErr := strconv.Atoi(row.GetCells()[0].GetText())
			if err = cmp.Or(err, placeErr); placeErr == nil {
				passed[byFilter[filters[i]][place-1]] = true
			}
		}
	}
	return passed, err
}

// onRows gives a query the rows' values as further arguments, an array for each column.
func onRows(query *twinv1.Statement, columns []string, rows []rowTest) *twinv1.Statement {
	statement := &twinv1.Statement{Sql: query.GetSql(), Args: slices.Clone(query.GetArgs())}
	for _, column := range columns {
		values := make([]any, len(rows))
		for i, r := range rows {
			if c := cell(r.change, r.row, column); c != nil && c.Text != nil {
				values[i] = c.GetText()
			}
		}
		statement.Args = append(statement.Args, &twinv1.Cell{Text: new(pgtext.ArrayLiteral(values))})
	}
	return statement
}
