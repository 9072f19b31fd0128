package store

import (
	"context"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
)

// Relay removes an event from the outbox only once the stream has it.
func (s *Store) Relay(ctx context.Context, b *bus.Bus) error {
	for more := true; more; {
		err := s.Transact(ctx, func(q *Queries) error {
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
			return b.Send(ctx, envelopes...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
