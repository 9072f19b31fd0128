package registry

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// commit runs work in a transaction, and commits the events that it returns with its rows.
func (r *Registry) commit(ctx context.Context, work func(*store.Queries) ([]proto.Message, error)) error {
	var events []proto.Message
	err := r.store.Transact(ctx, func(q *store.Queries) (err error) {
		if events, err = work(q); err != nil || len(events) == 0 {
			return err
		}
		kinds, data := make([]string, len(events)), make([][]byte, len(events))
		for i, event := range events {
			envelope, err := bus.Seal(event)
			if err != nil {
				return err
			}
			kinds[i], data[i] = envelope.Kind, envelope.Data
		}
		return q.AddEvents(ctx, kinds, data)
	})
	if len(events) > 0 {
		select {
		case r.enqueued <- struct{}{}:
		default:
		}
	}
	return err
}

// relay removes an event from the outbox only once the stream has it.
func (r *Registry) relay(ctx context.Context) error {
	for more := true; more; {
		err := r.store.Transact(ctx, func(q *store.Queries) error {
			rows, err := q.TakeEvents(ctx)
			if more = len(rows) > 0; err != nil {
				return err
			}
			envelopes := make([]bus.Envelope, len(rows))
			for i, row := range rows {
				envelopes[i] = bus.Envelope(row)
			}
			return r.Bus.Send(ctx, envelopes...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
