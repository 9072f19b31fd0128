package registry

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostSweeps is how often work is queued again without progress before the gate is given up on.
const mostSweeps = 2

// sweep finds gates whose work is neither done nor on the stream.
func (r *Registry) sweep(ctx context.Context) error {
	if idle, err := r.Bus.Idle(ctx); !idle || err != nil {
		return err
	}
	gates, err := r.store.ClaimStalledGates(ctx, r.StallAfter.Seconds())
	for _, gate := range gates {
		err = errors.Join(err, r.revive(ctx, &gate))
	}
	return err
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
		if events = queue(gate.ID, plan, results); hopeless || len(events) == 0 {
			return r.decide(ctx, gate.ID)
		}
	}
	return r.commit(ctx, func(*store.Queries) ([]proto.Message, error) { return events, nil })
}
