package gates

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/failures"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const longestSetAsideReason = 2000

// lockFailures lists one failure of a bundle, all of them if the id is empty, or every bundle's if the digest
// is too. The oldest comes first. On the way, Postgres and the home's folder each get what only the other has.
func (s *Service) lockFailures(ctx context.Context, c *store.Change, digest, id string) ([]*gatev1.Failure, error) {
	var rows [][]byte
	err := c.LockName(ctx, "failures")
	switch {
	case err != nil:
		return nil, err
	case id != "":
		rows, err = c.GetFailure(ctx, id)
	case digest != "":
		rows, err = c.ListFailuresOfBundle(ctx, digest)
	default:
		rows, err = c.ListAllFailures(ctx)
	}
	byID := map[string]*gatev1.Failure{}
	for _, row := range rows {
		f := &gatev1.Failure{}
		err = errors.Join(err, proto.Unmarshal(row, f))
		byID[f.GetId()] = f
	}
	files, filesErr := failures.Folder(s.FailuresDir).Read(digest, id)
	if err := errors.Join(err, filesErr); err != nil {
		return nil, err
	}
	unwritten := maps.Clone(byID)
	for _, f := range files {
		stored := byID[f.GetId()]
		age := f.GetUpdatedAt().AsTime().Compare(stored.GetUpdatedAt().AsTime())
		if age >= 0 {
			delete(unwritten, f.GetId())
		}
		if stored != nil && age <= 0 {
			continue
		}
		for _, decision := range f.GetDecisions()[min(len(stored.GetDecisions()), len(f.GetDecisions())):] {
			auditSetAside(c, f, decision)
		}
		byID[f.GetId()], err = f, errors.Join(err, storeFailure(ctx, c, f))
	}
	for _, f := range unwritten {
		err = errors.Join(err, failures.Folder(s.FailuresDir).Write(f))
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *gatev1.Failure) int {
		return cmp.Or(a.GetFailedAt().AsTime().Compare(b.GetFailedAt().AsTime()), strings.Compare(a.GetId(), b.GetId()))
	}), err
}

// ShareFailures gives a restored server's failures to its home, and the home's to the server's next backup.
func (s *Service) ShareFailures(ctx context.Context) {
	if err := s.Store.Commit(ctx, func(c *store.Change) error {
		_, err := s.lockFailures(ctx, c, "", "")
		return err
	}); err != nil {
		slog.WarnContext(ctx, "the home's critical failures could not be read", "error", err) // Only their own bundles are held up.
	}
}

func storeFailure(ctx context.Context, c *store.Change, f *gatev1.Failure) error {
	encoded, err := proto.Marshal(f)
	return errors.Join(err, c.SaveFailure(ctx, f.GetId(), f.GetBundleDigest(), encoded))
}

func (s *Service) saveFailure(ctx context.Context, c *store.Change, f *gatev1.Failure) error {
	f.UpdatedAt = timestamppb.Now()
	return errors.Join(storeFailure(ctx, c, f), failures.Folder(s.FailuresDir).Write(f))
}

func auditSetAside(c *store.Change, f *gatev1.Failure, decision *gatev1.SetAside) {
	c.Audit(decision.GetBy(), "failure.set_aside", f.GetProject(), f.GetTeam(), f.GetName(), map[string]any{
		"failure": f.GetId(), "bundle": f.GetBundleDigest(), "scenario": f.GetScenario(), "gate": f.GetGateId(),
		"reason": decision.GetReason(),
	})
}

func (s *Service) visibleFailures(ctx context.Context, c *store.Change) ([]*gatev1.Failure, error) {
	all, err := s.lockFailures(ctx, c, "", "")
	hidden := func(f *gatev1.Failure) bool { return !access.Sees(access.From(ctx), f.GetProject(), f.GetTeam()) }
	return slices.DeleteFunc(all, hidden), err
}

// ListFailures lists those within the token's scope.
func (s *Service) ListFailures(
	ctx context.Context,
	request *registryv1.ListFailuresRequest,
) (*registryv1.ListFailuresResponse, error) {
	project, _, scopeErr := scope.Narrow(access.From(ctx), request.GetProject(), "")
	skip, err := paging.Cursor(request, 0)
	if err := cmp.Or(scopeErr, err); err != nil {
		return nil, err
	}
	var report *gatev1.Report
	if request.GetGateId() != "" {
		if _, report, err = s.DecidedGate(ctx, request.GetGateId()); err != nil {
			return nil, err
		}
	}
	response := &registryv1.ListFailuresResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		all, err := s.visibleFailures(ctx, c)
		all = slices.DeleteFunc(all, func(f *gatev1.Failure) bool {
			return project != "" && f.GetProject() != project || request.GetName() != "" && f.GetName() != request.GetName()
		})
		if report != nil {
			all = slices.DeleteFunc(failures.Standing(all, report), func(f *gatev1.Failure) bool {
				return f.GetBundleDigest() != report.GetBundleDigest()
			})
		}
		skip = min(max(skip, 0), int64(len(all)))
		response.Failures, response.NextPageToken = paging.Of(request, all[skip:], func(f *gatev1.Failure) (*gatev1.Failure, string) {
			skip++
			return f, paging.Token(skip)
		})
		return err
	})
}

// SetFailuresAside changes all of them or none.
func (s *Service) SetFailuresAside(
	ctx context.Context,
	request *registryv1.SetFailuresAsideRequest,
) (*registryv1.SetFailuresAsideResponse, error) {
	decision := &gatev1.SetAside{
		By:     access.From(ctx).GetName(),
		Reason: strings.TrimSpace(request.GetReason()),
		At:     timestamppb.Now(),
	}
	if length := len(decision.GetReason()); length == 0 || length > longestSetAsideReason || len(request.GetIds()) == 0 {
		return nil, status.Errorf(
			codes.InvalidArgument,
			"setting a failure aside takes its id, and a reason of 1 to %d bytes",
			longestSetAsideReason,
		)
	}
	response := &registryv1.SetFailuresAsideResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		all, err := s.visibleFailures(ctx, c)
		if err != nil {
			return err
		}
		for _, id := range request.GetIds() {
			i := slices.IndexFunc(all, func(f *gatev1.Failure) bool { return f.GetId() == id })
			if i < 0 {
				return status.Errorf(
					codes.NotFound,
					"there is no failure %.100q; shipyard failures lists them, and with --local those of this home",
					id,
				)
			}
			response.Failures = append(response.Failures, all[i])
		}
		for _, f := range response.GetFailures() {
			if !f.GetSetAside() {
				f.SetAside, f.Decisions = true, append(f.Decisions, decision)
				auditSetAside(c, f, decision)
				err = errors.Join(err, s.saveFailure(ctx, c, f))
			}
		}
		return err
	})
}
