package toolcall

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/script"
)

// An Answerer is a rehearsal that may run a script's real body, and answer its requests itself.
type Answerer interface {
	Rehearsal
	// Answers returns nil if the stand-in is to run.
	Answers() *gatev1.FetchAnswers
}

func (c *call) answers() *gatev1.FetchAnswers {
	if answerer, ok := c.Env.(Answerer); ok && c.tool.Script != "" {
		return answerer.Answers()
	}
	return nil
}

// answer gives the test's next answer. A script cannot catch its errors, which break the call.
func (s *scriptCall) answer(request outbound.Request) (script.Response, error) {
	if err := s.couldSend(request); err != nil {
		return script.Response{}, err
	}
	if len(s.unused) == 0 {
		return script.Response{}, fmt.Errorf("the test's fetch has no answer for %s %.300s", request.Method, request.URL)
	}
	next := s.unused[0]
	if cmp.Or(next.GetMethod(), request.Method) != request.Method || !outbound.URLMatches(request.URL, next.GetUrl()) {
		return script.Response{}, fmt.Errorf(
			"the test's fetch has no answer for %s %.300s; its next is for %s",
			request.Method,
			request.URL,
			spellAnswer(next),
		)
	}
	s.unused = s.unused[1:]
	return script.Response{Status: int(next.GetStatus()), Headers: next.GetHeaders(), Body: next.GetBody()}, nil
}

func spellAnswer(answer *gatev1.FetchAnswer) string {
	return strings.TrimSpace(answer.GetMethod() + " " + answer.GetUrl())
}

// couldSend refuses what a live call would, except for a host that only a ${VAR} could settle.
func (s *scriptCall) couldSend(request outbound.Request) error {
	for name := range request.Headers {
		if err := outbound.CheckHeader(name); err != nil {
			return err
		}
	}
	hosts, err := s.expandAll(s.hosts)
	origin, _, _ := strings.Cut(strings.Replace(request.URL, "://", "", 1), "/")
	if err != nil || slices.ContainsFunc(append(hosts, origin), func(text string) bool { return strings.Contains(text, "${") }) {
		return err
	}
	if address, err := url.Parse(request.URL); err != nil || !outbound.Allows(hosts, address) {
		return fmt.Errorf("%w: %.300q is not in allow_hosts", outbound.ErrNotAllowed, request.URL)
	}
	return nil
}
