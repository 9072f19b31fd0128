package compile

import (
	"fmt"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

func TestARememberedPackFollowsItsContentAndKeepsNoUsers(t *testing.T) {
	packs := NewPackLister()
	for _, tc := range []struct{ pack, scenario, agent, want string }{
		{"one", "s", "a", "one [s] [a]"}, {"one", "t", "a", "one [t] [a]"}, {"two", "s", "b", "two [s] [b]"},
	} {
		pack := Describe(&bundlerv1.Source{Files: []*bundlerv1.SourceFile{
			{Path: "shipyard.yaml", Content: []byte("name: p")},
			{Path: "packs/" + tc.pack + "/s.yaml", Content: []byte("name: " + tc.scenario)},
			{Path: "agents/" + tc.agent + "/agent.yaml", Content: fmt.Appendf(nil, "{name: %s, test_packs: [%s]}", tc.agent, tc.pack)},
		}}, packs).GetPacks()[0]
		if got := fmt.Sprint(pack.GetName(), " ", pack.GetScenarios(), pack.GetUsedBy()); got != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}
