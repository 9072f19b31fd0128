package serve

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var errLongRun = status.Errorf(
	codes.FailedPrecondition, "the conversation is past the limit of %d MiB; start a new one", LargestRun>>20,
)

// A Call is one that a client makes itself.
type Call struct {
	Client
	Tool, Arguments string
	// Note, if set, is stored before the call as the user's words.
	Note string
}

// Call makes a call in a run, which it then lets go. A run that has no holder is new, and is given its id.
func (e *Engine) Call(opened *registryv1.OpenRunResponse, call Call) (result Result, err error) {
	onRecord := false
	err = e.hold(opened, call.Client, func(ctx context.Context, s *session) (string, error) {
		if proto.Size(s.state()) > LargestRun {
			return "", errLongRun
		}
		if s.talk.Turn++; call.Note != "" {
			s.talk.Trace = append(s.talk.Trace, &gatev1.Step{Turn: s.talk.Turn, Kind: &gatev1.Step_User{User: call.Note}})
		}
		err := s.talk.Call(ctx, &modelv1.ToolCall{Tool: call.Tool, Arguments: call.Arguments})
		step := s.talk.Trace[len(s.talk.Trace)-1].GetCall()
		if s.talk.Messages, result = nil, (Result{step, s.passed}); err != nil {
			step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, status.Convert(err).Message()
			return "failed", err
		}
		onRecord = step.GetCallId() != ""
		return Summary(s.run.GetId(), s.talk.Trace, s.talk.Turn).GetOutcome(), nil
	})
	if err != nil && onRecord {
		// The call may have taken effect, and a client that got an error would make it again.
		slog.Error("the end of a call could not be stored", "tool", call.Tool, "error", err)
		return result, nil
	}
	return result, err
}

// A Turn is one user message.
type Turn struct {
	Client
	// Agent may be empty in a conversation that has begun, or for an agent that is served under its own name.
	Agent, Message string
	// Begin is called once the turn is sure to be played.
	Begin func(context.Context, *Version, *bundle.Agent) (Play, error)
}

// Play says how a turn's model is called.
type Play struct {
	// Models has the one to ask, then those to fall back to.
	Models []string
	// Router, if set, takes the place of the engine's.
	Router agent.Router
	// Script is for a dummy.
	Script *modelv1.Script
}

// Chat plays a turn in a run, which it then lets go. The summary is set if the turn began, even with an
// error, since its calls may have taken effect.
func (e *Engine) Chat(opened *registryv1.OpenRunResponse, turn Turn) (done *runnerv1.Done, err error) {
	err = e.hold(opened, turn.Client, func(ctx context.Context, s *session) (string, error) {
		if err := s.speakAs(cmp.Or(turn.Agent, s.agentName, s.run.GetAgent())); err != nil {
			return "", err
		}
		if proto.Size(s.state()) > LargestRun {
			return "", errLongRun
		}
		play, err := turn.Begin(ctx, s.version, s.talk.Agent)
		if err != nil {
			return "", err
		}
		s.talk.Models, s.talk.Router = play.Models, cmp.Or(play.Router, s.talk.Router)
		err = s.survive(func() error { return s.talk.Say(ctx, turn.Message, play.Script) })
		if done = Summary(s.run.GetId(), s.talk.Trace, s.talk.Turn); err != nil {
			return "failed", NoReply(s.run.GetId(), status.Convert(err).Message())
		}
		return done.GetOutcome(), nil
	})
	if err != nil && done != nil {
		done.Outcome = "failed"
	}
	return done, err
}

// NoReply is the error of a turn that began and failed.
func NoReply(runID, cause string) error {
	return status.Errorf(codes.Unavailable, "run %s has no reply, and its calls so far stand: %s", runID, cause)
}

func (s *session) speakAs(name string) error {
	a := s.version.Bundle.Agent(name)
	switch {
	case a == nil && name == s.run.GetAgent():
		return status.Errorf(codes.InvalidArgument, "%s is a server, not an agent", name)
	case a == nil:
		return status.Errorf(codes.InvalidArgument, "%s has no agent %.100q", s.run.GetAgent(), name)
	case a.External != nil:
		return status.Errorf(codes.FailedPrecondition,
			"%s is an external agent, so Shipyard cannot chat as it; talk to its own application", name)
	case len(s.talk.Trace) > 0 && s.agentName != name:
		return status.Errorf(codes.InvalidArgument, "run %s is not a conversation with %s", s.run.GetId(), name)
	}
	s.agentName, s.talk.Agent, s.talk.Run.Tools = name, a, a.Tools
	return nil
}

// Used describes a finished call to a client. It is nil for any other step.
func Used(step *gatev1.Step) *runnerv1.ToolUsed {
	call := step.GetCall()
	if call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED {
		return nil
	}
	used := &runnerv1.ToolUsed{Tool: call.GetTool(), Outcome: toolcall.OutcomeName(call.GetOutcome())}
	if unfinished(call) {
		used.CallId = call.GetCallId()
	}
	return used
}

// Summary describes a run as it stood after a turn.
func Summary(runID string, trace []*gatev1.Step, turn int32) *runnerv1.Done {
	done := &runnerv1.Done{RunId: runID, Outcome: "answered", Usage: &modelv1.Usage{}}
	worse := func(outcome string) {
		order := []string{"answered", "blocked", "awaiting_approval", "failed"}
		done.Outcome = order[max(slices.Index(order, outcome), slices.Index(order, done.GetOutcome()))]
	}
	for _, step := range trace {
		if model := step.GetModel(); model != nil && step.GetTurn() == turn {
			agent.AddUsage(done.GetUsage(), model.GetUsage())
			done.Reply = model.GetText()
		}
		switch outcome := step.GetCall().GetOutcome(); {
		case step.GetTurn() > turn:
		case outcome == gatev1.Outcome_OUTCOME_BLOCKED:
			worse("blocked")
		case outcome == gatev1.Outcome_OUTCOME_PENDING:
			worse("awaiting_approval")
		case outcome == gatev1.Outcome_OUTCOME_UNKNOWN, outcome == gatev1.Outcome_OUTCOME_BROKEN && step.GetTurn() == turn:
			worse("failed")
		}
	}
	return done
}
