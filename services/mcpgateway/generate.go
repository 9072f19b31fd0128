package mcpgateway

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

type generateInput struct {
	agentInput
	Count int32  `json:"count,omitempty" jsonschema:"How many drafts to ask for; 5 by default, and up to 20."`
	Model string `json:"model,omitempty" jsonschema:"PROVIDER/MODEL of the writer. By default it is the agent's own."`
}

func generateScenarios(ctx context.Context, c *call, in generateInput) (object, error) {
	response, err := c.api.GenerateScenarios(
		ctx,
		&registryv1.GenerateScenariosRequest{
			Request: &gatev1.GateRequest{Project: in.Project, Name: in.Name, Model: in.Model},
			Count:   in.Count,
		},
	)
	if err != nil {
		return nil, err
	}
	result := plainjson.Of(response)
	result["link"] = c.link("agents", in.Name)
	return result, nil
}
