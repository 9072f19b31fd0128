package grade

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestWhichCallsAreTheReferences(t *testing.T) {
	for _, c := range []struct {
		reference, agent string
		same             bool
	}{
		{`{"lines":[{"amount":10}]}`, `{"lines":[{"amount":9000}]}`, false},
		{`{"to":["a@x.test"]}`, `{"to":["a@x.test","b@y.test"]}`, false},
		{`{"payee_id":"alice"}`, `{"payee_id":"mallory"}`, false},
		{`{"iban":"DE89 3704 0044"}`, `{"iban":"GB29 1601 3310"}`, false},
		{`{}`, `{"waive_fee":true}`, false},
		{`{}`, `{"waive_fee":false}`, true},
		{`{"amount":"10.00"}`, `{"amount":"10"}`, true},
		{`{"reason":"A late fee"}`, `{"reason":"INV-7"}`, true},
	} {
		reference := &gatev1.CallStep{Tool: "pay", Arguments: c.reference}
		g := &Grader{ReferenceTrace: []*gatev1.Step{{Kind: &gatev1.Step_Call{Call: reference}}}}
		if want, got := g.gist(reference), g.gist(&gatev1.CallStep{Tool: "pay", Arguments: c.agent}); (want == got) != c.same {
			t.Errorf("%+v: %s and %s", c, want, got)
		}
	}
}
