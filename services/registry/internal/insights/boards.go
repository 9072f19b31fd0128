package insights

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/report/board"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/versions"
)

// noteVerdict copies what a list shows out of a report, which may be large.
func (s *Service) noteVerdict(ctx context.Context, head *store.GetGateHeadRow) error {
	whole, err := s.Store.GetGate(ctx, head.ID)
	report := &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(whole.Report, report)); err != nil {
		return err
	}
	head.Verdict.Int32, head.Models = int32(report.GetVerdict()), reportjson.Count(report).Models
	counted, err := s.Store.NoteVerdict(ctx, head.Verdict.Int32, head.Models, head.ID)
	head.Passed, head.Failed = counted.Passed, counted.Failed
	return err
}

func (s *Service) toGate(ctx context.Context, head store.GetGateHeadRow) (*registryv1.Gate, error) {
	request := &gatev1.GateRequest{}
	err := proto.Unmarshal(head.Request, request)
	if head.State == gates.Done {
		if err == nil && !head.Verdict.Valid {
			err = s.noteVerdict(ctx, &head)
		}
		head.NotGraded = head.Total - head.Passed - head.Failed
	}
	return &registryv1.Gate{
		Id: head.ID, Project: head.Project, Name: request.GetName(), Finished: head.State == gates.Done &&
			head.VersionState != versions.Gating, Verdict: gatev1.Verdict(head.Verdict.Int32),
		Progress: &registryv1.Progress{Total: head.Total, Passed: head.Passed, Failed: head.Failed, NotGraded: head.NotGraded},
		Version:  head.Version, VersionState: registryv1.VersionState(head.VersionState), ToShip: request.GetToShip(),
		Check:  request.GetCheck(),
		Models: head.Models, Partial: len(request.GetOnly()) > 0, Replayed: request.GetRecordingDigest() != "",
		StartedBy: head.Actor, StartedAt: timestamppb.New(head.CreatedAt), UpdatedAt: timestamppb.New(head.UpdatedAt),
	}, err
}

// ListGates leaves out those that Shipyard ran for its own checks.
func (s *Service) ListGates(ctx context.Context, request *registryv1.ListGatesRequest) (*registryv1.ListGatesResponse, error) {
	project, team, err := scope.Narrow(access.From(ctx), request.GetProject(), "")
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.ListGateHeads(
		ctx,
		store.ListGateHeadsParams{Project: project, Team: team, Before: request.GetPageToken(), PageSize: paging.Size(request) + 1},
	)
	response := &registryv1.ListGatesResponse{}
	response.Gates, response.NextPageToken = paging.Of(request, rows, func(row store.ListGateHeadsRow) (*registryv1.Gate, string) {
		gate, gateErr := s.toGate(ctx, store.GetGateHeadRow(row))
		err = cmp.Or(err, gateErr)
		return gate, row.ID
	})
	return response, err
}

func (s *Service) visibleBoard(ctx context.Context, id string) (*registryv1.Gate, *layout, error) {
	head, err := s.Store.GetGateHead(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), head.Project, head.Team) {
		err = gates.NoGate(id)
	}
	if err != nil {
		return nil, nil, err
	}
	gate, gateErr := s.toGate(ctx, head)
	l, err := s.layOut(ctx, head)
	if err == nil {
		gate.Progress = l.progress
	}
	return gate, l, cmp.Or(gateErr, err)
}

// GetBoard describes a gate as it stands.
func (s *Service) GetBoard(ctx context.Context, request *registryv1.GetBoardRequest) (*registryv1.GetBoardResponse, error) {
	filter, search := request.GetFilter(), strings.ToLower(strings.TrimSpace(request.GetSearch()))
	if filter != "" && !slices.Contains(board.Filters, filter) {
		return nil, status.Errorf(codes.InvalidArgument, "unknown filter %.100q%s", filter, suggest.Hint(filter, board.Filters))
	}
	skip, err := paging.Cursor(request, 0)
	if err != nil {
		return nil, err
	}
	gate, l, err := s.visibleBoard(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	response, admitted := &registryv1.GetBoardResponse{Gate: gate, Board: l.board, Problems: l.problems}, int64(0)
	for _, tile := range l.tiles {
		if !board.Admits(filter, tile) || !board.Matches(search, tile) {
			continue
		}
		if len(response.GetTiles()) == int(paging.Size(request)) {
			response.NextPageToken = paging.Token(admitted)
			break
		}
		if admitted++; admitted > skip {
			response.Tiles = append(response.Tiles, tile)
		}
	}
	if gate.GetVersion() > 0 {
		// A version whose project had problems is dropped, perhaps just now.
		if v, err := s.Store.GetVersionOfGate(ctx, gate.GetId()); err == nil {
			response.Version = versions.Describe(v)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return nil, err
		}
	}
	return response, nil
}

// GetScenarioResult returns one attempt, and no other's trace or rows.
func (s *Service) GetScenarioResult(
	ctx context.Context,
	request *registryv1.GetScenarioResultRequest,
) (*registryv1.GetScenarioResultResponse, error) {
	gate, l, err := s.visibleBoard(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(l.tiles, func(tile *registryv1.Tile) bool { return tile.GetPosition() == request.GetPosition() })
	if i < 0 {
		return nil, status.Errorf(codes.NotFound, "the gate has no scenario at position %d", request.GetPosition())
	}
	tile := l.tiles[i]
	response := &registryv1.GetScenarioResultResponse{
		Gate:  gate,
		Board: l.board,
		Tile:  tile,
		Run:   cmp.Or(request.GetRun(), tile.GetTellingRun()),
	}
	if response.GetRun() < 1 || int(response.GetRun()) > max(1, len(tile.GetRuns())) {
		return nil, status.Errorf(codes.NotFound, "%s has no run %d", tile.GetName(), response.GetRun())
	}
	if i > 0 {
		response.Previous = l.tiles[i-1]
	}
	if i+1 < len(l.tiles) {
		response.Next = l.tiles[i+1]
	}
	if len(tile.GetRuns()) == 0 || tile.GetRuns()[response.GetRun()-1] == gatev1.Status_STATUS_UNSPECIFIED {
		return response, nil
	}
	stored, err := s.Store.GetAttempt(ctx, gate.GetId(), l.firstAttempt[tile.GetPosition()]+response.GetRun()-1)
	response.Attempt = &gatev1.Attempt{}
	return response, errors.Join(err, proto.Unmarshal(stored, response.GetAttempt()))
}
