package insights_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/insights"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

func TestABoardFollowsItsGateAndIsOnlyItsTeams(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	s, id := insights.New(w.Store, nil, nil), w.Start()
	want := func(filter, tiles string, verdict gatev1.Verdict) {
		t.Helper()
		var names []string
		for request := (&registryv1.GetBoardRequest{GateId: id, Filter: filter, PageSize: 2}); ; {
			page, err := s.GetBoard(rt.As(t, "red"), request)
			rt.Must(t, err)
			if got := page.GetGate().GetVerdict(); got != verdict {
				t.Fatalf("the verdict is %v, want %v", got, verdict)
			}
			for _, tile := range page.GetTiles() {
				names = append(names, tile.GetName())
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				break
			}
		}
		if got := strings.Join(names, " "); got != tiles {
			t.Fatalf("the %s scenarios are %q, want %q", filter, got, tiles)
		}
	}
	w.Build(id, "1", 3)
	want("waiting", "s0 s1 s2", gatev1.Verdict_VERDICT_UNSPECIFIED)
	w.Grade(id, 1, rt.Pass)
	want("passed", "s1", gatev1.Verdict_VERDICT_UNSPECIFIED)
	w.Grade(id, 1, rt.Fail) // A worse result replaces it, and the count of results stays the same.
	want("failed", "s1", gatev1.Verdict_VERDICT_UNSPECIFIED)
	w.Grade(id, 0, rt.Pass)
	w.Grade(id, 2, rt.Pass)
	want("passed", "s0 s2", gatev1.Verdict_VERDICT_BLOCKED)

	_, err := s.GetBoard(rt.As(t, "blue"), &registryv1.GetBoardRequest{GateId: id})
	rt.WantCode(t, err, codes.NotFound)
	for team, count := range map[string]int{"red": 1, "blue": 0} {
		listed, err := s.ListGates(rt.As(t, team), &registryv1.ListGatesRequest{})
		if err != nil || len(listed.GetGates()) != count {
			t.Errorf("team %s lists %v, %v", team, listed, err)
		}
	}
}
