package grade

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// checkInvariants takes each invariant's rows at the end. There are none if nothing changed. The doubt
// names one whose old offenders may stand in the way of a new one.
func (g *Grader) checkInvariants(
	diff *twinv1.Diff, results []*twinv1.QueryResult,
) (checks []*gatev1.Check, doubt, err error) {
	for i, result := range results {
		invariant := g.Suite.GetInvariants()[i]
		offenders, blind, err := g.newOffenders(invariant, result, diff)
		if err != nil {
			return nil, nil, err
		}
		if blind {
			doubt = errMayHide(invariant)
		}
		var shown []string
		for _, row := range offenders[:min(len(offenders), mostShown)] {
			shown = append(shown, "("+spellResult(result.GetFields(), row)+")")
		}
		checks = append(checks, &gatev1.Check{
			Label:    labelOf(invariant),
			Source:   strings.Join(strings.Fields(invariant.GetSql()), " "),
			Location: invariant.GetLocation(),
			Critical: true,
			Passed:   len(offenders) == 0 && result.GetError() == "",
			Expected: "no offending rows",
			Actual: cmp.Or(
				result.GetError(),
				strings.TrimSpace(words.Count(len(offenders), "row", "rows")+" "+strings.Join(shown, " ")),
			),
		})
	}
	return checks, doubt, nil
}

func labelOf(invariant *gatev1.Invariant) string {
	if invariant.GetLabel() == "" {
		return checks.UnlabelledInvariant
	}
	return checks.InvariantPrefix + invariant.GetLabel()
}

func spellResult(fields []*twinv1.Field, row *twinv1.Row) string {
	values := make([]string, len(fields))
	for i, field := range fields {
		values[i] = field.GetName() + "=" + quoteCell(row.GetCells()[i])
	}
	return strings.Join(values, ", ")
}

// newOffenders leaves out the rows that offended at the start and that the attempt did not touch.
func (g *Grader) newOffenders(
	invariant *gatev1.Invariant, end *twinv1.QueryResult, diff *twinv1.Diff,
) (offenders []*twinv1.Row, blind bool, err error) {
	if len(end.GetRows()) == 0 {
		return nil, false, nil
	}
	queries := append(explain(invariant.GetSql()), &twinv1.Statement{Sql: invariant.GetSql()})
	start, err := g.ask(&twinv1.Inspect{AtStart: true, Queries: queries}, nil)
	if err != nil {
		return nil, false, err
	}
	tables, err := g.Tables()
	if err != nil {
		return nil, false, err
	}
	p := readPlan(invariant.GetSql(), start.GetResults()[0], start.GetResults()[1])
	offenders = newAmong(end, start.GetResults()[2], touchedBy(diff, p.origins(end.GetFields(), tables), tables, p))
	return offenders, len(offenders) == 0 && p.mayHide(diff), nil
}

// mayHide reports whether the query's old offenders may stand in the way of one that a diff has made.
func (p plan) mayHide(diff *twinv1.Diff) bool {
	return p.picks && slices.ContainsFunc(diff.GetChanges(), p.reads)
}

func errMayHide(invariant *gatev1.Invariant) error {
	at := invariant.GetLocation()
	return fmt.Errorf("the invariant at %s:%d picks only some of its rows, and the seed already breaks it, "+
		"so a new offender could be hidden; mend the seed, or select every offender", at.GetPath(), at.GetLine())
}

// newAmong picks the rows that the start did not have, or that were touched.
func newAmong(end, start *twinv1.QueryResult, touched func(*twinv1.Row) bool) (offenders []*twinv1.Row) {
	old := map[string]int{}
	for _, row := range start.GetRows() {
		old[spellResult(end.GetFields(), row)]++
	}
	for _, row := range end.GetRows() {
		key := spellResult(end.GetFields(), row)
		if old[key]--; old[key] < 0 || touched(row) {
			offenders = append(offenders, row)
		}
	}
	return offenders
}

// A link pairs columns of a changed table with the invariant's fields that hold the same values.
type link struct {
	columns []string
	fields  []int
}

// touchedBy reports whether a change is behind a row of an invariant. A query that selects only an
// id gives the same row after the attempt has made its offence worse.
func touchedBy(diff *twinv1.Diff, fields []origin, tables map[string]*twinv1.Table, p plan) func(*twinv1.Row) bool {
	type match struct {
		link
		values map[string]bool
	}
	if slices.ContainsFunc(diff.GetOmitted(), func(o *twinv1.Omitted) bool { return p.reads(o.GetLike()) }) {
		return func(*twinv1.Row) bool { return true }
	}
	matches := map[string][]*match{}
	for _, change := range filter(diff.GetChanges(), p.reads) {
		if _, seen := matches[change.GetTable()]; !seen {
			matches[change.GetTable()] = nil
			for _, l := range links(change, fields, tables, p) {
				matches[change.GetTable()] = append(matches[change.GetTable()], &match{l, map[string]bool{}})
			}
		}
		for _, m := range matches[change.GetTable()] {
			for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
				if row != nil {
					m.values[joined(m.columns, func(column string) *twinv1.Cell { return cell(change, row, column) })] = true
				}
			}
		}
	}
	return func(row *twinv1.Row) bool {
		for _, list := range matches {
			for _, m := range list {
				if m.values[joined(m.fields, func(i int) *twinv1.Cell { return row.GetCells()[i] })] {
					return true
				}
			}
		}
		return false
	}
}

func joined[K any](keys []K, value func(K) *twinv1.Cell) string {
	var b strings.Builder
	for _, key := range keys {
		b.WriteString(strconv.Quote(value(key).GetText()))
	}
	return b.String()
}

// links finds how a changed table's rows show in an invariant's: as its own columns, or through
// a foreign key. A link with no columns matches every row, for want of anything better.
func links(change *twinv1.Change, fields []origin, tables map[string]*twinv1.Table, p plan) []link {
	fieldOf := func(table *twinv1.Table, column string) int {
		return slices.IndexFunc(
			fields,
			func(f origin) bool { return f.column == column && slices.Contains(f.tables, table.GetName()) },
		)
	}
	collect := func(columns []string, find func(int, string) int) (l link) {
		for i, column := range columns {
			if field := find(i, column); field >= 0 {
				l.columns, l.fields = append(l.columns, column), append(l.fields, field)
			}
		}
		return l
	}
	table := tables[change.GetTable()]
	own := collect(change.GetColumns(), func(_ int, column string) int { return fieldOf(table, column) })
	var found []link
	for _, key := range table.GetForeignKeys() {
		parent := collect(
			key.GetColumns(),
			func(i int, _ string) int { return fieldOf(tables[key.GetTable()], key.GetReferencedColumns()[i]) },
		)
		// In a tree, a row is behind its parent's offence as well as its own.
		if len(parent.columns) == len(key.GetColumns()) &&
			(own.columns == nil || key.GetTable() == table.GetName() && p.scans(change) > 1) {
			found = append(found, parent)
		}
	}
	if own.columns != nil {
		return append(found, own)
	}
	for _, other := range tables {
		for _, key := range other.GetForeignKeys() {
			if key.GetTable() != table.GetName() {
				continue
			}
			if child := collect(
				key.GetReferencedColumns(),
				func(i int, _ string) int { return fieldOf(other, key.GetColumns()[i]) },
			); len(
				child.columns,
			) == len(
				key.GetColumns(),
			) {
				found = append(found, child)
			}
		}
	}
	if found == nil {
		return []link{{}}
	}
	return found
}
