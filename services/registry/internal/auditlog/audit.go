package auditlog

import (
	"cmp"
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func toEntry(row store.Audit) *registryv1.AuditRecorded {
	return &registryv1.AuditRecorded{
		Sequence: row.Sequence, Time: timestamppb.New(row.At), Actor: row.Actor, Action: row.Action, Project: row.Project,
		Team:    row.Team,
		Subject: row.Subject, DetailJson: row.Detail, PreviousHash: row.PreviousHash, Hash: row.Hash,
	}
}

func timeOf(t *timestamppb.Timestamp) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.AsTime())
}

// ListAudit lists the entries within the token's scope.
func (s *Service) ListAudit(ctx context.Context, request *registryv1.ListAuditRequest) (*registryv1.ListAuditResponse, error) {
	project, team, err := scope.Narrow(access.From(ctx), request.GetProject(), "")
	if err != nil {
		return nil, err
	}
	after, err := paging.Cursor(request, 0)
	if err != nil {
		return nil, err
	}
	head, err := s.Store.GetAuditHead(ctx)
	if err != nil {
		return nil, err
	}
	var rows []store.Audit
	since, until := timeOf(request.GetSince()), timeOf(request.GetBefore())
	if request.GetNewestFirst() {
		rows, err = s.Store.Replanned.ListAuditBackwards(ctx, store.ListAuditBackwardsParams{
			Before: cmp.Or(after, math.MaxInt64), Project: project, Team: team, Subject: request.GetSubject(),
			Action: request.GetAction(), Actor: request.GetActor(), PageSize: paging.Size(request) + 1,
			RunID: request.GetRunId(), CallID: request.GetCallId(), Since: since, Until: until,
		})
	} else {
		rows, err = s.Store.Replanned.ListAudit(ctx, store.ListAuditParams{
			After: after, Project: project, Team: team, Subject: request.GetSubject(), Action: request.GetAction(),
			Actor: request.GetActor(), PageSize: paging.Size(request) + 1,
			RunID: request.GetRunId(), CallID: request.GetCallId(), Since: since, Until: until,
		})
	}
	response := &registryv1.ListAuditResponse{HeadSequence: head.Sequence, HeadHash: head.Hash}
	response.Entries, response.NextPageToken = paging.Of(
		request,
		rows,
		func(row store.Audit) (*registryv1.AuditRecorded, string) {
			return toEntry(row), paging.Token(row.Sequence)
		},
	)
	return response, err
}
