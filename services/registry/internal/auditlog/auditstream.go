package auditlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

var errForked = errors.New(
	"it holds another chain than the database does, as after a restore; save it, and delete the stream to have it filled again",
)

// auditStream makes the stream if it is missing, and returns the sequence of its last entry.
func (s *Service) auditStream(ctx context.Context) (last int64, err error) {
	wanted := jetstream.StreamConfig{
		Name: audit.Stream, Subjects: []string{audit.Subject}, DenyDelete: true, DenyPurge: true,
		Replicas: bus.Copies(s.Streams.Conn()), MaxAge: s.MaxAge,
	}
	stream, err := s.Streams.Stream(ctx, audit.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && stream.CachedInfo().Config.MaxAge != wanted.MaxAge {
		stream, err = s.Streams.CreateOrUpdateStream(ctx, wanted)
	}
	if err != nil {
		return 0, err
	}
	state := stream.CachedInfo().State
	if last = int64(state.LastSeq); state.Msgs == 0 {
		return last, nil
	}
	message, err := stream.GetMsg(ctx, state.LastSeq)
	if err != nil {
		return 0, err
	}
	published := &registryv1.AuditRecorded{}
	rows, err := s.Store.ListAudit(ctx, store.ListAuditParams{After: last - 1, PageSize: 1})
	if err = errors.Join(err, proto.Unmarshal(message.Data, published)); err == nil &&
		(len(rows) == 0 || rows[0].Hash != published.GetHash()) {
		err = errForked
	}
	return last, err
}

// Relay brings the stream up to the table. An entry's place on the stream is its sequence, so
// each is published once, and a stream that was lost is filled again from the start.
func (s *Service) Relay(ctx context.Context) error {
	if s.Streams == nil {
		return nil
	}
	last, err := s.auditStream(ctx)
	for err == nil {
		var rows []store.Audit
		if rows, err = s.Store.ListAudit(ctx, store.ListAuditParams{After: last, PageSize: paging.LargestSize}); len(rows) == 0 {
			break
		}
		for _, row := range rows {
			data, err := proto.Marshal(toEntry(row))
			if err == nil {
				_, err = s.Streams.Publish(ctx, audit.Subject, data, jetstream.WithExpectLastSequence(uint64(last)))
			}
			if errors.Is(err, jetstream.ErrKeyExists) { // This is the client's name for a wrong last sequence.
				return nil // Another replica is at it.
			}
			if last = row.Sequence; err != nil {
				return err
			}
		}
	}
	return err
}

// Describe says how far the stream is behind the table.
func (s *Service) Describe(ctx context.Context) (string, error) {
	if s.Streams == nil {
		return "not kept", nil
	}
	last, err := s.auditStream(ctx)
	head, headErr := s.Store.GetAuditHead(ctx)
	return fmt.Sprintf("at entry %d of %d", last, head.Sequence), errors.Join(err, headErr)
}
