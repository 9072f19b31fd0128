package registry

import (
	"cmp"
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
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
	c.entries = append(
		c.entries,
		&registryv1.AuditRecorded{
			Actor:      actor,
			Action:     action,
			Project:    project,
			Team:       team,
			Subject:    subject,
			DetailJson: exact.String(detail),
		},
	)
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
			Sequence: head.Sequence, At: now, Actor: e.GetActor(), Action: e.GetAction(), Project: e.GetProject(),
			Team:    e.GetTeam(),
			Subject: e.GetSubject(), Detail: e.GetDetailJson(), PreviousHash: e.GetPreviousHash(), Hash: head.Hash,
		})
	}
	return err
}

func toEntry(row store.Audit) *registryv1.AuditRecorded {
	return &registryv1.AuditRecorded{
		Sequence: row.Sequence, Time: timestamppb.New(row.At), Actor: row.Actor, Action: row.Action, Project: row.Project,
		Team:    row.Team,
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
	var rows []store.Audit
	if request.GetNewestFirst() {
		rows, err = r.store.Replanned.ListAuditBackwards(ctx, store.ListAuditBackwardsParams{
			Before: cmp.Or(after, math.MaxInt64), Project: project, Team: team, Subject: request.GetSubject(),
			Action: request.GetAction(), Actor: request.GetActor(), PageSize: pageSize(request) + 1,
		})
	} else {
		rows, err = r.store.ListAudit(ctx, store.ListAuditParams{
			After: after, Project: project, Team: team, Subject: request.GetSubject(), Action: request.GetAction(),
			Actor: request.GetActor(), PageSize: pageSize(request) + 1,
		})
	}
	response := &registryv1.ListAuditResponse{HeadSequence: head.Sequence, HeadHash: head.Hash}
	response.Entries, response.NextPageToken = page(
		request,
		rows,
		func(row store.Audit) (*registryv1.AuditRecorded, string) { return toEntry(row), place(row.Sequence) },
	)
	return response, err
}
