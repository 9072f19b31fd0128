package apiclient

import (
	"context"
	"errors"
	"io"
	"maps"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/plainjson"
)

// Watch follows a gate to its end. It returns either the whole report or the project's problems.
func Watch(ctx context.Context, api registryv1.RegistryServiceClient, id string, progress func(*registryv1.Progress)) (*gatev1.Report, []*gatev1.Problem, error) {
	stream, err := api.WatchGate(ctx, &registryv1.WatchGateRequest{GateId: id})
	if err != nil {
		return nil, nil, err
	}
	var report *gatev1.Report
	for {
		message, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && report != nil:
			return report, nil, nil
		case err != nil:
			return nil, nil, err
		case len(message.GetProblems()) > 0:
			return nil, message.GetProblems(), nil
		case message.GetProgress() != nil:
			progress(message.GetProgress())
		case message.GetReport() != nil:
			report = message.GetReport()
		}
		for _, placed := range message.GetAttempts() {
			scenario := report.GetLanes()[placed.GetLane()].GetScenarios()[placed.GetScenario()]
			scenario.Attempts = append(scenario.Attempts, placed.GetAttempt())
		}
	}
}

// A Turn is the events of one answered message.
type Turn struct {
	Started *runnerv1.Started
	Tools   []*runnerv1.ToolUsed
	Done    *runnerv1.Done
}

// Chat sends one message, shows each event to see, and returns once the turn is stored.
func Chat(ctx context.Context, api runnerv1.ChatServiceClient, request *runnerv1.ChatRequest, see func(*runnerv1.ChatResponse)) (turn Turn, err error) {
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
	return turn, err
}

// JSON is the turn as one object.
func (t Turn) JSON() map[string]any {
	object, tools := plainjson.Of(t.Started), []any{}
	maps.Copy(object, plainjson.Of(t.Done))
	for _, tool := range t.Tools {
		tools = append(tools, plainjson.Of(tool))
	}
	object["tools"] = tools
	return object
}
