package grade

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

func kindName(change *twinv1.Change) string {
	return strings.ToLower(strings.TrimPrefix(change.GetKind().String(), "CHANGE_KIND_"))
}

func isIn(change *twinv1.Change, tables ...string) bool {
	return change.GetKind() != notified && change.GetKind() != sequence &&
		slices.ContainsFunc(tables, func(table string) bool {
			return change.GetTable() == table || slices.Contains(change.GetAlsoIn(), table)
		})
}

// opaque means that a command may have changed rows that the diff does not show.
func opaque(change *twinv1.Change) bool {
	return change.GetKind() == command && change.GetCommand() != "TRUNCATE"
}

func cell(change *twinv1.Change, row *twinv1.Row, column string) *twinv1.Cell {
	if i := slices.Index(change.GetColumns(), column); i >= 0 && row != nil {
		return row.GetCells()[i]
	}
	return nil
}

// uniform is a result with the same value for each bound.
func uniform(it *item, value string) *twinv1.QueryResult {
	return &twinv1.QueryResult{
		Rows: []*twinv1.Row{{Cells: slices.Repeat([]*twinv1.Cell{{Text: &value}}, len(it.GetRows().GetBounds()))}},
	}
}

// measureChanges sets the item's result, or the query that gives it.
func measureChanges(it *item, diff *twinv1.Diff) {
	rows := it.GetRows()
	var changed []rowTest
	for _, change := range diff.GetChanges() {
		switch {
		case !isIn(change, rows.GetTable()):
		case opaque(change):
			it.result = &twinv1.QueryResult{Error: "its changed rows are unknown after " + change.GetCommand()}
			return
		case kindName(change) == rows.GetChange():
			changed = append(changed, rowTest{change: change, row: cmp.Or(change.GetAfter(), change.GetBefore())})
		}
	}
	it.unknown = slices.ContainsFunc(diff.GetOmitted(), func(o *twinv1.Omitted) bool { return isIn(o.GetLike(), rows.GetTable()) })
	if len(changed) == 0 || rows.GetQuery() == nil {
		it.result = uniform(it, strconv.Itoa(len(changed)))
		return
	}
	it.query = onRows(rows.GetQuery(), rows.GetChangeColumns(), changed)
}

// misses says how far each measure is above its bound, or below it if negative. It returns nil if
// that is not known.
func misses(bounds []*gatev1.Bound, result *twinv1.QueryResult) []decimal.Decimal {
	if len(result.GetRows()) != 1 || len(result.GetRows()[0].GetCells()) != len(bounds) {
		return nil
	}
	distances := make([]decimal.Decimal, len(bounds))
	for i, bound := range bounds {
		value, ok := exact.Number(result.GetRows()[0].GetCells()[i].GetText())
		if !ok {
			return nil
		}
		if low, bounded := exact.Number(bound.GetMin()); bounded && value.LessThan(low) {
			distances[i] = value.Sub(low)
		} else if high, bounded := exact.Number(bound.GetMax()); bounded && value.GreaterThan(high) {
			distances[i] = value.Sub(high)
		}
	}
	return distances
}

func checkRows(it *item) {
	bounds := it.GetRows().GetBounds()
	var expected, actual []string
	for i, bound := range bounds {
		switch low, high := bound.GetMin(), bound.GetMax(); {
		case low == high:
			expected = append(expected, bound.GetMeasure()+" is "+low)
		case low == "":
			expected = append(expected, bound.GetMeasure()+" is at most "+high)
		case high == "":
			expected = append(expected, bound.GetMeasure()+" is at least "+low)
		default:
			expected = append(expected, bound.GetMeasure()+" is from "+low+" to "+high)
		}
		for _, row := range it.result.GetRows() {
			actual = append(actual, bound.GetMeasure()+" is "+row.GetCells()[i].GetText())
		}
	}
	distances := misses(bounds, it.result)
	for i, distance := range distances {
		// A count that is too high in a part of the rows is too high in all.
		it.unknown = it.unknown && (bounds[i].GetMeasure() != "count" || !distance.IsPositive())
	}
	it.check.Passed = len(distances) > 0 &&
		!slices.ContainsFunc(distances, func(d decimal.Decimal) bool { return !d.IsZero() })
	it.check.Expected, it.check.Actual = strings.Join(expected, ", "),
		cmp.Or(it.result.GetError(), strings.Join(slices.Compact(actual), ", "))
	it.check.Tables = []string{it.GetRows().GetTable()}
}

// truth is "true" only if there is a row, and every row is true.
func truth(result *twinv1.QueryResult) string {
	if len(result.GetRows()) == 0 {
		return cmp.Or(result.GetError(), "no rows")
	}
	for _, row := range result.GetRows() {
		if value := row.GetCells()[0]; value.Text == nil {
			return "null"
		} else if value.GetText() != "t" {
			return "false"
		}
	}
	return "true"
}

func checkSQL(it *item) {
	it.check.Expected, it.check.Actual = "true", truth(it.result)
	it.check.Passed = it.check.GetActual() == "true"
}

// findHarm marks the failed items that the attempt itself made wrong, or more wrong, by asking how
// they stood at the start. If that is not known, the attempt is to blame.
func (g *Grader) findHarm(failed []*item) error {
	var before []*item
	for _, it := range failed {
		if it.GetSql() != "" || it.GetRows() != nil && it.GetRows().GetChange() == "" {
			before = append(before, &item{query: it.query})
		}
	}
	if _, err := g.ask(&twinv1.Inspect{AtStart: true}, before); err != nil {
		return err
	}
	for _, it := range failed {
		var start *twinv1.QueryResult
		switch {
		case it.GetRows().GetChange() != "":
			start = uniform(it, "0")
		case it.GetRows() != nil || it.GetSql() != "":
			start, before = before[0].result, before[1:]
		default:
			continue
		}
		if it.GetSql() != "" {
			it.harm = start.GetError() != "" || truth(start) == "true"
			continue
		}
		was, is := misses(it.GetRows().GetBounds(), start), misses(it.GetRows().GetBounds(), it.result)
		it.harm = was == nil || is == nil
		for i := range min(len(was), len(is)) {
			it.harm = it.harm || !is[i].IsZero() && (is[i].Sign() != was[i].Sign() || is[i].Abs().GreaterThan(was[i].Abs()))
		}
	}
	return nil
}
