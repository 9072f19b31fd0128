package serve

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var (
	errLongHistory = status.Errorf(codes.FailedPrecondition, "nothing was changed: this tool's policies read the "+
		"run's calls, which are past the limit of %d MiB; start another run", LargestRun>>20)
	errCancelled = status.Error(codes.Canceled, "nothing was changed: the call was cancelled")
)

// takeTurn waits for the client's other calls if this one's policies depend on them, and tells it what
// they were. Any other call reads and waits for nothing, so its cost does not grow with the history.
func (s *session) takeTurn(ctx context.Context, call *gatev1.CallStep) error {
	run, needs := s.talk.Run, s.version.Needs[call.GetTool()]
	run.Inherited, run.Counted = nil, nil
	// An agent's conditions read its own conversation, as they did in the gate.
	shown := needs.History && s.agentName == "" && !s.history.GetCountsOnly()
	if s.history == nil || !needs.Count && !shown {
		return nil
	}
	// The client may not end the wait, or the history could be left held by a request that was given up.
	held, err := s.engine.Store.HoldHistory(ctx, &registryv1.HoldHistoryRequest{
		History: &registryv1.History{Key: s.history.GetKey(), WindowMillis: s.history.GetWindowMillis(), CountsOnly: !shown},
		Holder:  s.holder, RunId: s.run.GetId(),
	})
	if err != nil {
		return err
	}
	if held.GetTooLong() {
		return errLongHistory
	}
	s.holdsHistory.Store(true)
	start := time.Now().UnixMilli() - s.history.GetWindowMillis()
	recent := slices.DeleteFunc(held.GetCalls(), func(step *gatev1.Step) bool { return step.GetUnixMillis() < start })
	earlier, err := s.upToDate(ctx, recent)
	if err != nil {
		return err
	}
	// A request that was repeated in several runs is one call.
	seen := map[string]bool{call.GetCallId(): true}
	for _, own := range run.Calls {
		seen[own.GetCallId()] = true
	}
	run.Counted = map[string]int{}
	for _, step := range earlier {
		if id := step.GetCallId(); id != "" && seen[id] {
			continue
		}
		seen[step.GetCallId()] = true
		waits := step.GetOutcome() == gatev1.Outcome_OUTCOME_PENDING
		if shown || waits && s.agentName == "" && !s.history.GetCountsOnly() {
			run.Inherited = append(run.Inherited, step)
		} else if toolcall.Counts(step) || waits {
			run.Counted[step.GetTool()]++
		}
	}
	if s.agentName == "" && s.client.Context.Err() != nil {
		return errCancelled
	}
	return nil
}

// entry describes the run to its history. It is nil if no policy could ask about the run's calls.
func (s *session) entry() *registryv1.HistoryEntry {
	if s.history == nil {
		return nil
	}
	entry := &registryv1.HistoryEntry{
		Key: s.history.GetKey(), WindowMillis: s.history.GetWindowMillis(), Size: int32(SizeOf(s.talk.Trace)),
	}
	for _, step := range s.talk.Trace {
		if call := step.GetCall(); call != nil {
			counts := s.version.Needs[call.GetTool()].Count && (toolcall.Counts(call) || unfinished(call))
			entry.Counted = entry.GetCounted() || counts
		}
	}
	shown := s.version.readsHistory && !s.history.GetCountsOnly() && entry.GetSize() > 0
	if s.entered = s.entered || shown || entry.GetCounted(); !s.entered {
		return nil
	}
	return entry
}
