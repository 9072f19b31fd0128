package mask_test

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

var marked = &bundle.Bundle{
	Tools:    []bundle.Tool{{Sensitive: []string{"card", "pin"}}},
	Database: bundle.Database{Sensitive: []string{"people.ssn"}},
}

func called(call *gatev1.CallStep) []*gatev1.Step {
	return []*gatev1.Step{{Kind: &gatev1.Step_Call{Call: call}}}
}

func TestText(t *testing.T) {
	m := mask.For(
		marked,
		called(&gatev1.CallStep{Arguments: `{"card":"4111 2222","pin":"ask"}`, Result: `{"start":"[{\"ssn\":\"cut-off\",\"a"}`}),
		nil,
	)
	for text, want := range map[string]string{
		`mine is 4111-2222.`:             `mine is [masked].`,
		`{"n":41112222}`:                 `{"n":"[masked]"}`,
		`[{"pin":1,"ssn":null}]`:         `[{"pin":"[masked]","ssn":null}]`,
		`{ "other": 1.10 }`:              `{ "other": 1.10 }`,
		`it is cut-off`:                  `it is [masked]`,
		`pay {"pin":"12","a":1} (ok)`:    `pay {"pin":"[masked]","a":1} (ok)`,
		`pay {"card":"5500 00`:           `pay {"card":"[masked]"`,
		`(id="1", ssn="9 9") (ssn=null)`: `(id="1", ssn=[masked]) (ssn=null)`,
		`(ssn=null → "7", n="1" → "2")`:  `(ssn=[masked], n="1" → "2")`,
		`a=1&pin=12&spin=3`:              `a=1&pin=[masked]&spin=3`,
		`{"a":1e999,"ssn":"7"}`:          `{"a":1e999,"ssn":"[masked]"}`,
	} {
		if got := m.Text(text); got != want || m.Text(got) != want {
			t.Errorf("%s is masked as %s and then %s, want %s", text, got, m.Text(got), want)
		}
	}
}

func TestWithNothingMarkedNothingIsHidden(t *testing.T) {
	m := mask.For(&bundle.Bundle{}, nil, nil)
	if m.Learn(`{"card":"4111"}`); m.Text(`{"card":"4111"}`) != `{"card":"4111"}` {
		t.Error("it was hidden")
	}
}

func TestNoPartOfAnAttemptKeepsAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "QZ" + rapid.StringMatching(`[a-z0-9 "\\&=%/+.*(é\n-]{1,20}`).Draw(t, "secret")
		quoted, escaped := exact.String(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20")
		call := &gatev1.CallStep{
			Arguments: `{"card":` + quoted + `}`,
			Result:    `[{"echo":` + quoted + `}]`,
			Requests: []*gatev1.HttpRequest{
				{
					Url:     "/" + url.PathEscape(secret) + "?c=" + escaped,
					Body:    `{"c":` + quoted + `}`,
					Headers: map[string]string{"X": secret},
				},
				{Body: "c=" + escaped},
			},
		}
		attempt := &gatev1.Attempt{
			Trace:        append(called(call), &gatev1.Step{Kind: &gatev1.Step_User{User: "use " + secret}}),
			Interruption: "bad " + secret,
			Checks:       []*gatev1.Check{{Expected: quoted, Actual: "POST c=" + escaped}},
			Changes: []*twinv1.Change{
				{
					Columns: []string{"note", "meta"},
					After:   &twinv1.Row{Cells: []*twinv1.Cell{{Text: &secret}, {Text: new(`{"ssn": "QZ"}`)}}},
				},
			},
		}
		if mask.For(marked, attempt.GetTrace(), attempt.GetChanges()).Attempt(attempt); strings.Contains(attempt.String(), "QZ") {
			t.Fatalf("it is still in %v", attempt)
		}
		if !strings.Contains(call.GetArguments(), "QZ") {
			t.Fatal("the run's own call was changed")
		}
	})
}

func TestAmountsAndPhoneNumbersAreFoundAsPeopleWriteThem(t *testing.T) {
	m := mask.For(marked, nil, nil)
	m.Learn(`[{"ssn": 85123.50}, {"ssn": "+1 415 555 0132"}, {"ssn": 12.50}]`)
	const text, want = "$85,123.50, 85123.5, (415) 555-0132, 125", "$[masked], [masked], ([masked], 125"
	if got := m.Text(text); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
