package compile

import (
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// whatWouldRun says of each tool what answers for it in a gate, if a call reaches it.
func (c *compiler) whatWouldRun(tools map[string]*tool) (code []*gatev1.ToolCode) {
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		t := tools[name]
		entry := &gatev1.ToolCode{Name: name, App: c.appOf(t), Ran: gatev1.Ran_RAN_REAL}
		if t.Twin != nil && entry.GetApp() == "" {
			entry.Ran = gatev1.Ran_RAN_STAND_IN
			if slices.ContainsFunc(c.toolTests(t), func(test *gatev1.Scenario) bool { return test.GetFetch() != nil }) {
				entry.Ran = gatev1.Ran_RAN_REAL_IN_TESTS
			}
		}
		code = append(code, entry)
	}
	return code
}
