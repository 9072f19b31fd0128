package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	// UndoTool is the tool of an undo's record.
	UndoTool = "shipyard_undo"
	// A call has at most one undo, whose id is the call's with this suffix. That is why none is undone twice.
	undoSuffix = "-undo"
	// MostUndone limits the calls of one undo.
	MostUndone = 20_000
	// mostUndoneBytes limits their rows.
	mostUndoneBytes = 256 << 20
	mostObstacles   = 100
	callsPerPage    = 100
)

// Undoes returns the id of the call that a record reverses, or "" if it is no undo.
func Undoes(id string) string {
	if call, isUndo := strings.CutSuffix(id, undoSuffix); isUndo {
		return call
	}
	return ""
}

// An undoing is one undo of some calls. It is the environment of its transaction.
type undoing struct {
	engine   *Engine
	version  *Version
	by       string
	response *registryv1.UndoRunsResponse
	targets  []*target
	// sameDatabase says, by bundle, whether its calls ran on this version's database.
	sameDatabase map[string]bool
	// transaction is the last one that the store may have been told of.
	transaction string
}

// A target is a call that is to be reversed.
type target struct {
	toolcall.Reversal
	call *registryv1.StoredCall
	// record is its undo's, as the store has it. It is nil if there is none.
	record *registryv1.StoredCall
}

// Undo plans the reversal of some calls by trying it, and commits that if it is told to. As for any write, the
// records are stored before the commit, so one that is cut off is looked into.
func (e *Engine) Undo(request *runnerv1.UndoRequest) (*registryv1.UndoRunsResponse, error) {
	if len(request.GetCallIds()) > MostUndone {
		return nil, status.Errorf(codes.InvalidArgument, "that is more than the limit of %d calls in one undo", MostUndone)
	}
	ctx, cancel := context.WithTimeout(e.Life, longestHold)
	defer cancel()
	version, err := e.Open(ctx, request.GetServing())
	if err != nil {
		return nil, err
	}
	u := &undoing{
		engine: e, version: version, by: request.GetBy(), response: &registryv1.UndoRunsResponse{},
		sameDatabase: map[string]bool{},
	}
	if err := u.choose(ctx, request.GetCallIds()); err != nil {
		return nil, err
	}
	switch seen := request.GetPlanDigest(); {
	case seen != "" && seen != u.response.GetPlanDigest() && len(u.targets) > 0:
		u.block(nil, "there are other calls to undo than when the plan was made", nil)
	case len(u.targets) == 0 && len(u.response.GetAlreadyUndone()) > 0 && len(u.response.GetObstacles()) == 0:
		u.block(nil, "it has already been undone", nil)
	}
	if len(u.targets) > 0 {
		err = u.run(ctx, request.GetCommit() && len(u.response.GetObstacles()) == 0)
	}
	return u.response, err
}

func (u *undoing) block(call *registryv1.StoredCall, reason string, row *twinv1.Change) {
	if len(u.response.GetObstacles()) < mostObstacles {
		u.response.Obstacles = append(u.response.Obstacles, obstacleOf(call, reason, row))
	}
}

func obstacleOf(stored *registryv1.StoredCall, reason string, row *twinv1.Change) *registryv1.Obstacle {
	return &registryv1.Obstacle{CallId: stored.GetCall().GetId(), Tool: stored.GetCall().GetTool(), Reason: reason, Row: row}
}

// choose finds the calls that have rows to reverse, and puts the one that committed last first.
func (u *undoing) choose(ctx context.Context, ids []string) error {
	size := 0
	for page := range slices.Chunk(ids, callsPerPage) {
		request := &registryv1.GetCallsRequest{}
		for _, id := range page {
			request.CallIds = append(request.CallIds, id, id+undoSuffix)
		}
		response, err := u.engine.Store.GetCalls(ctx, request)
		if err != nil {
			return err
		}
		if size += proto.Size(response); size > mostUndoneBytes {
			return status.Errorf(codes.InvalidArgument, "that is more than the limit of %d MiB in one undo", mostUndoneBytes>>20)
		}
		records := map[string]*registryv1.StoredCall{}
		for _, stored := range response.GetCalls() {
			records[stored.GetCall().GetId()] = stored
		}
		for _, id := range page {
			if records[id] == nil || Undoes(id) != "" {
				continue
			}
			if err := u.consider(ctx, records[id], records[id+undoSuffix]); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(u.targets, func(a, b *target) int { return cmp.Compare(b.Rows.GetUnixMicros(), a.Rows.GetUnixMicros()) })
	digest := sha256.New()
	for _, t := range u.targets {
		digest.Write([]byte(t.call.GetCall().GetId() + " "))
	}
	u.response.PlanDigest = hex.EncodeToString(digest.Sum(nil)[:8])
	return nil
}

func (u *undoing) consider(ctx context.Context, stored, record *registryv1.StoredCall) error {
	call := stored.GetCall()
	switch call.GetState() {
	case Done:
	case Approved, Executing:
		u.block(stored, "the call is under way", nil)
		return nil
	case Unknown:
		u.block(stored, "whether the call took effect is unknown; settle it first", nil)
		return nil
	default:
		return nil
	}
	irreversible := func(reason string) {
		u.response.Irreversible = append(u.response.Irreversible, obstacleOf(stored, reason, nil))
	}
	for _, request := range call.GetRows().GetSent() {
		irreversible("it sent " + request)
	}
	switch tool := u.version.Bundle.Tool(call.GetTool()); {
	case call.GetRows() == nil && stored.GetTransaction() == "" && tool != nil && !tool.UsesDatabase():
		irreversible("it acted outside the database")
	case call.GetRows() == nil:
		u.block(stored, "what the call wrote was not recorded", nil)
	case len(call.GetRows().GetCounts()) > 0:
		return u.add(ctx, stored, record)
	case call.GetRows().GetMissing() == liverows.NotCounted:
		u.block(stored, liverows.NotCounted, nil)
	}
	return nil
}

func (u *undoing) add(ctx context.Context, stored, record *registryv1.StoredCall) error {
	if record.GetCall().GetState() == Executing {
		var err error
		if record, err = u.settle(ctx, record); err != nil {
			return err
		}
	}
	switch record.GetCall().GetState() {
	case Done:
		u.response.AlreadyUndone = append(u.response.AlreadyUndone, stored.GetCall().GetId())
		return nil
	case Executing:
		u.block(stored, "another undo of it is under way", nil)
		return nil
	case Unknown:
		u.block(stored, "whether an earlier undo took effect is unknown; settle call "+record.GetCall().GetId()+" first", nil)
		return nil
	default:
	}
	if stored.GetRows() == nil {
		u.block(stored, "its unmasked rows are no longer kept", nil)
		return nil
	}
	origin := stored.GetServing().GetProject() + " " + stored.GetServing().GetBundleDigest()
	if _, known := u.sameDatabase[origin]; !known {
		then, err := u.engine.Open(ctx, stored.GetServing())
		if err != nil && !errors.Is(err, ErrElsewhere) && status.Code(err) != codes.FailedPrecondition {
			return err
		}
		u.sameDatabase[origin] = err == nil && then.Pool == u.version.Pool
	}
	if !u.sameDatabase[origin] {
		u.block(stored, "it was made on another database than the one that is served now", nil)
		return nil
	}
	reversal := toolcall.Reversal{Caller: exact.Object(stored.GetCall().GetCallerJson()), Rows: stored.GetRows()}
	u.targets = append(u.targets, &target{reversal, stored, record})
	return nil
}

// settle looks into an earlier undo that may have been cut off, and returns its record as the store then has it.
func (u *undoing) settle(ctx context.Context, record *registryv1.StoredCall) (*registryv1.StoredCall, error) {
	if next := u.engine.lookInto(ctx, record, false); next != nil {
		// The precondition fails if another has just looked into it.
		if err := u.save(ctx, moveOf(record, next)); err != nil && status.Code(err) != codes.FailedPrecondition {
			return nil, err
		}
	}
	response, err := u.engine.Store.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: []string{record.GetCall().GetId()}})
	if len(response.GetCalls()) == 0 {
		return record, err
	}
	return response.GetCalls()[0], nil
}

func (u *undoing) run(ctx context.Context, commit bool) error {
	reversals := make([]*toolcall.Reversal, len(u.targets))
	for i, t := range u.targets {
		reversals[i] = &t.Reversal
	}
	run := &toolcall.Run{Toolbox: u.version.Toolbox, Env: u, Ignore: u.version.Serving.GetRowRules().GetIgnore()}
	committed, obstacle, err := run.Undo(ctx, reversals, commit)
	if u.transaction != "" {
		err = u.conclude(ctx, committed, err)
	}
	if status.Code(err) == codes.FailedPrecondition {
		obstacle, err = "another undo of it is under way, or has just been made", nil
	}
	if err != nil {
		return status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	if obstacle != "" {
		u.block(nil, obstacle, nil)
	}
	for _, t := range u.targets {
		for _, found := range t.Obstacles {
			m := u.maskOf(t, found.Row)
			u.block(t.call, m.Text(found.Reason), m.Change(found.Row))
		}
		if u.response.GetUndone() && len(t.Made.GetChanges()) > 0 {
			u.response.Calls = append(u.response.Calls, t.record.GetCall())
		} else if len(t.Made.GetChanges()) > 0 {
			u.response.Calls = append(u.response.Calls, u.recordOf(t, 0, "").GetCall())
		}
	}
	return nil
}

// conclude ends the records of a transaction that was about to be committed. Those that it cannot store are
// looked into later.
func (u *undoing) conclude(ctx context.Context, committed bool, cause error) error {
	fate := toolcall.Committed
	if !committed {
		fate, _ = u.engine.fate(ctx, &registryv1.StoredCall{Transaction: u.transaction, Serving: u.version.Serving})
	}
	if fate != toolcall.Committed && fate != toolcall.Aborted {
		return errors.New("the undo was cut off, and whether it took effect is not known yet; see its runs in a minute")
	}
	var moves []*registryv1.CallMove
	for _, t := range u.targets {
		if t.record.GetCall().GetState() == Executing {
			next := afterFate(t.record, fate, false)
			moves, t.record = append(moves, moveOf(t.record, next)), next
		}
	}
	if err := u.save(ctx, moves...); err != nil {
		slog.Warn("the end of an undo could not be stored", "error", err)
	}
	if u.response.Undone = fate == toolcall.Committed; u.response.GetUndone() {
		return nil
	}
	return cause
}

func (u *undoing) save(ctx context.Context, moves ...*registryv1.CallMove) error {
	_, err := u.engine.Store.SaveUndos(ctx, &registryv1.SaveUndosRequest{Moves: moves})
	return err
}

func (u *undoing) maskOf(t *target, changes ...*twinv1.Change) *mask.Mask {
	m := u.version.Mask.Fresh()
	m.LearnCall(&gatev1.CallStep{Arguments: t.call.GetArgumentsJson(), Sensitive: t.call.GetSensitive()})
	m.LearnCall(&gatev1.CallStep{Sensitive: &gatev1.Sensitive{Values: t.call.GetHidden()}})
	m.LearnChanges(changes...)
	return m
}

func (u *undoing) recordOf(t *target, state registryv1.CallState, transaction string) *registryv1.StoredCall {
	call := t.call.GetCall()
	arguments := exact.String(map[string]string{"call": call.GetId(), "tool": call.GetTool()})
	return &registryv1.StoredCall{
		Call: &registryv1.Call{
			Id: call.GetId() + undoSuffix, Undoes: call.GetId(), RunId: call.GetRunId(), Project: call.GetProject(),
			Agent: call.GetAgent(), Team: call.GetTeam(), CallerJson: call.GetCallerJson(), Tool: UndoTool,
			ArgumentsJson: arguments, State: state, RequestedBy: []string{u.by}, DecidedBy: u.by,
			CreatedAt: timestamppb.Now(), Rows: shown(t.Made, u.maskOf(t, t.Made.GetChanges()...)),
		},
		ArgumentsJson: arguments, Transaction: transaction, Serving: u.version.Serving,
	}
}

// Intend is called again when the transaction is repeated after a conflict.
func (u *undoing) Intend(ctx context.Context, _ *gatev1.CallStep, transaction, _ string) error {
	moves := map[*target]*registryv1.CallMove{}
	var all []*registryv1.CallMove
	for _, t := range u.targets {
		if len(t.Made.GetChanges()) > 0 {
			moves[t] = moveOf(t.record, u.recordOf(t, Executing, transaction))
			all = append(all, moves[t])
		}
	}
	if len(all) == 0 {
		return nil
	}
	if err := u.save(ctx, all...); err != nil {
		return err
	}
	for t, move := range moves {
		t.record, u.transaction = move.GetTo(), transaction
	}
	return nil
}

func (u *undoing) Database(ctx context.Context) (*pgtext.Conn, func(), error) {
	if u.version.Pool == nil {
		return nil, nil, errors.New("the bundle has no database")
	}
	return u.version.Pool.Take(ctx)
}

func (*undoing) Ask(context.Context, *gatev1.CallStep) (toolcall.Decision, error) {
	return toolcall.Refused, errors.New("an undo asks nobody")
}

func (*undoing) Conclude(context.Context, *gatev1.CallStep) {}
