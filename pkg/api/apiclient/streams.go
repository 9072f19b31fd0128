package apiclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// An Outcome is either a gate's whole report or its project's problems.
type Outcome struct {
	Report   *gatev1.Report
	Problems []*gatev1.Problem
}

// Add takes in one message of a gate's stream.
func (o *Outcome) Add(message *registryv1.WatchGateResponse) {
	o.Report, o.Problems = cmp.Or(message.GetReport(), o.Report), append(o.Problems, message.GetProblems()...)
	for _, placed := range message.GetAttempts() {
		scenario := o.Report.GetLanes()[placed.GetLane()].GetScenarios()[placed.GetScenario()]
		scenario.Attempts = append(scenario.Attempts, placed.GetAttempt())
	}
}

// watchPatience is how long a watch goes on trying while its server answers that it is unavailable.
const watchPatience = 30 * time.Second

// Watch follows a gate to its end, on another replica if one goes away.
func Watch(
	ctx context.Context,
	api registryv1.RegistryServiceClient,
	id string,
	progress func(*registryv1.Progress),
) (*gatev1.Report, []*gatev1.Problem, error) {
	for heard := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		var outcome Outcome
		var reached peer.Peer
		stream, err := api.WatchGate(ctx, &registryv1.WatchGateRequest{GateId: id}, grpc.Peer(&reached))
		for err == nil {
			var message *registryv1.WatchGateResponse
			if message, err = stream.Recv(); message.GetProgress() != nil {
				heard = time.Now()
				progress(message.GetProgress())
			}
			outcome.Add(message)
		}
		if errors.Is(err, io.EOF) && (outcome.Report != nil || outcome.Problems != nil) {
			return outcome.Report, outcome.Problems, nil
		}
		if status.Code(err) != codes.Unavailable || reached.Addr == nil || ctx.Err() != nil ||
			time.Since(heard) > watchPatience {
			return nil, nil, err
		}
	}
}

// A Turn is the events of one message.
type Turn struct {
	Started *runnerv1.Started
	Tools   []*runnerv1.ToolUsed
	Done    *runnerv1.Done
	// Failure says why there is no reply.
	Failure string
}

// Chat sends one message, shows each event to see, and returns once the turn is stored. A turn that began
// and failed has its calls and a Done with its run, besides the error.
func Chat(
	ctx context.Context,
	api runnerv1.ChatServiceClient,
	request *runnerv1.ChatRequest,
	see func(*runnerv1.ChatResponse),
) (turn Turn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.Chat(ctx, request)
	for err == nil && turn.Done == nil {
		var event *runnerv1.ChatResponse
		if event, err = stream.Recv(); event.GetTool() != nil {
			turn.Tools = append(turn.Tools, event.GetTool())
		} else if event.GetStarted() != nil {
			turn.Started = event.GetStarted()
		}
		turn.Done = event.GetDone()
		see(event)
	}
	if err != nil && turn.Started != nil {
		turn.Done = &runnerv1.Done{RunId: turn.Started.GetRunId(), Outcome: "failed"}
		turn.Failure = status.Convert(err).Message()
	}
	return turn, err
}

// JSON is the turn as one object.
func (t Turn) JSON() map[string]any {
	object, tools := plainjson.Of(t.Started), []any{}
	maps.Copy(object, plainjson.Of(t.Done))
	for _, tool := range t.Tools {
		tools = append(tools, plainjson.Of(tool))
	}
	if object["tools"] = tools; t.Failure != "" {
		object["error"] = t.Failure
	}
	return object
}
