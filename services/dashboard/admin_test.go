package dashboard

import (
	"errors"
	"testing"
)

func TestARefusedExpiryIsExplainedBesideItsField(t *testing.T) {
	for _, refusal := range []string{
		"a token's expiry must be in the future", "this token expires at noon, so one that it creates must expire by then",
	} {
		if field := tokenField(errors.New(refusal)); field != "days" {
			t.Errorf("%q is shown beside %s", refusal, field)
		}
	}
}
