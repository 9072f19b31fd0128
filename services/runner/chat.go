package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const longestMessage = 64 << 10

// Chat plays one user message. Done is sent only once the turn is stored.
func (r *Runner) Chat(request *runnerv1.ChatRequest, stream runnerv1.ChatService_ChatServer) error {
	token := access.From(stream.Context())
	switch message := request.GetMessage(); {
	case token == nil:
		return status.Error(codes.Unauthenticated, "this needs a token")
	case strings.TrimSpace(message) == "":
		return status.Error(codes.InvalidArgument, "the message is empty")
	case len(message) > longestMessage:
		return status.Errorf(codes.InvalidArgument, "the message is longer than the limit of %d KiB", longestMessage>>10)
	}
	opened, err := r.Records.OpenRun(context.WithoutCancel(stream.Context()), &registryv1.OpenRunRequest{
		Token: token, RunId: request.GetRunId(), Project: request.GetProject(), Agent: request.GetAgent(),
		CallerJson: request.GetCallerJson(),
		Simulated:  request.GetSimulated(), IdempotencyKey: request.GetIdempotencyKey(), Message: request.GetMessage(),
	})
	if err != nil {
		return err
	}
	if opened.GetRepeatedTurn() > 0 {
		return repeat(opened, request.GetMessage(), stream)
	}
	var done *runnerv1.Done
	if err := r.hold(opened, func(ctx context.Context, s *session) (string, error) {
		if err := s.speakAs(cmp.Or(request.GetServerAgent(), s.agentName, s.run.GetAgent())); err != nil {
			return "", err
		}
		// A client that has gone away does not stop the turn.
		_ = stream.Send(started(s.run, s.dummy()))
		s.Observe = func(step *gatev1.Step) (err error) {
			if event := eventOf(step); event != nil {
				_ = stream.Send(event)
			}
			if toolcall.Denied(step.GetCall()) {
				_, err = s.save(ctx, nil) // For the audit chain.
			}
			return err
		}
		script, err := r.script(ctx, s.version, s.run.GetCallerJson(), request.GetMessage())
		if err == nil {
			err = s.Say(ctx, request.GetMessage(), script)
		}
		if done = summary(s.run.GetId(), s.Trace, s.Turn); err != nil {
			done.Outcome = "failed"
		}
		return done.GetOutcome(), failure(s.run.GetId(), err)
	}); err != nil {
		return err
	}
	return stream.Send(&runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Done{Done: done}})
}

// failure names the run, since its earlier calls may have taken effect.
func failure(runID string, err error) error {
	if err == nil {
		return nil
	}
	return status.Errorf(codes.Unavailable, "run %s has no reply: %s", runID, status.Convert(err).Message())
}

func started(run *registryv1.Run, dummy bool) *runnerv1.ChatResponse {
	return &runnerv1.ChatResponse{
		Event: &runnerv1.ChatResponse_Started{
			Started: &runnerv1.Started{RunId: run.GetId(), Version: run.GetVersion(), Sandbox: run.GetSandbox(), Dummy: dummy},
		},
	}
}

func eventOf(step *gatev1.Step) *runnerv1.ChatResponse {
	if text := step.GetModel().GetText(); text != "" {
		return &runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Text{Text: text}}
	}
	if call := step.GetCall(); call.GetOutcome() != gatev1.Outcome_OUTCOME_UNSPECIFIED {
		used := &runnerv1.ToolUsed{Tool: call.GetTool(), Outcome: toolcall.OutcomeName(call.GetOutcome())}
		if unfinished(call) {
			used.CallId = call.GetCallId()
		}
		return &runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Tool{Tool: used}}
	}
	return nil
}

func summary(runID string, trace []*gatev1.Step, turn int32) *runnerv1.Done {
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

func repeatedSteps(opened *registryv1.OpenRunResponse) []*gatev1.Step {
	return slices.DeleteFunc(
		slices.Clone(opened.GetState().GetTrace()),
		func(step *gatev1.Step) bool { return step.GetTurn() != opened.GetRepeatedTurn() },
	)
}

// repeat answers an idempotency key from the stored turn.
func repeat(opened *registryv1.OpenRunResponse, message string, stream runnerv1.ChatService_ChatServer) error {
	run, turn, steps := opened.GetRun(), opened.GetRepeatedTurn(), repeatedSteps(opened)
	if len(steps) == 0 || steps[0].GetUser() != message || steps[len(steps)-1].GetModel() == nil ||
		steps[len(steps)-1].GetModel().GetError() != "" {
		return status.Errorf(
			codes.FailedPrecondition,
			"the first request with this key got no reply; go on with run %s under a new key, so that the agent knows what it has done",
			run.GetId(),
		)
	}
	err := stream.Send(started(run, modelname.IsDummy(steps[len(steps)-1].GetModel().GetModel())))
	for _, step := range steps {
		if event := eventOf(step); event != nil {
			err = errors.Join(err, stream.Send(event))
		}
	}
	return errors.Join(
		err,
		stream.Send(
			&runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Done{Done: summary(run.GetId(), opened.GetState().GetTrace(), turn)}},
		),
	)
}
