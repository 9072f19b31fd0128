package mcpgateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/tool/builtin"
	"github.com/shipyard-dev/shipyard/services/mcpgateway/internal/yamltext"
)

func listShippable(ctx context.Context, c *call, in inProject) (object, error) {
	response, err := c.api.GetLibrary(ctx, &registryv1.GetLibraryRequest{Project: in.Project})
	if err != nil {
		return nil, err
	}
	library, lists := response.GetLibrary(), map[string][]object{"tools": {}, "drafts": {}, "agents": {}}
	for _, tool := range library.GetTools() {
		list := "tools"
		if exact.Object(tool.GetDefinition())["draft"] == true {
			list = "drafts"
		}
		lists[list] = append(lists[list], object{"name": tool.GetName(), "description": tool.GetDescription()})
	}
	for _, tool := range project.Read[project.Tool](builtin.Definitions) {
		if tool.Builtin.Value != builtin.Fetch {
			lists["tools"] = append(lists["tools"], object{"name": tool.Name.Value, "description": tool.Description.Value})
		}
	}
	for _, target := range library.GetTargets() {
		if !target.GetServer() {
			lists["agents"] = append(lists["agents"], object{"name": target.GetName(), "goal": target.GetGoal()})
		}
	}
	return object{
		"project": library.GetProject(),
		"tools":   lists["tools"],
		"drafts":  lists["drafts"],
		"agents":  lists["agents"],
	}, nil
}

// serverFields are those of a server's file, but for auto_run.
type serverFields struct {
	Name        string   `json:"name" jsonschema:"The server's name. With no other field, the server that the project has."`
	Description string   `json:"description,omitempty"`
	Version     string   `json:"version,omitempty" jsonschema:"By default 0.1.0."`
	Team        string   `json:"team,omitempty"`
	Tools       []string `json:"tools,omitempty" jsonschema:"Names from shipyard_list_shippable."`
	Agents      []string `json:"agents,omitempty" jsonschema:"Each is offered as the tool ask_NAME."`
	MaxRisk     string   `json:"max_risk,omitempty" jsonschema:"From L0 to L5, the default."`
	Transport   string   `json:"transport,omitempty" jsonschema:"http, stdio, or by default both."`
	Port        int32    `json:"port,omitempty" jsonschema:"By default 18282."`
	Target      string   `json:"target,omitempty" jsonschema:"From shipyard_targets. By default local."`
}

type serverInput struct {
	inProject
	serverFields
}

// checkServer validates a server, and stores it if it is new and that is wanted.
func (c *call) checkServer(ctx context.Context, in serverInput, validateOnly bool) (*bundlerv1.CheckResponse, error) {
	fields := exact.String(in.serverFields)
	if fields == exact.String(serverFields{Name: in.Name}) {
		if in.Name == "" {
			return nil, errors.New("the name is empty")
		}
		response, err := c.api.Validate(
			ctx,
			&registryv1.ValidateRequest{Request: &gatev1.GateRequest{Project: in.Project, Name: in.Name}},
		)
		return response.GetResult(), err
	}
	var file yamltext.Source
	if err := json.Unmarshal([]byte(fields), &file); err != nil {
		return nil, err
	}
	response, err := c.api.PutServer(
		ctx,
		&registryv1.PutServerRequest{Project: in.Project, Name: in.Name, Yaml: file.Text, ValidateOnly: validateOnly},
	)
	return response.GetResult(), err
}

// validation is the report of validate --json.
func validation(result *bundlerv1.CheckResponse) object {
	report := plainjson.Of(result)
	report["valid"], report["problems"] = len(result.GetProblems()) == 0, reportjson.OfProblems(result.GetProblems())
	return report
}

func validateServer(ctx context.Context, c *call, in serverInput) (object, error) {
	result, err := c.checkServer(ctx, in, true)
	if err != nil {
		return nil, err
	}
	return validation(result), nil
}

func shipServer(ctx context.Context, c *call, in serverInput) (object, error) {
	checked, err := c.checkServer(ctx, in, false)
	if err != nil {
		return nil, err
	}
	if len(checked.GetProblems()) > 0 {
		return validation(checked), errors.New("nothing was stored or shipped; mend the problems and call shipyard_ship again")
	}
	_, result, err := c.gateServer(ctx, in.Project, in.Name)
	if err == nil {
		result["shipping"] = validation(checked)["shipping"]
	}
	return result, err
}

// gateServer gives the gate's id only if it passed.
func (c *call) gateServer(ctx context.Context, project, name string) (passed string, result object, err error) {
	started, err := c.api.StartGate(
		ctx,
		&registryv1.StartGateRequest{Request: &gatev1.GateRequest{Project: project, Name: name, ToShip: true}},
	)
	if err != nil {
		return "", nil, err
	}
	report, problems, err := apiclient.Watch(ctx, c.api, started.GetGateId(), c.progress(ctx))
	if err != nil {
		return "", nil, err
	}
	if len(problems) > 0 {
		return "", object{"valid": false, "problems": reportjson.OfProblems(problems)},
			errors.New("nothing was shipped, because the server has problems")
	}
	gate, failures := reportjson.OfGate(report, 0), []object{}
	for _, s := range deciding(report) {
		if s.GetStatus() == gatev1.Status_STATUS_FAILED && len(failures) < mostFailures {
			failures = append(failures, explain(s))
		}
	}
	if report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
		passed = started.GetGateId()
	}
	return passed, object{
		"name": name, "gate_id": started.GetGateId(), "verdict": gate.Verdict, "reason": report.GetReason(),
		"bundle_digest": report.GetBundleDigest(),
		"passed":        gate.Passed, "failed": gate.Failed, "not_graded": gate.NotGraded, "skipped": gate.Skipped,
		"tools": gate.Tools, "unisolated": gate.Unisolated,
		"failures": failures, "link": c.link("gates", started.GetGateId()),
	}, nil
}
