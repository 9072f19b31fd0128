package mcpgateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/mcpgateway/internal/yamltext"
)

const pageSize = 25

type (
	agentSource     struct{ yamltext.Source }
	scenariosSource struct{ yamltext.Source }
)

type draftInput struct {
	inProject
	Agent     agentSource     `json:"agent" jsonschema:"The agent, as an object or YAML text. Keys: name, goal, profile, tools (a list of names), instructions, and optionally inherit (a list of blocks), test_packs, team, max_steps and gate {min_pass_rate, runs_per_scenario, max_violation_rate}. Names come from list_library and list_test_packs."`
	Scenarios scenariosSource `json:"scenarios,omitempty" jsonschema:"All of the agent's own scenarios, as a list of objects, or as YAML text with --- between them. Each has name, conversation and assert, and optionally caller, setup, may_change, approvals, reference and violation."`
}

// A problem also says where it is in the arguments, since a model that sent objects never saw the files.
type problem struct {
	reportjson.Problem
	At string `json:"at,omitempty"`
}

func (c *call) putAgent(ctx context.Context, in draftInput, validateOnly bool) (object, error) {
	name, err := in.Agent.Name()
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	response, err := c.api.PutAgent(ctx, &registryv1.PutAgentRequest{
		Project: in.Project, Name: name, AgentYaml: in.Agent.Text, ScenariosYaml: in.Scenarios.Text,
		ValidateOnly: validateOnly,
	})
	if err != nil {
		return nil, err
	}
	problems := []problem{}
	for _, p := range reportjson.OfProblems(response.GetProblems()) {
		placed := problem{Problem: p}
		switch p.File {
		case "agents/" + name + "/agent.yaml":
			_, path := in.Agent.Find(int(p.Line), int(p.Column))
			placed.At = "agent" + path
		case "agents/" + name + "/scenarios/scenarios.yaml":
			document, path := in.Scenarios.Find(int(p.Line), int(p.Column))
			placed.At = fmt.Sprintf("scenarios[%d]%s", document, path)
		}
		problems = append(problems, placed)
	}
	result := object{
		"project":  response.GetProject(),
		"name":     name,
		"valid":    len(problems) == 0,
		"problems": problems,
		"link":     c.link("agents", response.GetProject()),
	}
	if len(problems) == 0 {
		result["scenarios"] = response.GetScenarios()
	}
	if len(problems) == 0 && !validateOnly { // One that was not stored has no page.
		result["link"] = c.link("agents", response.GetProject(), name)
	}
	return result, nil
}

func validateAgent(ctx context.Context, c *call, in draftInput) (object, error) {
	return c.putAgent(ctx, in, true)
}

func createAgent(ctx context.Context, c *call, in draftInput) (object, error) {
	result, err := c.putAgent(ctx, in, false)
	if err == nil && result["valid"] != true {
		err = errors.New("nothing was stored; mend the problems and call create_agent again")
	}
	return result, err
}

func invalidDeploy(problems []*gatev1.Problem) (object, error) {
	return object{"valid": false, "problems": reportjson.OfProblems(problems)},
		errors.New("nothing was deployed; mend the problems, store the agent and deploy again")
}

type listAgentsInput struct {
	Project   string `json:"project,omitempty" jsonschema:"List only this project's."`
	Team      string `json:"team,omitempty" jsonschema:"List only this team's."`
	PageToken string `json:"page_token,omitempty" jsonschema:"The next_page_token of the page before."`
}

func listAgents(ctx context.Context, c *call, in listAgentsInput) (object, error) {
	response, err := c.api.ListAgents(
		ctx,
		&registryv1.ListAgentsRequest{Project: in.Project, Team: in.Team, PageSize: pageSize, PageToken: in.PageToken},
	)
	if err != nil {
		return nil, err
	}
	agents := []object{}
	for _, agent := range response.GetAgents() {
		entry := plainjson.Of(agent)
		if latest := agent.GetLatest(); latest != nil {
			entry["latest"] = object{
				"version": latest.GetNumber(),
				"state":   plainjson.Enum(latest.GetState()),
				"verdict": plainjson.Enum(latest.GetVerdict()),
				"models":  latest.GetModels(),
			}
		}
		entry["link"] = c.link("agents", agent.GetProject(), agent.GetName())
		agents = append(agents, entry)
	}
	return object{"agents": agents, "next_page_token": response.GetNextPageToken()}, nil
}
