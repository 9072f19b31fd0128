package gates

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// compareWithLive notes how each scenario of a plan did for the live version.
func compareWithLive(ctx context.Context, q *store.Queries, gate *store.Gate, plan *gatev1.Report) error {
	request, before := &gatev1.GateRequest{}, &gatev1.Report{}
	if err := proto.Unmarshal(gate.Request, request); err != nil || request.GetCheck() {
		return err
	}
	agents, err := q.FindAgents(ctx, plan.GetName(), gate.Project)
	if err != nil || len(agents) != 1 || agents[0].LiveVersion == 0 {
		return err
	}
	current, err := q.GetVersion(ctx, gate.Project, plan.GetName(), agents[0].LiveVersion)
	if err := errors.Join(err, proto.Unmarshal(current.Report, before)); err != nil {
		return err
	}
	statuses := map[[2]string]gatev1.Status{}
	for _, lane := range before.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if !lane.GetFallback() {
				statuses[[2]string{lane.GetAgent(), scenario.GetName()}] = scenario.GetStatus()
			}
		}
	}
	plan.LiveVersion = current.Number
	for _, lane := range plan.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			scenario.LiveStatus = statuses[[2]string{lane.GetAgent(), scenario.GetName()}]
		}
	}
	return nil
}
