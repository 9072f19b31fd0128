package gates

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// underWayLimit is how long a cancelled gate waits for the attempts that were under way. A worker takes less.
const underWayLimit = 5 * time.Second

// CancelGate decides a gate on the results that it has, and never as PASSED. The attempts that are
// under way are cut off and waited for, so that their harm and their cost count.
func (s *Service) CancelGate(
	ctx context.Context,
	request *registryv1.CancelGateRequest,
) (*registryv1.CancelGateResponse, error) {
	id, token, cancelled := request.GetGateId(), access.From(ctx), false
	gate, err := s.Store.GetProgress(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(token, gate.Project, gate.Team) {
		return nil, NoGate(id)
	}
	for _, from := range []string{Building, Running} {
		if err != nil {
			return nil, err
		}
		err = s.advance(ctx, id, from, func(c *store.Change, gate *store.Gate) error {
			cancelled = true
			c.Audit(token.GetName(), "gate.cancelled", gate.Project, gate.Team, id, nil)
			err := editReport(gate, func(plan *gatev1.Report) { plan.CancelledBy = token.GetName() })
			if from == Building {
				return errors.Join(err, cutShort(ctx, c, gate, "it was cancelled by "+token.GetName()))
			}
			// With all its attempts counted as queued, no more will be.
			return errors.Join(err, c.SetQueue(ctx, id, gate.Total, gate.Total), c.DropEventsOfGate(ctx, id))
		})
	}
	if err == nil && !cancelled {
		err = status.Error(codes.FailedPrecondition, "the gate already has its verdict")
	}
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	checked, err := s.Bus.Withdraw(ctx, &gatev1.AttemptQueued{GateId: id}, underWayLimit)
	if err != nil {
		slog.WarnContext(ctx, "the queued attempts of a cancelled gate will still be played", "gate", id, "error", err)
	}
	s.progressOf(id).flush()
	return &registryv1.CancelGateResponse{}, s.advance(ctx, id, Running, func(c *store.Change, gate *store.Gate) error {
		err := editReport(gate, func(plan *gatev1.Report) { plan.AttemptsUnchecked = !checked })
		return errors.Join(err, s.conclude(ctx, c, gate))
	})
}

func editReport(gate *store.Gate, edit func(*gatev1.Report)) (err error) {
	report := &gatev1.Report{}
	if err := proto.Unmarshal(gate.Report, report); err != nil {
		return err
	}
	edit(report)
	gate.Report, err = proto.Marshal(report)
	return err
}

// wasCancelled is true of a running gate only while CancelGate waits, or if its registry stopped meanwhile.
func wasCancelled(gate *store.Gate) bool {
	report := &gatev1.Report{}
	return proto.Unmarshal(gate.Report, report) == nil && report.GetCancelledBy() != ""
}

// cutShort makes a gate INCONCLUSIVE, unless it is BLOCKED already.
func cutShort(ctx context.Context, c *store.Change, gate *store.Gate, reason string) error {
	plan, err := decided(ctx, c.Queries, gate)
	if err != nil {
		return err
	}
	if plan.GetVerdict() != gatev1.Verdict_VERDICT_BLOCKED {
		plan.Verdict, plan.Reason = gatev1.Verdict_VERDICT_INCONCLUSIVE, reason
	}
	gate.State = Done
	gate.Report, err = proto.Marshal(plan)
	return errors.Join(err, c.DropEventsOfGate(ctx, gate.ID))
}
