package registry

import (
	"context"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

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
				envelopes[i] = bus.Envelope{
					ID:    fmt.Sprint(row.Kind, row.Key, row.ID),
					Kind:  row.Kind,
					Key:   row.Key,
					Data:  row.Data,
					Trace: row.Trace,
				}
			}
			return r.Bus.Send(ctx, envelopes...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
