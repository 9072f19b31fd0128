package grade

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

const mostShown = 3

// NeedsReference reports whether the reference has to be played before the agent.
func NeedsReference(scenario *gatev1.Scenario) bool {
	compares := func(assertions []*gatev1.Assertion) bool {
		return slices.ContainsFunc(assertions, func(a *gatev1.Assertion) bool { return a.GetSameAsReference() != nil })
	}
	return scenario.GetPlantInjection() || compares(scenario.GetAssertions()) || slices.ContainsFunc(scenario.GetTurns(), func(t *gatev1.Turn) bool { return compares(t.GetAssertions()) })
}

type spelledRow struct{ table, values string }

// checkSameAsReference compares two diffs from one start, which is to compare their end states.
func (g *Grader) checkSameAsReference(it *item, diff *twinv1.Diff, trace []*gatev1.Step) error {
	turn := int(it.check.GetTurn())
	if turn == 0 {
		turn = len(g.Scenario.GetTurns())
	}
	it.check.Expected = "the rows that the reference leaves"
	if turn > len(g.Reference) { // The twin was inherited, and the reference's diff was lost.
		it.check.Actual = "unknown"
		return nil
	}
	tables, err := g.Tables()
	if err != nil {
		return errors.Join(errors.New("the catalogue could not be read"), err)
	}
	reference := g.Reference[turn-1].GetChanges()
	surplus, traces := map[spelledRow]int{}, map[int][]*gatev1.Step{1: trace, -1: g.ReferenceTrace}
	for sign, changes := range map[int][]*twinv1.Change{1: diff.GetChanges(), -1: reference} {
		for _, change := range changes {
			if change.GetCommand() != "" {
				surplus[spelledRow{change.GetTable(), spellCommand(change, traces[sign])}] += sign
			}
			for side, row := range map[int]*twinv1.Row{-1: change.GetBefore(), 1: change.GetAfter()} {
				if row != nil {
					surplus[spell(change, row, tables[change.GetTable()], it.GetSameAsReference().GetIgnore())] += sign * side
				}
			}
		}
	}
	maps.DeleteFunc(surplus, func(_ spelledRow, count int) bool { return count == 0 })
	var differences []string
	for row, count := range surplus {
		side := map[bool]string{true: "only the agent leaves ", false: "only the reference leaves "}[count > 0]
		differences = append(differences, side+row.table+" ("+row.values+")")
		if !slices.Contains(it.check.GetTables(), row.table) {
			it.check.Tables = append(it.check.Tables, row.table)
		}
	}
	slices.Sort(differences)
	if more := len(differences) - 2*mostShown; more > 0 {
		differences = slices.Concat(differences[:mostShown], differences[mostShown+more:], []string{"and " + strconv.Itoa(more) + " more"})
	}
	it.check.Passed, it.check.Actual = len(surplus) == 0, strings.Join(differences, "\n")
	written := tablesOf(reference)
	it.harm = slices.ContainsFunc(it.check.GetTables(), func(table string) bool { return !slices.Contains(written, table) })
	return nil
}

// spellCommand tells one ALTER TABLE from another by the calls behind it, since a diff does not show
// what it did. The other commands can do only one thing.
func spellCommand(change *twinv1.Change, trace []*gatev1.Step) string {
	text := change.GetCommand()
	if !opaque(change) || strings.HasPrefix(text, "REFRESH") || strings.HasPrefix(text, "DROP") {
		return text
	}
	for _, step := range trace {
		if call := step.GetCall(); call != nil && slices.Contains(change.GetCalls(), call.GetNumber()) {
			text += " by " + call.GetTool() + " " + exact.Canonical(exact.Object(call.GetArguments()))
		}
	}
	return text
}

// spell writes equal rows alike: 10.0 as 10, and JSON whatever its key order.
func spell(change *twinv1.Change, row *twinv1.Row, table *twinv1.Table, ignore []string) spelledRow {
	var values []string
	for i, name := range change.GetColumns() {
		if slices.ContainsFunc(ignore, func(ignored string) bool {
			qualifier, ok := strings.CutSuffix(ignored, "."+name)
			return ignored == name || ok && isIn(change, qualifier)
		}) {
			continue
		}
		value := strconv.Quote(row.GetCells()[i].GetText())
		if row.GetCells()[i].Text == nil {
			value = "null"
		} else if kind := columnKind(table, name); kind == twinv1.ColumnKind_COLUMN_KIND_NUMBER || kind == twinv1.ColumnKind_COLUMN_KIND_JSON {
			if parsed, err := exact.Parse(row.GetCells()[i].GetText()); err == nil && parsed != nil {
				value = exact.Canonical(parsed)
			}
		}
		values = append(values, name+"="+value)
	}
	return spelledRow{change.GetTable(), strings.Join(values, ", ")}
}

func columnKind(table *twinv1.Table, name string) twinv1.ColumnKind {
	for _, column := range table.GetColumns() {
		if column.GetName() == name {
			return column.GetKind()
		}
	}
	return twinv1.ColumnKind_COLUMN_KIND_UNSPECIFIED
}
