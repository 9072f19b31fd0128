package registry

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A change is one transaction, with the events and audit entries that commit with its rows.
type change struct {
	*store.Queries
	events  []proto.Message
	entries []*registryv1.AuditRecorded
	// trace is the traceparent that the events carry.
	trace string
}

func (c *change) emit(events ...proto.Message) { c.events = append(c.events, events...) }

func (r *Registry) commit(ctx context.Context, work func(*change) error) error {
	c := &change{trace: tracing.Parent(ctx)}
	err := r.store.Transact(ctx, func(q *store.Queries) error {
		c.Queries = q
		if err := work(c); err != nil {
			return err
		}
		// The chain's lock is taken last, so it is held briefly and in one order.
		return errors.Join(c.storeEvents(ctx), c.storeEntries(ctx))
	})
	if len(c.events) > 0 {
		wake(r.enqueued)
	}
	if len(c.entries) > 0 {
		wake(r.audited)
	}
	return err
}

func wake(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (c *change) storeEvents(ctx context.Context) error {
	if len(c.events) == 0 {
		return nil
	}
	rows := store.AddEventsParams{Trace: c.trace}
	for _, event := range c.events {
		envelope, err := bus.Seal(event)
		if err != nil {
			return err
		}
		rows.Kinds, rows.Keys, rows.Data = append(rows.Kinds, envelope.Kind), append(rows.Keys, envelope.Key),
			append(rows.Data, envelope.Data)
	}
	return c.AddEvents(ctx, rows)
}
