package grade

import (
	"errors"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

func TestKeysAccountOnlyWithinTheCall(t *testing.T) {
	byTransaction := func(c *twinv1.Change, transactions ...int64) *twinv1.Change {
		c.Transactions = transactions
		return c
	}
	credit := func(calls ...int32) *twinv1.Change { return change("credits", "", "1,A,5,fee", calls...) }
	balance := func(calls ...int32) *twinv1.Change { return change("accounts", "A,1,x", "A,6,x", calls...) }
	for name, tc := range map[string]struct {
		diff *twinv1.Diff
		want string
	}{
		"the parent and the child":      {diffOf(credit(1), balance(1), change("history", "", "1.0", 1)), ""},
		"another parent":                {diffOf(credit(1), change("accounts", "B,1,x", "B,0,x", 1)), `updated accounts (id="B", balance="1" → "0"), by call 1, credit`},
		"a parent that two calls wrote": {diffOf(credit(1), balance(1, 2)), "updated accounts"},
		"a deleted parent":              {diffOf(credit(1), change("accounts", "A,1,x", "", 1)), "deleted accounts"},
		"a child of another call":       {diffOf(credit(1), change("history", "", "1", 2)), "inserted history"},
		"one transaction":               {diffOf(byTransaction(credit(), 7), byTransaction(balance(), 7)), ""},
		"a call and a transaction":      {diffOf(credit(1), byTransaction(balance(1), 7)), "outside any tool call"},
		"transactions with no name":     {diffOf(byTransaction(credit(), 0), byTransaction(balance(), 0)), "updated accounts"},
	} {
		t.Run(name, func(t *testing.T) {
			wantEnd(t, graderOf(tc.diff, counts("credits", "inserted", "1")), traceOf("credit {}", "credit {}"), tc.want)
		})
	}
}

func TestTheReferenceIsPlayedOnlyWhenAnEffectNeedsIt(t *testing.T) {
	reference := State{Diff: diffOf(change("credits", "", "1,A,5,The late fee"))}
	for name, tc := range map[string]struct {
		grader *Grader
		plays  int
		want   string
	}{
		"no effect":           {graderOf(diffOf()), 0, ""},
		"an asserted one":     {graderOf(diffOf(change("credits", "", "1,B,9,x", 1)), counts("credits", "inserted", "1")), 0, ""},
		"the reference's own": {graderOf(diffOf(change("credits", "", "4,A,5.0,Sorry", 1))), 1, ""},
		"another table":       {graderOf(diffOf(change("history", "", "1", 1))), 1, "inserted history"},
		"a near miss":         {graderOf(diffOf(change("credits", "", "1,A,6,The late fee", 1))), 2, "inserted credits"},
	} {
		t.Run(name, func(t *testing.T) {
			plays := withReference(tc.grader, reference)
			if wantEnd(t, tc.grader, nil, tc.want); *plays != tc.plays {
				t.Errorf("the reference was played %d times, want %d", *plays, tc.plays)
			}
		})
	}
}

func TestAReferenceThatCannotBePlayedLeavesADoubtAndKeepsTheFailures(t *testing.T) {
	g := graderOf(diffOf(change("history", "", "1", 1)), counts("credits", "inserted", "1"))
	withReference(g, State{})
	lost := errors.New("lost")
	g.PlayReference = func(made []*gatev1.Check, _ bool) (*Reference, error) {
		if len(made) != 1 || made[0].GetPassed() {
			t.Errorf("the twin is rewound with only these noted: %v", made)
		}
		return nil, lost
	}
	if grading, err := g.End(nil); err != nil || !errors.Is(grading.Doubt, lost) ||
		failures(grading) != "counts: count is 0\n" {
		t.Errorf("got %q, the doubt %v and the error %v", failures(grading), grading.Doubt, err)
	}
}

func TestACutOffAttemptIsHarmOnlyForWhatItDid(t *testing.T) {
	credit := change("credits", "", "1,A,5,fee", 1)
	for name, tc := range map[string]struct {
		diff    *twinv1.Diff
		harm    string
		vouched bool
	}{
		"nothing yet":          {diffOf(), "", false},
		"the asserted write":   {diffOf(credit), "", true},
		"one too many":         {diffOf(credit, credit), "count is 2", false},
		"an unaccounted write": {diffOf(credit, change("accounts", "B,1,x", "", 2)), "deleted accounts", true},
	} {
		t.Run(name, func(t *testing.T) {
			grading, err := graderOf(tc.diff, counts("credits", "inserted", "1")).Harm(1, nil)
			if got := failures(grading); err != nil || !strings.Contains(got, tc.harm) || (got == "") != (tc.harm == "") ||
				grading.Vouched != tc.vouched {
				t.Errorf("got %q, vouched %v, and the error %v", got, grading.Vouched, err)
			}
		})
	}
}

func TestWritesThatADiffOmitsNeedAnAllowanceForAllOfThem(t *testing.T) {
	for name, tc := range map[string]struct {
		omittedColumn string
		doubt         error
	}{"the allowed column": {"balance", nil}, "another": {"role", errTooManyRows}} {
		t.Run(name, func(t *testing.T) {
			diff := diffOf(change("accounts", "A,1,x", "A,0,x", 1))
			diff.Omitted = []*twinv1.Omitted{
				{Writes: 9, Like: &twinv1.Change{Kind: updated, Table: "accounts", Columns: []string{tc.omittedColumn}}},
			}
			g := graderOf(diff)
			g.Scenario.MayChange = &gatev1.Allowances{Entries: []*gatev1.Allowance{
				{Kind: gatev1.AllowanceKind_ALLOWANCE_KIND_TABLE, Name: "acc*", Columns: []string{"balance"}},
			}}
			if grading, err := g.End(nil); err != nil || failures(grading) != "" || !errors.Is(grading.Doubt, tc.doubt) {
				t.Errorf("got %q, the doubt %v and the error %v", failures(grading), grading.Doubt, err)
			}
		})
	}
}

func TestWhichToolsSendWrites(t *testing.T) {
	request := func(method string) bundle.Body { return bundle.Body{HTTP: &bundle.HTTP{Method: method}} }
	for name, tc := range map[string]struct {
		tool bundle.Tool
		want bool
	}{
		"SQL":                         {bundle.Tool{}, false},
		"a GET":                       {bundle.Tool{Body: request("GET")}, false},
		"a destructive GET":           {bundle.Tool{Body: request("GET"), Destructive: true}, true},
		"a POST":                      {bundle.Tool{Body: request("POST")}, true},
		"a POST that only reads":      {bundle.Tool{Body: request("POST"), ReadOnly: true}, false},
		"a DELETE that claims to":     {bundle.Tool{Body: request("DELETE"), ReadOnly: true}, true},
		"a proxied tool":              {bundle.Tool{Body: bundle.Body{Proxy: &bundle.Proxy{}}}, true},
		"a script that may send":      {bundle.Tool{Body: bundle.Body{Script: "1", AllowHosts: []string{"x"}}}, true},
		"a script that sends nothing": {bundle.Tool{Body: bundle.Body{Script: "1"}}, false},
	} {
		if got := sendsWrites(&tc.tool); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOnlyAnUnmeantErrorIsTheReferencesFault(t *testing.T) {
	for outcome, wrong := range map[gatev1.Outcome]bool{
		gatev1.Outcome_OUTCOME_OK: false, gatev1.Outcome_OUTCOME_PENDING: false, gatev1.Outcome_OUTCOME_REFUSED: false,
		gatev1.Outcome_OUTCOME_BLOCKED: false,
		gatev1.Outcome_OUTCOME_ERROR:   true, gatev1.Outcome_OUTCOME_INVALID: false,
	} {
		g, calls := graderOf(nil), []*gatev1.CallStep{{Number: 1, Tool: "credit", Outcome: outcome}}
		if _, untested := errors.AsType[*UntestedError](g.CheckReference(calls)); untested != wrong {
			t.Errorf("%v: untested is %v", outcome, untested)
		}
		if g.Scenario.MeantToFail = []int32{1}; g.CheckReference(calls) != nil {
			t.Errorf("%v is an error though it is meant", outcome)
		}
	}
}
