package registry

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostSweeps is how often work is queued again without progress before the gate is given up on.
const mostSweeps = 2

// Resume takes unfinished work up at once. It is for a registry that has just started together with
// every other service and an empty stream. If the twins are gone too, running gates are decided as
// they stand, since playing an attempt again could erase what it had done.
func (r *Registry) Resume(ctx context.Context, twinsLost bool) error {
	if twinsLost {
		ids, err := r.store.ListRunningGates(ctx)
		for _, id := range ids {
			err = errors.Join(err, r.decide(ctx, id))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(r.store.ReleaseHolds(ctx), r.store.DropEvents(ctx), r.sweepGates(ctx, 0), r.sweepRuns(ctx, 0))
}

// sweepGates finds gates whose work is neither done nor on the stream.
func (r *Registry) sweepGates(ctx context.Context, stallAfter time.Duration) error {
	if idle, err := r.Bus.Idle(ctx); !idle || err != nil {
		return err
	}
	gates, err := r.store.ClaimStalledGates(ctx, stallAfter.Seconds())
	for _, gate := range gates {
		err = errors.Join(err, r.revive(ctx, &gate))
	}
	return errors.Join(err, r.commit(ctx, func(c *change) error {
		ids, err := c.ListUnsettledGates(ctx, stallAfter.Seconds())
		for _, id := range ids {
			c.emit(&gatev1.GateDecided{GateId: id})
		}
		return err
	}))
}

func (r *Registry) revive(ctx context.Context, gate *store.Gate) error {
	var events []proto.Message
	switch hopeless := gate.Sweeps > mostSweeps; {
	case gate.State == building && hopeless:
		return r.onBundleBuilt(ctx, &gatev1.BundleBuilt{GateId: gate.ID, Failure: "no bundler answered"}, bus.Delivery{})
	case gate.State == building:
		request := &gatev1.GateRequest{}
		if err := proto.Unmarshal(gate.Request, request); err != nil {
			return err
		}
		events = append(events, &gatev1.DeployRequested{GateId: gate.ID, Request: request})
	default:
		plan, results, err := standing(ctx, r.store.Queries, gate)
		if err != nil {
			return err
		}
		if events = queue(gate, plan, results, func(int32) bool { return true }); hopeless || len(events) == 0 {
			return r.decide(ctx, gate.ID)
		}
	}
	return r.commit(ctx, func(c *change) error {
		c.emit(events...)
		return nil
	})
}

// sweepRuns expires approvals, has cut-off calls looked into, and drops secrets that are no longer needed.
func (r *Registry) sweepRuns(ctx context.Context, stallAfter time.Duration) error {
	return errors.Join(r.store.FailAbandonedRuns(ctx), r.store.DropIdleSecrets(ctx), r.store.ForgetOldRequests(ctx), r.commit(ctx, func(c *change) error {
		stalled, err := c.ClaimStalledCalls(ctx, stallAfter.Seconds())
		for _, id := range stalled {
			c.emit(&gatev1.CallDue{CallId: id})
		}
		return err
	}), r.commit(ctx, func(c *change) error {
		overdue, err := c.LockOverdueCalls(ctx)
		for _, call := range overdue {
			err = errors.Join(err, c.saveCall(ctx, &call, registryv1.CallState_CALL_STATE_EXPIRED, system, "approval.expired"))
		}
		return err
	}))
}
