package registry

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/audit"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// system is the actor of what no token asked for.
const system = "shipyard"

// audit adds an entry to the change. Its detail must hold nothing of a caller's.
func (c *change) audit(actor, action, project, team, subject string, detail map[string]any) {
	if detail == nil {
		detail = map[string]any{}
	}
	c.entries = append(c.entries, &registryv1.AuditRecorded{Actor: actor, Action: action, Project: project, Team: team, Subject: subject, DetailJson: exact.String(detail)})
}

func (c *change) storeEntries(ctx context.Context) error {
	if len(c.entries) == 0 {
		return nil
	}
	head, err := c.LockAuditHead(ctx)
	for _, e := range c.entries {
		if err != nil {
			break
		}
		now := time.Now().Truncate(time.Microsecond)
		e.Sequence, e.PreviousHash, e.Time = head.Sequence+1, head.Hash, timestamppb.New(now)
		head.Sequence, head.Hash = e.GetSequence(), audit.Hash(e)
		err = c.AddAuditEntry(ctx, store.AddAuditEntryParams{
			Sequence: head.Sequence, At: now, Actor: e.GetActor(), Action: e.GetAction(), Project: e.GetProject(), Team: e.GetTeam(),
			Subject: e.GetSubject(), Detail: e.GetDetailJson(), PreviousHash: e.GetPreviousHash(), Hash: head.Hash,
		})
	}
	return err
}

func toEntry(row store.Audit) *registryv1.AuditRecorded {
	return &registryv1.AuditRecorded{
		Sequence: row.Sequence, Time: timestamppb.New(row.At), Actor: row.Actor, Action: row.Action, Project: row.Project, Team: row.Team,
		Subject: row.Subject, DetailJson: row.Detail, PreviousHash: row.PreviousHash, Hash: row.Hash,
	}
}

// ListAudit lists the entries within the token's scope.
func (r *Registry) ListAudit(ctx context.Context, request *registryv1.ListAuditRequest) (*registryv1.ListAuditResponse, error) {
	project, team, err := narrow(access.From(ctx), request.GetProject(), "")
	if err != nil {
		return nil, err
	}
	after, err := cursor(request, 0)
	if err != nil {
		return nil, err
	}
	head, err := r.store.GetAuditHead(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := r.store.ListAudit(ctx, store.ListAuditParams{
		After: after, Project: project, Team: team, Subject: request.GetSubject(), Action: request.GetAction(), PageSize: pageSize(request) + 1,
	})
	response := &registryv1.ListAuditResponse{HeadSequence: head.Sequence, HeadHash: head.Hash}
	response.Entries, response.NextPageToken = page(request, rows, func(row store.Audit) (*registryv1.AuditRecorded, string) { return toEntry(row), place(row.Sequence) })
	return response, err
}

// relayAudit brings the stream up to the table. An entry's place on the stream is its sequence, so
// each is published once, and a stream that was lost is filled again from the start.
func (r *Registry) relayAudit(ctx context.Context) error {
	if r.Audit == nil {
		return nil
	}
	stream, err := r.Audit.Stream(ctx, audit.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = r.Audit.CreateStream(ctx, jetstream.StreamConfig{Name: audit.Stream, Subjects: []string{audit.Subject}, DenyDelete: true, DenyPurge: true})
	}
	if err != nil {
		return err
	}
	for last := stream.CachedInfo().State.LastSeq; ; {
		rows, err := r.store.ListAudit(ctx, store.ListAuditParams{After: int64(last), PageSize: largestPage})
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			data, err := proto.Marshal(toEntry(row))
			if err == nil {
				_, err = r.Audit.Publish(ctx, audit.Subject, data, jetstream.WithExpectLastSequence(uint64(row.Sequence-1)))
			}
			if err != nil {
				return err
			}
			last = uint64(row.Sequence)
		}
	}
}
