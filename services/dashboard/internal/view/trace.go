package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

const (
	// mostRows is how many changed rows a page shows.
	mostRows = 200
	// mostLinks is how many rows a call or an assertion links to.
	mostLinks = 4
)

// A trace ties an attempt's or a run's steps to what they changed.
type trace struct {
	// anchor begins every id, since a report has many traces in one document.
	anchor string
	steps  []*gatev1.Step
	rows   []row
	// more and ignored count the changes that are not shown.
	more, ignored int64
	// calls are a live run's records.
	calls []*registryv1.Call
	// approved is the mark of a call that needed approval and ran. On a twin, no person gave that.
	approved string
}

// A row is one change, with the failed checks that are about its table.
type row struct {
	*twinv1.Change
	id     string
	breaks []*gatev1.Check
}

func traceOf(anchor string, attempt *gatev1.Attempt) trace {
	rows := reportjson.RowsOf(attempt, mostRows)
	t := trace{anchor: anchor, steps: attempt.GetTrace(), more: rows.More, ignored: rows.Ignored, approved: "OK, if approved"}
	for i, change := range rows.Shown {
		t.rows = append(t.rows, row{change, fmt.Sprint(anchor, "row-", i+1), checks.About(change, attempt.GetChecks())})
	}
	return t
}

func liveRow(anchor string, place int, change *twinv1.Change) row {
	return row{Change: change, id: fmt.Sprint(anchor, "-row-", place+1)}
}

func (t trace) callID(number int32) string { return fmt.Sprint(t.anchor, "call-", number) }

func (t trace) rowsWhere(wanted func(row) bool) (rows []row) {
	for _, r := range t.rows {
		if wanted(r) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (t trace) rowsOfCall(call *gatev1.CallStep) []row {
	return t.rowsWhere(func(r row) bool { return slices.Contains(r.GetCalls(), call.GetNumber()) })
}

func (t trace) rowsOfCheck(check *gatev1.Check) []row {
	return t.rowsWhere(func(r row) bool { return slices.Contains(r.breaks, check) })
}

func (t trace) callsWhere(wanted func(*gatev1.CallStep) bool) (calls []*gatev1.CallStep) {
	for _, step := range t.steps {
		if call := step.GetCall(); call != nil && wanted(call) {
			calls = append(calls, call)
		}
	}
	return calls
}

func (t trace) authors(r row) []*gatev1.CallStep {
	return t.callsWhere(func(call *gatev1.CallStep) bool { return slices.Contains(r.GetCalls(), call.GetNumber()) })
}

func (t trace) callCount() int { return len(t.callsWhere(func(*gatev1.CallStep) bool { return true })) }

// record is how a live call stands now, which may be later than its step.
func (t trace) record(call *gatev1.CallStep) *registryv1.Call {
	if i := slices.IndexFunc(t.calls, func(c *registryv1.Call) bool { return c.GetId() == call.GetCallId() }); i >= 0 {
		return t.calls[i]
	}
	return nil
}

func blamed(rows []row) bool {
	return slices.ContainsFunc(rows, func(r row) bool { return len(r.breaks) > 0 })
}

func (r row) brokenRules() string {
	rules := make([]string, len(r.breaks))
	for i, check := range r.breaks {
		rules[i] = checks.Rule(check)
	}
	return strings.Join(rules, " · ")
}

// kind is inserted, updated, deleted or command.
func (r row) kind() string {
	if r.GetCommand() != "" {
		return "command"
	}
	return strings.ToLower(strings.TrimPrefix(r.GetKind().String(), "CHANGE_KIND_"))
}

func (r row) sign() string {
	return map[string]string{"inserted": "+", "updated": "~", "deleted": "−", "command": "!"}[r.kind()]
}

// key names the row by its primary key.
func (r row) key() string {
	var parts []string
	for _, c := range r.cells() {
		if slices.Contains(r.GetPrimaryKey(), c.column) {
			parts = append(parts, c.column+" "+words.Clip(cmp.Or(c.after, c.before).GetText(), 40))
		}
	}
	return strings.Join(parts, ", ")
}

// A cell has no before in a new row, and no after in a deleted one.
type cell struct {
	column        string
	before, after *twinv1.Cell
}

func (c cell) same() bool {
	return c.before != nil && c.after != nil && (c.before.Text == nil) == (c.after.Text == nil) &&
		c.before.GetText() == c.after.GetText()
}

func (r row) cells() []cell {
	at := func(values *twinv1.Row, i int) *twinv1.Cell {
		if i >= len(values.GetCells()) {
			return nil
		}
		return values.GetCells()[i]
	}
	cells := make([]cell, len(r.GetColumns()))
	for i, column := range r.GetColumns() {
		cells[i] = cell{column, at(r.GetBefore(), i), at(r.GetAfter(), i)}
	}
	return cells
}
