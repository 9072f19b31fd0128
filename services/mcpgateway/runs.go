package mcpgateway

import (
	"context"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

type chatInput struct {
	agentInput
	Message string `json:"message" jsonschema:"What the user says."`
	RunID   string `json:"run_id,omitempty" jsonschema:"The conversation to go on with. Leave it out to start one."`
}

func chatWithAgent(ctx context.Context, c *call, in chatInput) (object, error) {
	// Two such headers join into text that is not JSON, which the API refuses.
	caller := strings.Join(c.request.Extra.Header.Values(mcpserve.CallerHeader), ",")
	turn, err := apiclient.Chat(ctx, c.api, &runnerv1.ChatRequest{
		Project: in.Project, Agent: in.Name, RunId: in.RunID, Message: in.Message, CallerJson: caller,
	}, func(*runnerv1.ChatResponse) {})
	if turn.Started == nil {
		return nil, err
	}
	// A turn that failed still shows its calls, since they may have taken effect.
	result := turn.JSON()
	result["link"] = c.link("runs", turn.Started.GetRunId())
	return result, err
}

type runInput struct {
	RunID string `json:"run_id" jsonschema:"From chat_with_agent or list_pending_approvals."`
}

func getRun(ctx context.Context, c *call, in runInput) (object, error) {
	response, err := c.api.GetRun(ctx, &registryv1.GetRunRequest{RunId: in.RunID})
	if err != nil {
		return nil, err
	}
	result := reportjson.OfRun(response)
	result["link"] = c.link("runs", response.GetRun().GetId())
	return result, nil
}
