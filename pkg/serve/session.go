package serve

import (
	"cmp"
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	renewEvery   = 4 * time.Second
	longestHold  = 30 * time.Minute
	closingLimit = 10 * time.Second
)

// A session is one hold of a run: a call, a turn, or the carrying out of an approved call.
type session struct {
	engine  *Engine
	version *Version
	client  Client
	talk    agent.Conversation
	run     *registryv1.Run
	holder  string
	// agentName is empty in a run of calls that a client makes itself.
	agentName string
	// history is nil if the run shares none. entered means that the store has the run in it.
	history *registryv1.History
	entered bool

	// A hold is renewed from another goroutine, so saves take turns.
	saving               sync.Mutex
	stored, holdsHistory atomic.Bool

	// The rest is about the call that is under way.

	// open is its record as the store has it, and ending is the change to it that the next save makes.
	open   *registryv1.StoredCall
	ending *registryv1.CallMove
	// approved means that it was stored and waited.
	approved bool
	// outage means that it could not keep a connection to its database, or reach its upstream.
	outage bool
	passed *mcp.CallToolResult
	// abandon is set while it has a database session.
	abandon func()
}

// hold runs work while it keeps a run held. A run with no holder is new, and is stored when that is first
// needed. Work returns the run's outcome, or "" to leave the run as it was.
func (e *Engine) hold(
	opened *registryv1.OpenRunResponse,
	client Client,
	work func(context.Context, *session) (outcome string, err error),
) error {
	ctx, cancel := context.WithTimeout(e.Life, longestHold)
	defer cancel()
	client.Context = cmp.Or(client.Context, ctx)
	s := &session{engine: e, client: client, run: opened.GetRun(), holder: opened.GetHolder()}
	if s.stored.Store(s.holder != ""); s.holder == "" {
		s.run.Id, s.holder = NewID(), NewID()
	}
	defer time.AfterFunc(renewEvery, func() { s.renew(ctx, cancel) }).Stop()

	closing := &registryv1.SaveRunRequest{Close: true, ReleaseHistory: true}
	err := s.survive(func() (err error) {
		if err := s.restore(ctx, opened); err != nil {
			return err
		}
		if closing.Outcome, err = work(ctx, s); closing.GetOutcome() != "" {
			s.fill(closing)
		}
		return err
	})
	if !s.holds() && closing.GetEntry() == nil && (closing.GetState() == nil || !e.KeepsEveryRun) {
		return err
	}
	last, done := context.WithTimeout(context.WithoutCancel(ctx), closingLimit)
	defer done()
	if _, saveErr := s.save(last, closing); saveErr != nil {
		return status.Errorf(
			codes.Unavailable, "run %s could not be stored: %s", s.run.GetId(), status.Convert(saveErr).Message(),
		)
	}
	return err
}

func (s *session) holds() bool { return s.stored.Load() || s.holdsHistory.Load() }

// survive makes a panic end only this work. A write that was recorded is looked into, as after a crash.
func (s *session) survive(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a live call panicked", "run", s.run.GetId(), "cause", cause, "stack", string(debug.Stack()))
			if s.abandon != nil {
				s.abandon()
			}
			err = status.Errorf(codes.Internal, "the server had an internal error in run %s", s.run.GetId())
		}
	}()
	return work()
}

func (s *session) renew(ctx context.Context, lose func()) {
	for ctx.Err() == nil {
		var err error
		if s.saving.Lock(); s.holds() {
			_, err = s.send(ctx, &registryv1.SaveRunRequest{})
		}
		if s.saving.Unlock(); status.Code(err) == codes.Aborted {
			lose()
		}
		select {
		case <-time.After(renewEvery):
		case <-ctx.Done():
		}
	}
}

func (s *session) restore(ctx context.Context, opened *registryv1.OpenRunResponse) (err error) {
	if s.version, err = s.engine.Open(ctx, opened.GetServing()); err != nil {
		return err
	}
	state := opened.GetState()
	s.talk = agent.Conversation{
		Router: s.engine.Router, Messages: state.GetMessages(), Trace: state.GetTrace(), Turn: s.run.GetTurns(),
		Observe: func(step *gatev1.Step) error { return s.observe(ctx, step) },
		Run: &toolcall.Run{
			Toolbox: s.version.Toolbox, Env: s, Router: s.engine.Router, Tools: s.version.DirectTools(),
			Caller: exact.Object(s.run.GetCallerJson()), Ignore: s.version.Serving.GetRowRules().GetIgnore(),
		},
	}
	if s.agentName = state.GetAgent(); s.agentName != "" {
		s.talk.Run.Tools = nil // The agent may have left its server.
		_ = s.speakAs(s.agentName)
	}
	if s.version.Sandbox {
		s.talk.Run.Env = standIns{s}
	}
	if key := s.client.RunKey; key != nil {
		s.history = s.engine.historyOf(s.run, *key)
	}
	return s.catchUp(ctx)
}

// observe sees a call both before it is made and after.
func (s *session) observe(ctx context.Context, step *gatev1.Step) (err error) {
	switch call := step.GetCall(); {
	case call == nil:
	case call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED:
		step.UnixMillis, s.passed, s.outage = time.Now().UnixMilli(), nil, false
		if err := s.takeTurn(ctx, call); err != nil {
			return err
		}
	// The turn goes on, so the end of the hold cannot store this. A denial is for the audit chain.
	case s.agentName != "" && (s.holdsHistory.Load() || toolcall.Denied(call)):
		_, err = s.save(ctx, s.fill(&registryv1.SaveRunRequest{ReleaseHistory: true}))
	case s.agentName != "" && s.ending != nil:
		_, err = s.save(ctx, &registryv1.SaveRunRequest{}) // The run was stored with the intent.
	}
	if s.client.Observe != nil {
		s.client.Observe(step, s.mask)
	}
	return err
}

// mask knows the sensitive values of the run so far.
func (s *session) mask() *mask.Mask {
	if s.version.Mask == nil {
		return nil
	}
	return mask.For(s.version.Bundle, s.talk.Trace, nil)
}

func (s *session) state() *registryv1.RunState {
	return &registryv1.RunState{Messages: s.talk.Messages, Trace: s.talk.Trace, Agent: s.agentName}
}

// fill adds the run as it stands.
func (s *session) fill(request *registryv1.SaveRunRequest) *registryv1.SaveRunRequest {
	if request.State, request.Entry = s.state(), s.entry(); s.engine.KeepsEveryRun {
		request.MaskedTrace = s.mask().Trace(s.talk.Trace)
	}
	return request
}

// save also stores the ending of the last call, so that it and any release are one transaction.
func (s *session) save(ctx context.Context, request *registryv1.SaveRunRequest) (callID string, err error) {
	s.saving.Lock()
	defer s.saving.Unlock()
	if s.ending != nil && request.GetMove() == nil && request.GetCall() == nil {
		request.Move, s.ending = s.ending, nil
		if _, err := s.send(ctx, request); status.Code(err) != codes.FailedPrecondition {
			return "", err
		}
		// An earlier change was made though its answer was lost. The record stays, and is looked into.
		request.Move = nil
	}
	return s.send(ctx, request)
}

func (s *session) send(ctx context.Context, request *registryv1.SaveRunRequest) (callID string, err error) {
	if request.RunId, request.Holder = s.run.GetId(), s.holder; !s.stored.Load() {
		request.Start = s.run
	}
	if s.holdsHistory.Load() {
		request.HeldHistory = s.history.GetKey()
	}
	response, err := s.engine.Store.SaveRun(ctx, request)
	if status.Code(err) == codes.AlreadyExists {
		return "", toolcall.Refusal(status.Convert(err).Message()) // The model may hear why a repeat is refused.
	}
	if err == nil {
		s.stored.Store(true)
	}
	if err == nil && request.GetReleaseHistory() {
		s.holdsHistory.Store(false)
	}
	return response.GetCallId(), err
}
