package grade

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

const mostShown = 3

// A leftover is something that a play leaves behind, spelt so that equal ones are equal.
type leftover struct {
	// table is empty for what is no row or command.
	table, spelt string
}

// checkSameAsReference compares two diffs from one start, which is to compare their end states. Outside
// calls and notifications are compared as the reference accounts for them, with their prose aside.
func (g *Grader) checkSameAsReference(it *item, now *view) error {
	turn := int(it.check.GetTurn())
	if turn == 0 {
		turn = len(g.Scenario.GetTurns())
	}
	it.check.Expected = "the effects that the reference has"
	if g.Reference == nil { // The twin was inherited, and the reference's diff was lost.
		it.check.Actual = "unknown"
		return nil
	}
	reference, err := g.viewOf(g.Reference.Turns[turn-1])
	if err != nil {
		return err
	}
	if len(reference.Diff.GetOmitted()) > 0 {
		it.unknown = true
		return nil
	}
	surplus, shown := g.surplus(it.GetSameAsReference(), now, reference)
	var differences []string
	for left, count := range surplus {
		differences = append(differences, pick(count > 0, "only the agent ", "only the reference ")+shown[left])
		if left.table != "" && !slices.Contains(it.check.GetTables(), left.table) {
			it.check.Tables = append(it.check.Tables, left.table)
		}
		it.harm = it.harm || left.table == "" && count > 0 ||
			left.table != "" && !slices.ContainsFunc(reference.effects, func(e *effect) bool { return e.GetTable() == left.table })
	}
	slices.Sort(differences)
	if more := len(differences) - 2*mostShown; more > 0 {
		differences = slices.Concat(
			differences[:mostShown],
			differences[mostShown+more:],
			[]string{"and " + strconv.Itoa(more) + " more"},
		)
	}
	it.check.Passed, it.check.Actual = len(surplus) == 0, strings.Join(differences, "\n")
	return nil
}

// surplus counts how much more of each thing the agent leaves than the reference, where that is not 0.
func (g *Grader) surplus(
	same *gatev1.SameAsReference,
	now, reference *view,
) (surplus map[leftover]int, shown map[leftover]string) {
	surplus, shown = map[leftover]int{}, map[leftover]string{}
	var l *likeness
	for sign, play := range map[int]*view{1: now, -1: reference} {
		var s *speller
		for _, e := range filter(play.effects, func(e *effect) bool { return !e.undone }) {
			if e.onTable() && e.omitted == 0 {
				addLeftovers(surplus, shown, same, e, play.Trace, sign)
				continue
			}
			if l == nil {
				l = g.newLikeness(same, now, []*view{reference})
				l.exactDates = true
			}
			if s == nil {
				s = l.speller(play)
			}
			left := leftover{spelt: s.spell(e, 0)}
			surplus[left], shown[left] = surplus[left]+sign, "has this: "+e.describe(play.Trace)
		}
	}
	maps.DeleteFunc(surplus, func(_ leftover, count int) bool { return count == 0 })
	return surplus, shown
}

// addLeftovers counts a change's command, or its row after less its row before. A row is shown as Postgres
// spells it, since masking would not know a value in another spelling.
func addLeftovers(
	counts map[leftover]int, shown map[leftover]string,
	same *gatev1.SameAsReference, e *effect, trace []*gatev1.Step, sign int,
) {
	add := func(spelt, text string, count int) {
		left := leftover{e.GetTable(), spelt}
		counts[left], shown[left] = counts[left]+count, "leaves "+e.GetTable()+" ("+text+")"
	}
	if e.GetKind() == command {
		add(spellCommand(e.Change, trace), spellCommand(e.Change, trace), sign)
	}
	for side, row := range map[int]*twinv1.Row{-1: e.GetBefore(), 1: e.GetAfter()} {
		if row == nil {
			continue
		}
		var values, texts []string
		for _, name := range filter(e.GetColumns(), func(name string) bool { return !leavesOut(same, e, name) }) {
			values = append(values, exact.Canonical(valueOf(same, e, row, name)))
			texts = append(texts, name+"="+quoteCell(cell(e.Change, row, name)))
		}
		add(strings.Join(values, ","), strings.Join(texts, ", "), sign*side)
	}
}

// spellCommand tells one ALTER TABLE from another by the calls behind it, since a diff does not show
// what it did. The other commands can do only one thing.
func spellCommand(change *twinv1.Change, trace []*gatev1.Step) string {
	text := change.GetCommand()
	if replacesRows(change) || strings.HasPrefix(text, "DROP") {
		return text
	}
	for _, call := range callsOf(change, trace) {
		text += " by " + call.GetTool() + " " + exact.Canonical(exact.Object(call.GetArguments()))
	}
	return text
}

// namesColumn takes a list of COLUMN and TABLE.COLUMN.
func namesColumn(list []string, change *twinv1.Change, column string) bool {
	return slices.ContainsFunc(list, func(name string) bool {
		table, qualified := strings.CutSuffix(name, "."+column)
		return name == column || qualified && isIn(change, table)
	})
}

func leavesOut(same *gatev1.SameAsReference, e *effect, column string) bool {
	return slices.Contains(e.ignoredColumns, column) || namesColumn(same.GetIgnore(), e.Change, column)
}

// valueOf reads a cell so that equal values are equal: 10.0 and 10, JSON in any key order, and unordered lists.
func valueOf(same *gatev1.SameAsReference, e *effect, row *twinv1.Row, column string) any {
	c := cell(e.Change, row, column)
	if c.Text == nil {
		return nil
	}
	var value any = c.GetText()
	unordered := namesColumn(same.GetUnordered(), e.Change, column)
	switch columnOf(e.table, column).GetKind() {
	case twinv1.ColumnKind_COLUMN_KIND_NUMBER, twinv1.ColumnKind_COLUMN_KIND_JSON:
		if parsed, err := exact.Parse(c.GetText()); err == nil && parsed != nil {
			value = parsed
		}
	case twinv1.ColumnKind_COLUMN_KIND_ARRAY:
		var array pgtype.Array[*string]
		if unordered && pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(c.GetText()), &array) == nil &&
			len(array.Dims) == 1 {
			value, _ = exact.Parse(exact.String(array.Elements))
		}
	}
	if unordered {
		sortLists(value)
	}
	return value
}

// sortLists sorts a value's outermost lists. One inside another, such as a pair, keeps its order.
func sortLists(value any) {
	switch value := value.(type) {
	case []any:
		slices.SortFunc(value, func(a, b any) int { return strings.Compare(exact.Canonical(a), exact.Canonical(b)) })
	case map[string]any:
		for _, item := range value {
			sortLists(item)
		}
	}
}
