package standalone

import (
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

func TestArgumentsThatCannotBeParsedShowNoSensitiveValue(t *testing.T) {
	b := &bundle.Bundle{Tools: []bundle.Tool{{Sensitive: []string{"card"}}}}
	for _, arguments := range []string{
		`{"card":{"number":"4111"}}`, `{"card":{"number":"4111"},"amount":1e999}`, `{"c\u0061rd":"4111","amount":1e999}`,
		`{"card":{"number":"4111"`,
	} {
		e := &entry{Event: "call", Outcome: "invalid", mask: mask.For(b, nil, nil), arguments: arguments}
		if line := exact.String(e.spelt()); strings.Contains(line, "4111") {
			t.Errorf("%s is logged as %s", arguments, line)
		}
	}
}

func TestACallPastTheLimitIsLogged(t *testing.T) {
	s := &Server{
		calls: semaphore.NewWeighted(0), audit: &audit{queue: make(chan *entry, 1)},
		mask:   mask.For(&bundle.Bundle{Tools: []bundle.Tool{{Sensitive: []string{"card"}}}}, nil, nil),
		offers: []*offer{{Offer: bundle.Offer{Name: "pay"}, withheld: func() error { return nil }}},
	}
	if _, err := s.Call(t.Context(), &mcpserve.Call{Tool: "pay", Arguments: []byte(`{"card":"4111"}`)}); err == nil ||
		len(s.audit.queue) != 1 {
		t.Fatalf("it gave %v, and %d lines", err, len(s.audit.queue))
	}
	if line := exact.String((<-s.audit.queue).spelt()); !strings.Contains(line, `"outcome":"blocked"`) ||
		!strings.Contains(line, "calls at once") || strings.Contains(line, "4111") {
		t.Error(line)
	}
}
