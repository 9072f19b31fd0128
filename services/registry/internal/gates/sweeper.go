package gates

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostSweeps is how often work is queued again without progress before the gate is given up on.
const mostSweeps = 4

// Sweep finds gates whose work is neither done nor on the stream.
func (s *Service) Sweep(ctx context.Context, stallAfter time.Duration) error {
	quiet, err := s.Store.ListQuietGates(ctx, stallAfter.Seconds())
	for _, id := range quiet {
		err = errors.Join(err, s.revive(ctx, id, stallAfter))
	}
	return errors.Join(err, s.Store.Commit(ctx, func(c *store.Change) error {
		ids, err := c.ListUnsettledGates(ctx, stallAfter.Seconds())
		for _, id := range ids {
			if idle, _ := s.Bus.Idle(ctx, id); idle { // If the stream cannot say, the next sweep asks again.
				c.Emit(&gatev1.GateDecided{GateId: id})
			}
		}
		return err
	}))
}

func (s *Service) revive(ctx context.Context, id string, stallAfter time.Duration) error {
	if idle, err := s.Bus.Idle(ctx, id); !idle || err != nil {
		return err
	}
	gate, err := s.Store.ClaimQuietGate(ctx, id, stallAfter.Seconds())
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	switch hopeless := gate.Sweeps > mostSweeps; {
	case err != nil:
		return err
	case gate.Twins == Restored:
		return s.advance(ctx, id, gate.State, func(c *store.Change, gate *store.Gate) error {
			return cutShort(ctx, c, gate, "the server was restored from a backup that was taken while it was under way")
		})
	case gate.State == Building && hopeless:
		return s.OnBundleBuilt(ctx, &gatev1.BundleBuilt{GateId: id, Failure: "no bundler answered"}, bus.Delivery{})
	case gate.State == Running && (hopeless || wasCancelled(&gate) || gate.Passed+gate.Failed+gate.NotGraded == gate.Total):
		return s.decide(ctx, id)
	}
	slog.InfoContext(ctx, "queueing a gate's work again", "gate", id)
	return s.Store.Commit(ctx, func(c *store.Change) error {
		if c.Trace = gate.Trace; gate.State == Running {
			return s.requeue(ctx, c, &gate)
		}
		request := &gatev1.GateRequest{}
		c.Emit(&gatev1.DeployRequested{GateId: id, Request: request})
		return proto.Unmarshal(gate.Request, request)
	})
}

// Restored stands for the twins of a gate that was under way at a backup. No pool has them.
const Restored = "restored"
