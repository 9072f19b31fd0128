package runner

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// admit gives an external agent's tools only to a run of the code that passed, and such a run nothing else.
func (v *version) admit(token *registryv1.Token) error {
	switch agent, grant := v.Bundle.ExternalAgent(), token.GetRun(); {
	case agent == nil && grant == nil:
		return nil
	case grant == nil:
		return status.Errorf(
			codes.PermissionDenied,
			"%s is an external agent; open a run with POST /v1/agents/%[1]s/runs, and use that run's token",
			agent.Name,
		)
	case agent == nil || agent.Name != grant.GetAgent() || agent.External.CodeDigest != grant.GetCodeDigest() ||
		modelname.IsDummy(agent.Models[0].Name):
		return status.Error(codes.PermissionDenied, "the run was opened for another agent, or for code that is no longer live")
	}
	return nil
}

func (r *Runner) externalTools(v *version, agent *bundle.Agent) (tools []*runnerv1.OfferedTool, err error) {
	for _, name := range agent.Tools {
		definition, err := mcpserve.DefineForAgent(v.Bundle, v.Toolbox, name)
		if err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "tool %s: %v", name, err)
		}
		tools = append(
			tools,
			&runnerv1.OfferedTool{Name: definition.Name, DefinitionJson: exact.String(definition), Available: r.toolAvailable(v, name)},
		)
	}
	return tools, nil
}
