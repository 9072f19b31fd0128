package registry

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostSweeps is how often work is queued again without progress before the gate is given up on.
const mostSweeps = 4

// Resume takes unfinished work up at once. It is for a registry that has just started together with
// every other service and an empty stream.
func (r *Registry) Resume(ctx context.Context) error {
	r.shareFailures(ctx)
	return errors.Join(
		r.store.DropReplicas(ctx),
		r.store.ReleaseHolds(ctx),
		r.store.DropEvents(ctx),
		r.sweepGates(ctx, 0),
		r.sweepRuns(ctx, 0),
	)
}

// sweepGates finds gates whose work is neither done nor on the stream.
func (r *Registry) sweepGates(ctx context.Context, stallAfter time.Duration) error {
	quiet, err := r.store.ListQuietGates(ctx, stallAfter.Seconds())
	for _, id := range quiet {
		err = errors.Join(err, r.revive(ctx, id, stallAfter))
	}
	return errors.Join(err, r.commit(ctx, func(c *change) error {
		ids, err := c.ListUnsettledGates(ctx, stallAfter.Seconds())
		for _, id := range ids {
			if idle, _ := r.Bus.Idle(ctx, id); idle { // If the stream cannot say, the next sweep asks again.
				c.emit(&gatev1.GateDecided{GateId: id})
			}
		}
		return err
	}))
}

func (r *Registry) revive(ctx context.Context, id string, stallAfter time.Duration) error {
	if idle, err := r.Bus.Idle(ctx, id); !idle || err != nil {
		return err
	}
	gate, err := r.store.ClaimQuietGate(ctx, id, stallAfter.Seconds())
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	switch hopeless := gate.Sweeps > mostSweeps; {
	case err != nil:
		return err
	case gate.Twins == restored:
		return r.advance(ctx, id, gate.State, func(c *change, gate *store.Gate) error {
			return c.cutShort(ctx, gate, "the server was restored from a backup that was taken while it was under way")
		})
	case gate.State == building && hopeless:
		return r.onBundleBuilt(ctx, &gatev1.BundleBuilt{GateId: id, Failure: "no bundler answered"}, bus.Delivery{})
	case gate.State == running && (hopeless || gate.Passed+gate.Failed+gate.NotGraded == gate.Total):
		return r.decide(ctx, id)
	}
	slog.InfoContext(ctx, "queueing a gate's work again", "gate", id)
	return r.commit(ctx, func(c *change) error {
		if c.trace = gate.Trace; gate.State == running {
			return r.requeue(ctx, c, &gate)
		}
		request := &gatev1.GateRequest{}
		c.emit(&gatev1.DeployRequested{GateId: id, Request: request})
		return proto.Unmarshal(gate.Request, request)
	})
}

// sweepRuns expires approvals, has cut-off calls looked into, and drops secrets that are no longer needed.
func (r *Registry) sweepRuns(ctx context.Context, stallAfter time.Duration) error {
	return errors.Join(
		r.store.FailAbandonedRuns(ctx),
		r.store.DropIdleSecrets(ctx),
		r.store.ForgetOldRequests(ctx),
		r.commit(ctx, func(c *change) error {
			stalled, err := c.ClaimStalledCalls(ctx, stallAfter.Seconds())
			for _, id := range stalled {
				c.emit(&gatev1.CallDue{CallId: id})
			}
			return err
		}),
		r.commit(ctx, func(c *change) error {
			overdue, err := c.LockOverdueCalls(ctx)
			for _, call := range overdue {
				err = errors.Join(err, c.saveCall(ctx, &call, registryv1.CallState_CALL_STATE_EXPIRED, system, "approval.expired"))
			}
			return err
		}),
	)
}
