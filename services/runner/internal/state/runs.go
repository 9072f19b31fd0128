package state

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

var errNoConversation = status.Error(codes.NotFound, "this caller has no such conversation with this agent, or it "+
	"has been forgotten; leave conversation_id out to start one")

// OpenRun takes up a stored run. With a token it is for a turn, and the run must be the caller's.
func (s *Store) OpenRun(
	ctx context.Context,
	request *registryv1.OpenRunRequest,
	_ ...grpc.CallOption,
) (*registryv1.OpenRunResponse, error) {
	id, opened := request.GetRunId(), &registryv1.OpenRunResponse{}
	open := func() error {
		return s.do(func(t *tx) error {
			found := t.get(keyOf("run", id), opened)
			if request.GetToken() != nil && (opened.GetState().GetAgent() == "" ||
				opened.GetRun().GetProject() != request.GetProject() ||
				opened.GetRun().GetStartedBy() != request.GetToken().GetName() ||
				opened.GetRun().GetCallerJson() != request.GetCallerJson()) {
				return errNoConversation
			}
			if !found {
				opened.Run = &registryv1.Run{Id: id} // A call that was cut off may outlast its run.
			}
			opened.Holder = serve.NewID()
			return t.take(id, opened.GetHolder())
		})
	}
	if request.GetWait() {
		return opened, s.queues.Wait(ctx, id, open)
	}
	return opened, open()
}

// SaveRun renews the hold, and stores whatever else it is given in one transaction.
func (s *Store) SaveRun(
	_ context.Context,
	request *registryv1.SaveRunRequest,
	_ ...grpc.CallOption,
) (*registryv1.SaveRunResponse, error) {
	response := &registryv1.SaveRunResponse{}
	err := s.do(func(t *tx) (err error) {
		response.CallId, err = s.save(t, request)
		return err
	})
	if request.GetClose() {
		s.queues.Released(request.GetRunId())
	}
	if request.GetReleaseHistory() {
		s.queues.Released(request.GetHeldHistory())
	}
	return response, err
}

func (s *Store) save(t *tx, request *registryv1.SaveRunRequest) (callID string, err error) {
	id, stored := request.GetRunId(), &registryv1.OpenRunResponse{Run: request.GetStart()}
	if request.GetStart() == nil {
		t.get(keyOf("run", id), stored)
		err = t.keep(id, request.GetHolder(), request.GetClose())
	} else if !request.GetClose() {
		err = t.take(id, request.GetHolder())
	}
	if held := request.GetHeldHistory(); err == nil && held != "" {
		err = t.keep(held, request.GetHolder(), request.GetReleaseHistory())
	}
	if err == nil && request.GetMove() != nil {
		err = t.moveCall(request.GetMove(), request.GetState() != nil)
	}
	if err == nil && request.GetCall() != nil {
		callID, err = t.addCall(stored.GetRun(), request.GetCall(), s.approvalTTL)
		serve.NameCall(request, callID)
	}
	if err != nil || request.GetState() == nil && request.GetStart() == nil {
		return callID, err
	}
	stored.State, stored.Run = request.GetState(), proto.CloneOf(stored.GetRun())
	life := recordLife
	if trace := stored.GetState().GetTrace(); len(trace) > 0 {
		stored.Run.Turns = trace[len(trace)-1].GetTurn()
	}
	if entry := request.GetEntry(); entry != nil {
		t.enter(entry, id)
		life = max(life, time.Duration(entry.GetWindowMillis())*time.Millisecond)
	} else if request.GetClose() && stored.GetState().GetAgent() == "" && !waits(stored.GetState()) {
		life = briefLife
	}
	t.put(keyOf("run", id), stored, life)
	return callID, nil
}

func waits(state *registryv1.RunState) bool {
	return slices.ContainsFunc(state.GetTrace(), func(step *gatev1.Step) bool {
		return step.GetCall().GetOutcome() == gatev1.Outcome_OUTCOME_PENDING
	})
}

// enter lists a run in its history, and apart if it is counted, so that a limit reads only those.
func (t *tx) enter(entry *registryv1.HistoryEntry, runID string) {
	at, life := timestamppb.New(t.now()), time.Duration(entry.GetWindowMillis())*time.Millisecond
	t.put(keyOf("history", entry.GetKey(), runID), at, life)
	if entry.GetCounted() {
		t.put(keyOf("counted", entry.GetKey(), runID), at, life)
	} else {
		t.delete(keyOf("counted", entry.GetKey(), runID))
	}
}

// HoldHistory waits until nobody holds a history, holds it, and returns its calls.
func (s *Store) HoldHistory(
	ctx context.Context,
	request *registryv1.HoldHistoryRequest,
	_ ...grpc.CallOption,
) (response *registryv1.HoldHistoryResponse, err error) {
	key := request.GetHistory().GetKey()
	err = s.queues.Wait(ctx, key, func() error {
		return s.do(func(t *tx) error {
			if err := t.take(key, request.GetHolder()); err != nil {
				return err
			}
			if response = t.readHistory(request); response.GetTooLong() {
				t.writes = nil
			}
			return nil
		})
	})
	return response, err
}

func (t *tx) readHistory(request *registryv1.HoldHistoryRequest) *registryv1.HoldHistoryResponse {
	history, list := request.GetHistory(), "history"
	if history.GetCountsOnly() {
		list = "counted"
	}
	type entry struct {
		runID string
		at    time.Time
	}
	var entries []entry
	tooLong := func(size int) bool { return !history.GetCountsOnly() && size > serve.LargestRun }
	t.each(keyOf(list, history.GetKey()), func(key string, value []byte) bool {
		at := &timestamppb.Timestamp{}
		if t.decode(value, at); lastPart(key) != request.GetRunId() {
			entries = append(entries, entry{lastPart(key), at.AsTime()})
		}
		return !tooLong(len(entries) * serve.CallOverhead)
	})
	slices.SortFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	response, size := &registryv1.HoldHistoryResponse{}, len(entries)*serve.CallOverhead
	for i := 0; i < len(entries) && !tooLong(size); i++ {
		run := &registryv1.OpenRunResponse{}
		t.get(keyOf("run", entries[i].runID), run)
		calls := serve.CallsIn(run.GetState())
		response.Calls, size = append(response.Calls, calls...), size-serve.CallOverhead+serve.SizeOf(calls)
	}
	if tooLong(size) {
		return &registryv1.HoldHistoryResponse{TooLong: true}
	}
	return response
}
