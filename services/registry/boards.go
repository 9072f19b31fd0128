package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/board"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// briefOf is nil if it cannot be encoded, and boards then read the whole result.
func briefOf(attempt *gatev1.Attempt) []byte {
	encoded, _ := proto.Marshal(board.Brief(attempt))
	return encoded
}

// A layout is a whole board.
type layout struct {
	board *registryv1.Board
	tiles []*registryv1.Tile
	// firstAttempt has the number of each position's first attempt.
	firstAttempt []int32
	problems     []*gatev1.Problem
	progress     *registryv1.Progress
	stamp        stamp
}

// A stamp changes with every result that a gate takes.
type stamp struct {
	state   string
	micros  int64
	results int32
}

const mostCachedTiles = 200_000

// A boardCache holds each gate's latest layout.
type boardCache struct {
	mu      sync.Mutex
	layouts map[string]*layout
	tiles   int
}

func (c *boardCache) get(id string) *layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.layouts[id]
}

func (c *boardCache) put(id string, l *layout) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layouts == nil || c.tiles > mostCachedTiles {
		c.layouts, c.tiles = map[string]*layout{}, 0
	}
	if old := c.layouts[id]; old != nil {
		c.tiles -= len(old.tiles) + 1
	}
	c.layouts[id], c.tiles = l, c.tiles+len(l.tiles)+1
}

func (r *Registry) layOut(ctx context.Context, head store.GetGateHeadRow) (*layout, error) {
	id, now := head.ID, stamp{head.State, head.UpdatedAt.UnixMicro(), head.Passed + head.Failed + head.NotGraded}
	if cached := r.boards.get(id); cached != nil && cached.stamp == now {
		return cached, nil
	}
	gate, err := r.store.GetGate(ctx, id)
	rejection, report := &gatev1.BundleBuilt{}, &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Rejection, rejection), proto.Unmarshal(gate.Report, report)); err != nil {
		return nil, err
	}
	rows, err := r.store.ListBriefs(ctx, id)
	attempts, results := make([]*gatev1.Attempt, gate.Total), make(map[int32]verdict.Severity, len(rows))
	for _, row := range rows {
		if row.Number < gate.Total { // The gate may have been building a moment ago.
			attempts[row.Number], results[row.Number] = &gatev1.Attempt{}, row.Severity
			err = cmp.Or(err, proto.Unmarshal(row.Brief, attempts[row.Number]))
		}
	}
	if err != nil {
		return nil, err
	}
	for number, place := range verdict.Attempts(report) {
		scenario := report.GetLanes()[place.Lane].GetScenarios()[place.Scenario]
		scenario.Attempts = append(scenario.Attempts, attempts[number])
	}
	if gate.State != done {
		decideSoFar(report, results)
	}
	l, number := &layout{problems: rejection.GetProblems(), stamp: now}, int32(0)
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			l.firstAttempt, number = append(l.firstAttempt, number), number+int32(len(scenario.GetAttempts()))
		}
	}
	l.board, l.tiles = board.Of(report)
	l.progress = board.Progress(l.tiles, gate.State == done)
	r.boards.put(id, l)
	return l, nil
}

// decideSoFar gives a status only to the scenarios that no further result can change, and no verdict.
func decideSoFar(plan *gatev1.Report, results map[int32]verdict.Severity) {
	verdict.Decide(plan, results)
	plan.Verdict, plan.Reason = gatev1.Verdict_VERDICT_UNSPECIFIED, ""
	for _, lane := range plan.GetLanes() {
		lane.Verdict, lane.Reason = gatev1.Verdict_VERDICT_UNSPECIFIED, ""
		for _, scenario := range lane.GetScenarios() {
			if scenario.GetStatus() != gatev1.Status_STATUS_FAILED && slices.Contains(scenario.GetAttempts(), nil) {
				scenario.Status = gatev1.Status_STATUS_UNSPECIFIED
			}
		}
	}
}

// noteVerdict copies what a list shows out of a report, which may be large.
func (r *Registry) noteVerdict(ctx context.Context, head *store.GetGateHeadRow) error {
	whole, err := r.store.GetGate(ctx, head.ID)
	report := &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(whole.Report, report)); err != nil {
		return err
	}
	head.Verdict.Int32, head.Models = int32(report.GetVerdict()), reportjson.Count(report).Models
	counted, err := r.store.NoteVerdict(ctx, head.Verdict.Int32, head.Models, head.ID)
	head.Passed, head.Failed = counted.Passed, counted.Failed
	return err
}

func (r *Registry) toGate(ctx context.Context, head store.GetGateHeadRow) (*registryv1.Gate, error) {
	request := &gatev1.GateRequest{}
	err := proto.Unmarshal(head.Request, request)
	if head.State == done {
		if err == nil && !head.Verdict.Valid {
			err = r.noteVerdict(ctx, &head)
		}
		head.NotGraded = head.Total - head.Passed - head.Failed
	}
	return &registryv1.Gate{
		Id: head.ID, Project: head.Project, Name: request.GetName(), Finished: head.State == done && head.VersionState != gating, Verdict: gatev1.Verdict(head.Verdict.Int32),
		Progress: &registryv1.Progress{Total: head.Total, Passed: head.Passed, Failed: head.Failed, NotGraded: head.NotGraded},
		Version:  head.Version, VersionState: registryv1.VersionState(head.VersionState), ToShip: request.GetToShip(), Check: request.GetCheck(),
		Models: head.Models, Partial: len(request.GetOnly()) > 0, Replayed: request.GetRecordingDigest() != "",
		StartedBy: head.Actor, StartedAt: timestamppb.New(head.CreatedAt), UpdatedAt: timestamppb.New(head.UpdatedAt),
	}, err
}

// ListGates leaves out those that Shipyard ran for its own checks.
func (r *Registry) ListGates(ctx context.Context, request *registryv1.ListGatesRequest) (*registryv1.ListGatesResponse, error) {
	project, team, err := narrow(access.From(ctx), request.GetProject(), "")
	if err != nil {
		return nil, err
	}
	rows, err := r.store.ListGateHeads(ctx, store.ListGateHeadsParams{Project: project, Team: team, Before: request.GetPageToken(), PageSize: pageSize(request) + 1})
	response := &registryv1.ListGatesResponse{}
	response.Gates, response.NextPageToken = page(request, rows, func(row store.ListGateHeadsRow) (*registryv1.Gate, string) {
		gate, gateErr := r.toGate(ctx, store.GetGateHeadRow(row))
		err = cmp.Or(err, gateErr)
		return gate, row.ID
	})
	return response, err
}

func (r *Registry) visibleBoard(ctx context.Context, id string) (*registryv1.Gate, *layout, error) {
	head, err := r.store.GetGateHead(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), head.Project, head.Team) {
		err = status.Errorf(codes.NotFound, "there is no gate %.100q", id)
	}
	if err != nil {
		return nil, nil, err
	}
	gate, gateErr := r.toGate(ctx, head)
	l, err := r.layOut(ctx, head)
	if err == nil {
		gate.Progress = l.progress
	}
	return gate, l, cmp.Or(gateErr, err)
}

// GetBoard describes a gate as it stands.
func (r *Registry) GetBoard(ctx context.Context, request *registryv1.GetBoardRequest) (*registryv1.GetBoardResponse, error) {
	filter, search := request.GetFilter(), strings.ToLower(strings.TrimSpace(request.GetSearch()))
	if filter != "" && !slices.Contains(board.Filters, filter) {
		return nil, status.Errorf(codes.InvalidArgument, "unknown filter %.100q%s", filter, suggest.Hint(filter, board.Filters))
	}
	skip, err := cursor(request, 0)
	if err != nil {
		return nil, err
	}
	gate, l, err := r.visibleBoard(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	response, admitted := &registryv1.GetBoardResponse{Gate: gate, Board: l.board, Problems: l.problems}, int64(0)
	for _, tile := range l.tiles {
		if !board.Admits(filter, tile) || !board.Matches(search, tile) {
			continue
		}
		if len(response.GetTiles()) == int(pageSize(request)) {
			response.NextPageToken = place(admitted)
			break
		}
		if admitted++; admitted > skip {
			response.Tiles = append(response.Tiles, tile)
		}
	}
	if gate.GetVersion() > 0 {
		// A version whose project had problems is dropped, perhaps just now.
		if v, err := r.store.GetVersionOfGate(ctx, gate.GetId()); err == nil {
			response.Version = toVersion(v)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return nil, err
		}
	}
	return response, nil
}

// GetScenarioResult returns one attempt, and no other's trace or rows.
func (r *Registry) GetScenarioResult(ctx context.Context, request *registryv1.GetScenarioResultRequest) (*registryv1.GetScenarioResultResponse, error) {
	gate, l, err := r.visibleBoard(ctx, request.GetGateId())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(l.tiles, func(tile *registryv1.Tile) bool { return tile.GetPosition() == request.GetPosition() })
	if i < 0 {
		return nil, status.Errorf(codes.NotFound, "the gate has no scenario at position %d", request.GetPosition())
	}
	tile := l.tiles[i]
	response := &registryv1.GetScenarioResultResponse{Gate: gate, Board: l.board, Tile: tile, Run: cmp.Or(request.GetRun(), tile.GetTellingRun())}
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
	stored, err := r.store.GetAttempt(ctx, gate.GetId(), l.firstAttempt[tile.GetPosition()]+response.GetRun()-1)
	response.Attempt = &gatev1.Attempt{}
	return response, errors.Join(err, proto.Unmarshal(stored, response.GetAttempt()))
}
