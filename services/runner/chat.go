package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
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
	// A client that has gone away does not stop the turn.
	done, err := r.engine.Chat(opened, serve.Turn{
		Agent: request.GetServerAgent(), Message: request.GetMessage(),
		Client: serve.Client{RunKey: request.RunKey, Observe: func(step *gatev1.Step, _ func() *mask.Mask) {
			if event := eventOf(step); event != nil {
				_ = stream.Send(event)
			}
		}},
		Begin: func(ctx context.Context, served *serve.Version, a *bundle.Agent) (play serve.Play, err error) {
			v, err := r.open(ctx, served.Serving)
			if err != nil {
				return play, err
			}
			_ = stream.Send(started(opened.GetRun(), v.dummy()))
			if play.Models = v.models(a.Name); request.GetStreamTokens() {
				play.Router = tokenRouter{r.Router, stream}
			}
			play.Script, err = r.script(ctx, v, opened.GetRun().GetCallerJson(), request.GetMessage())
			return play, err
		},
	})
	if err != nil {
		return err
	}
	return stream.Send(&runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Done{Done: done}})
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
	if used := serve.Used(step); used != nil {
		return &runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Tool{Tool: used}}
	}
	return nil
}

func repeatedSteps(opened *registryv1.OpenRunResponse) []*gatev1.Step {
	return slices.DeleteFunc(
		slices.Clone(opened.GetState().GetTrace()),
		func(step *gatev1.Step) bool { return step.GetTurn() != opened.GetRepeatedTurn() },
	)
}

// repeat answers an idempotency key from the stored turn. One that failed still shows its run and its calls.
func repeat(opened *registryv1.OpenRunResponse, message string, stream runnerv1.ChatService_ChatServer) error {
	run, steps := opened.GetRun(), repeatedSteps(opened)
	if len(steps) > 0 && steps[0].GetUser() != message {
		steps = nil // The turn was never stored, and another took its number.
	}
	var last *gatev1.ModelStep
	if len(steps) > 0 {
		last = steps[len(steps)-1].GetModel()
	}
	err := stream.Send(started(run, modelname.IsDummy(last.GetModel())))
	for _, step := range steps {
		if event := eventOf(step); event != nil {
			err = errors.Join(err, stream.Send(event))
		}
	}
	if last == nil || last.GetError() != "" {
		return status.Errorf(codes.FailedPrecondition, "the first request with this key got no reply; go on with "+
			"run %s under a new key, so that the agent knows what it has done", run.GetId())
	}
	done := serve.Summary(run.GetId(), opened.GetState().GetTrace(), opened.GetRepeatedTurn())
	return errors.Join(err, stream.Send(&runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Done{Done: done}}))
}
