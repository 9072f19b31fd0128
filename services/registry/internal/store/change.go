package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A Change is one transaction, with the events and audit entries that commit with its rows.
type Change struct {
	*Queries
	events  []proto.Message
	entries []*registryv1.AuditRecorded
	// Trace is the traceparent that the events carry.
	Trace string
}

// Emit adds events to the change.
func (c *Change) Emit(events ...proto.Message) { c.events = append(c.events, events...) }

// Commit runs work in one transaction, and stores its events and audit entries with it.
func (s *Store) Commit(ctx context.Context, work func(*Change) error) error {
	c := &Change{Trace: tracing.Parent(ctx)}
	err := s.Transact(ctx, func(q *Queries) error {
		c.Queries = q
		if err := work(c); err != nil {
			return err
		}
		if s.OnAudit != nil {
			for _, entry := range c.entries {
				if err := s.OnAudit(ctx, c, entry); err != nil {
					return err
				}
			}
		}
		// The chain's lock is taken last, so it is held briefly and in one order.
		return errors.Join(c.storeEvents(ctx), c.storeEntries(ctx))
	})
	if len(c.events) > 0 {
		notify(s.enqueued)
	}
	if len(c.entries) > 0 {
		notify(s.audited)
	}
	return err
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (c *Change) storeEvents(ctx context.Context) error {
	if len(c.events) == 0 {
		return nil
	}
	rows := AddEventsParams{Trace: c.Trace}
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

// NewID makes a random id.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }

// Timestamp converts a column that may be null.
func Timestamp(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

// Enqueued receives after a commit of this process that had events.
func (s *Store) Enqueued() <-chan struct{} { return s.enqueued }

// Audited receives after a commit of this process that had audit entries.
func (s *Store) Audited() <-chan struct{} { return s.audited }
