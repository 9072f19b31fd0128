package gates

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// begin sets a gate running with the results that it takes over. It ends one that needs no more, or
// that the spend cap cannot cover.
func (s *Service) begin(
	ctx context.Context,
	c *store.Change,
	gate *store.Gate,
	request *gatev1.GateRequest,
	plan *gatev1.Report,
	kept map[int32]*gatev1.Attempt,
) (err error) {
	stopped := false
	for number, place := range verdict.Attempts(plan) {
		stopped = stopped || plan.GetFailFast() && kept[number].GetCritical() && !plan.GetLanes()[place.Lane].GetFallback()
	}
	plan.ResumedAttempts = int32(len(kept))
	left := gate.Total - plan.GetResumedAttempts()
	if estimate := plan.GetEstimate(); estimate != nil {
		share := float64(left) / float64(gate.Total)
		estimate.CostNanoUsd = int64(share * float64(estimate.GetCostNanoUsd()))
		estimate.NeededNanoUsd = int64(share * float64(estimate.GetNeededNanoUsd()))
	}
	gate.Report, err = proto.Marshal(plan)
	if err := errors.Join(err, takeOver(ctx, c, gate, kept)); err != nil {
		return err
	}
	switch overCap := reportjson.OverCap("the gate", plan.GetEstimate()); {
	case request.GetEstimateOnly():
		return cutShort(ctx, c, gate, "only its cost was asked for")
	case left == 0 || stopped:
		return s.conclude(ctx, c, gate)
	case overCap != "":
		return cutShort(ctx, c, gate, overCap)
	case plan.GetFailFast():
		return c.LimitConcurrency(ctx, gate.ID, failFastWindow)
	}
	return nil
}
