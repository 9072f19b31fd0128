package standalone

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/mask"
)

func TestArgumentsThatCannotBeParsedShowNoSensitiveValue(t *testing.T) {
	b := &bundle.Bundle{Tools: []bundle.Tool{{Sensitive: []string{"card"}}}}
	for _, arguments := range []string{
		`{"card":{"number":"4111"}}`, `{"card":{"number":"4111"},"amount":1e999}`, `{"c\u0061rd":"4111","amount":1e999}`, `{"card":{"number":"4111"`,
	} {
		e := &entry{Event: "call", Outcome: "invalid", mask: mask.For(b, nil, nil), arguments: arguments}
		if line := exact.String(e.spelt()); strings.Contains(line, "4111") {
			t.Errorf("%s is logged as %s", arguments, line)
		}
	}
}
