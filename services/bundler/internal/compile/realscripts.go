package compile

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
)

const highestStatus = 599

// fetchAnswers returns nil unless the test runs its tool's real script.
func (c *compiler) fetchAnswers(t *tool, test project.ToolTest) *gatev1.FetchAnswers {
	if test.Fetch == nil {
		return nil
	}
	switch at := test.Node.Get("fetch").Pos; {
	case !t.Script.Given():
		c.Add(at, "fetch answers the requests of a script, and %s has none", t.Name.Value)
	case len(test.Fetch) > 0 && len(t.AllowHosts) == 0:
		c.Add(at, "%s has no allow_hosts, so it makes no requests; write fetch: [] to run its script", t.Name.Value)
	case len(test.Responses) > 0:
		c.Add(at, "a test cannot have both fetch, which runs the script, and responses, which replace it")
	}
	return &gatev1.FetchAnswers{Answers: c.answers(test.Fetch)}
}

func (c *compiler) answers(sources []project.FetchAnswer) (answers []*gatev1.FetchAnswer) {
	for _, source := range sources {
		answer := &gatev1.FetchAnswer{
			Method:  strings.ToUpper(source.Method.Value),
			Url:     source.URL.Value,
			Headers: map[string]string{},
		}
		status := *cmp.Or(source.Status, new(int64(http.StatusOK)))
		if answer.Status = int32(status); status < http.StatusOK || status > highestStatus {
			c.Add(source.Node.Get("status").Pos, "status must be from %d to %d, not %d", http.StatusOK, highestStatus, status)
		}
		if source.Body != nil {
			body := source.Body.JSON(nil)
			answer.Body = exact.Text(body)
			if _, isText := body.(string); !isText {
				answer.Headers["content-type"] = "application/json"
			}
		}
		for _, header := range source.Headers {
			answer.Headers[strings.ToLower(header.Key.Value)] = header.Value.Value
		}
		answers = append(answers, answer)
	}
	return answers
}

// provesScript reports whether a test can pass only if the real script runs to its end, requests and all.
func provesScript(t *tool, test *gatev1.Scenario) bool {
	answersRequests := len(test.GetFetch().GetAnswers()) > 0 || len(t.AllowHosts) == 0
	return test.GetFetch() != nil && answersRequests &&
		slices.ContainsFunc(test.GetAssertions(), func(a *gatev1.Assertion) bool {
			_, succeeds := a.GetKind().(*gatev1.Assertion_ResultJson)
			return succeeds
		})
}

// addRealScripts plays the tests of the real scripts that an agent's scenarios meet only as stand-ins,
// and notes the scripts that have no such test.
func (b *targetBuilder) addRealScripts() {
	var tests []*gatev1.Scenario
	for _, name := range slices.Sorted(maps.Keys(b.used)) {
		t := b.used[name]
		if !t.Script.Given() || t.Twin == nil || t.Twin.App.Given() {
			continue
		}
		if !slices.ContainsFunc(b.toolTests(t), func(test *gatev1.Scenario) bool { return provesScript(t, test) }) {
			b.Plan.UntestedScripts = append(b.Plan.UntestedScripts, name)
		}
		// A server's own tools have all their tests in the suite already, and so has a lone tool.
		if len(b.Bundle.Agents) > 0 && !slices.Contains(b.Bundle.Server.Tools, name) {
			tests = append(
				tests,
				slices.DeleteFunc(slices.Clone(b.toolTests(t)), func(test *gatev1.Scenario) bool { return test.GetFetch() == nil })...)
		}
	}
	b.addToolLane(tests)
}

// refuseUntestedScripts stops a gate that is meant to ship before it costs anything.
func (c *compiler) refuseUntestedScripts(plan *gatev1.Report) {
	if !c.request.GetToShip() || plan.GetPartial() {
		return
	}
	for _, name := range plan.GetUntestedScripts() {
		t, example := c.tools[name], "fetch: []"
		if len(t.AllowHosts) > 0 {
			example = "fetch: [{method: POST, url: /PATH, body: {...}}]"
		}
		c.Add(
			t.Name.Pos,
			"only the stand-in of %s is tested, so its script cannot go live; give it a test that succeeds and has %s",
			name,
			example,
		)
	}
}
