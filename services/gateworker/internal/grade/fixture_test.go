package grade

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// These tests give the grader diffs that they spell themselves. What needs Postgres, such as a where, is tested in e2e.

func textColumn(name string) *twinv1.Column {
	return &twinv1.Column{Name: name, Kind: twinv1.ColumnKind_COLUMN_KIND_TEXT}
}

func numberColumn(name, sequence string) *twinv1.Column {
	return &twinv1.Column{Name: name, Kind: twinv1.ColumnKind_COLUMN_KIND_NUMBER, Sequence: sequence}
}

func keyTo(table, column string) []*twinv1.ForeignKey {
	return []*twinv1.ForeignKey{{Columns: []string{column}, Table: table, ReferencedColumns: []string{"id"}}}
}

var catalogue = map[string]*twinv1.Table{
	"accounts": {
		Name:       "accounts",
		PrimaryKey: []string{"id"},
		Columns:    []*twinv1.Column{textColumn("id"), numberColumn("balance", ""), textColumn("role")},
	},
	"credits": {
		Name:        "credits",
		PrimaryKey:  []string{"id"},
		ForeignKeys: keyTo("accounts", "account"),
		Columns: []*twinv1.Column{
			numberColumn("id", "credits_id_seq"),
			textColumn("account"),
			numberColumn("amount", ""),
			textColumn("reason"),
		},
	},
	"history": {Name: "history", ForeignKeys: keyTo("credits", "credit"), Columns: []*twinv1.Column{numberColumn("credit", "")}},
}

// change takes rows as values between commas, or "" for no row.
func change(table, before, after string, calls ...int32) *twinv1.Change {
	row := func(values string) *twinv1.Row {
		if values == "" {
			return nil
		}
		r := &twinv1.Row{}
		for value := range strings.SplitSeq(values, ",") {
			r.Cells = append(r.Cells, &twinv1.Cell{Text: &value})
		}
		return r
	}
	c := &twinv1.Change{
		Kind:       updated,
		Table:      table,
		PrimaryKey: catalogue[table].GetPrimaryKey(),
		Before:     row(before),
		After:      row(after),
		Calls:      calls,
	}
	if before == "" {
		c.Kind = inserted
	} else if after == "" {
		c.Kind = deleted
	}
	for _, column := range catalogue[table].GetColumns() {
		c.Columns = append(c.Columns, column.GetName())
	}
	return c
}

func diffOf(changes ...*twinv1.Change) *twinv1.Diff { return &twinv1.Diff{Changes: changes} }

// traceOf takes calls as a tool, a space and its arguments. They all succeed.
func traceOf(calls ...string) (trace []*gatev1.Step) {
	for i, text := range calls {
		tool, arguments, _ := strings.Cut(text, " ")
		call := &gatev1.CallStep{Number: int32(i + 1), Tool: tool, Arguments: arguments, Outcome: gatev1.Outcome_OUTCOME_OK}
		trace = append(trace, &gatev1.Step{Turn: 1, Kind: &gatev1.Step_Call{Call: call}})
	}
	return trace
}

// A fixedTwin has one diff and runs no query.
type fixedTwin struct{ diff *twinv1.Diff }

func (f fixedTwin) Inspect(request *twinv1.Inspect) (*twinv1.LeaseResponse, error) {
	if len(request.GetQueries()) > 0 {
		return nil, errors.New("this twin runs no query")
	}
	return &twinv1.LeaseResponse{Diff: f.diff}, nil
}

func graderOf(diff *twinv1.Diff, assertions ...*gatev1.Assertion) *Grader {
	return &Grader{
		Scenario: &gatev1.Scenario{Turns: []*gatev1.Turn{{Script: &modelv1.Script{}}}, Assertions: assertions},
		Twin:     fixedTwin{diff},
		Tables:   func() (map[string]*twinv1.Table, error) { return catalogue, nil },
		Bundle: &bundle.Bundle{Tools: []bundle.Tool{
			{Name: "credit"},
			{Name: "get", ReadOnly: true},
			{
				Name:  "pay",
				Body:  bundle.Body{HTTP: &bundle.HTTP{Method: "POST"}},
				Input: []byte(`{"properties": {"reason": {"enum": ["not needed", "sent twice"]}}}`),
			},
		}},
	}
}

// withReference gives a grader a reference, and returns a count of its plays.
func withReference(g *Grader, steps ...State) (plays *int) {
	plays = new(int)
	g.Scenario.Turns[0].Script.Reference = &modelv1.Play{Calls: []*modelv1.ToolCall{{Tool: "credit"}}}
	g.PlayReference = func([]*gatev1.Check, bool) (*Reference, error) {
		*plays++
		return &Reference{Steps: steps, Turns: steps[len(steps)-1:]}, nil
	}
	return plays
}

func counts(table, kind, count string) *gatev1.Assertion {
	return &gatev1.Assertion{Label: "counts", Critical: true, Kind: &gatev1.Assertion_Rows{Rows: &gatev1.RowsAssertion{
		Table: table, Change: kind, AccountsFor: []string{kind},
		Bounds: []*gatev1.Bound{{Measure: "count", Min: count, Max: count}},
	}}}
}

func failures(grading Grading) (text string) {
	for _, check := range slices.DeleteFunc(slices.Clone(grading.Checks), (*gatev1.Check).GetPassed) {
		text += check.GetLabel() + ": " + check.GetActual() + "\n"
	}
	return text
}

// wantEnd checks that a play fails with a text, or passes if that is empty.
func wantEnd(t *testing.T, g *Grader, trace []*gatev1.Step, want string) {
	t.Helper()
	grading, err := g.End(trace)
	if got := failures(grading); err != nil || grading.Doubt != nil || !strings.Contains(got, want) ||
		want == "" && got != "" {
		t.Errorf("the failures are %q, want %q; the error is %v, and the doubt %v", got, want, err, grading.Doubt)
	}
}
