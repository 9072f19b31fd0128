package mcpgateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

type containerInput struct {
	inProject
	Name   string `json:"name" jsonschema:"The server's name."`
	Target string `json:"target,omitempty" jsonschema:"A target in place of the server's own."`
}

func (in containerInput) place() *registryv1.Place {
	return &registryv1.Place{Project: in.Project, Target: in.Target}
}

func listServers(ctx context.Context, c *call, in inProject) (object, error) {
	response, err := c.api.ListServers(ctx, &registryv1.ListServersRequest{Place: &registryv1.Place{Project: in.Project}})
	if err != nil {
		return nil, err
	}
	return plainjson.Of(response), nil
}

func serverStatus(ctx context.Context, c *call, in containerInput) (object, error) {
	if in.Name == "" {
		return nil, errors.New("the name is empty")
	}
	response, err := c.api.ListServers(ctx, &registryv1.ListServersRequest{Place: in.place(), Name: in.Name})
	if err != nil {
		return nil, err
	}
	return plainjson.Of(response.GetServers()[0]), nil
}

func listTargets(ctx context.Context, c *call, in inProject) (object, error) {
	response, err := c.api.ListTargets(ctx, &registryv1.ListTargetsRequest{Place: &registryv1.Place{Project: in.Project}})
	if err != nil {
		return nil, err
	}
	return plainjson.Of(response), nil
}

type logsInput struct {
	containerInput
	Lines int32 `json:"lines,omitempty" jsonschema:"How many. By default 200."`
}

func serverLogs(ctx context.Context, c *call, in logsInput) (object, error) {
	response, err := c.api.GetLogs(ctx, &registryv1.GetLogsRequest{Place: in.place(), Name: in.Name, Lines: in.Lines})
	if err != nil {
		return nil, err
	}
	return plainjson.Of(response), nil
}

func stopServer(ctx context.Context, c *call, in containerInput) (object, error) {
	response, err := c.api.StopServer(ctx, &registryv1.StopServerRequest{Place: in.place(), Name: in.Name})
	if err != nil {
		return nil, err
	}
	return plainjson.Of(response.GetContainer()), nil
}

func deleteServer(ctx context.Context, c *call, in containerInput) (object, error) {
	request := &registryv1.DeleteServerRequest{Place: in.place(), Name: in.Name, DryRun: !c.asked()}
	if c.asked() {
		agreed, err := c.confirmed()
		if request.PlanDigest = agreed.Plan; err != nil {
			return nil, err
		}
	}
	response, err := c.api.DeleteServer(ctx, request)
	if err != nil {
		return nil, err
	}
	if c.asked() {
		return object{"name": in.Name, "deleted": true, "steps": response.GetSteps()}, nil
	}
	lines := []string{"Delete the server " + shown(in.Name) + "? This will:", ""}
	for _, step := range response.GetSteps() {
		lines = append(lines, "- "+shown(step))
	}
	return nil, c.ask(ticket{Plan: response.GetPlanDigest()}, "Delete it", lines...)
}

type runServerInput struct {
	containerInput
	GateID  string `json:"gate_id,omitempty" jsonschema:"From shipyard_ship. Without it, the server is gated again as it is now."`
	Port    int32  `json:"port,omitempty" jsonschema:"A port in place of the server's own."`
	Network string `json:"network,omitempty" jsonschema:"bridge or host. By default host only where that is the way to a dependency on loopback."`
}

// runServer makes the token as it asks. The token is in the question alone, and the ticket has its hash.
func runServer(ctx context.Context, c *call, in runServerInput) (object, error) {
	request := &registryv1.RunServerRequest{
		GateId:  in.GateID,
		Target:  in.Target,
		Port:    in.Port,
		Network: in.Network,
		DryRun:  !c.asked(),
	}
	if c.asked() {
		agreed, err := c.confirmed()
		if request.GateId, request.PlanDigest, request.TokenSha256 = agreed.Gate, agreed.Plan, agreed.TokenHash; err != nil {
			return nil, err
		}
	} else if in.GateID == "" {
		passed, result, err := c.gateServer(ctx, in.Project, in.Name)
		if request.GateId = passed; passed == "" {
			return result, errors.Join(errors.New("nothing was started, because the server did not pass its gate"), plainError(err))
		}
	}
	response, err := c.api.RunServer(ctx, request)
	plan := response.GetPlan()
	switch {
	case err != nil:
		return nil, err
	case response.GetContainer().GetState() == registryv1.ContainerState_CONTAINER_STATE_FAILED:
		return plainjson.Of(response), errors.New("the container did not start")
	case c.asked():
		return plainjson.Of(response), nil
	case plan.GetName() != in.Name:
		return nil, fmt.Errorf("gate %s is of %s, not of %.100q", in.GateID, plan.GetName(), in.Name)
	case len(plan.GetBlockers()) > 0:
		return plainjson.Of(response), errors.New("nothing was started: " + strings.Join(plan.GetBlockers(), "; "))
	}
	token := apiclient.NewServerToken()
	return nil, c.ask(
		ticket{Gate: request.GetGateId(), Plan: plan.GetDigest(), TokenHash: apiclient.HashServerToken(token)},
		"Run it",
		runQuestion(plan, token)...)
}

func plainError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(status.Convert(err).Message())
}

func runQuestion(plan *registryv1.RunPlan, token string) []string {
	lines := []string{
		fmt.Sprintf(
			"Run the server %s of project %s on target %s?",
			shown(plan.GetName()),
			shown(plan.GetProject()),
			shown(plan.GetTarget().GetName()),
		),
		"",
		"- Command: " + shown(plan.GetCommand()),
		"- Engine: " + shown(plan.GetTarget().GetDetail()),
		"- Bundle: " + shown(plan.GetBundleDigest()),
		"- URL: " + shown(plan.GetUrl()),
	}
	if plan.GetReplaces() != "" {
		lines = append(lines, "- Replaces the container of: "+shown(plan.GetReplaces()))
	}
	for _, note := range plan.GetNotes() {
		lines = append(lines, "- Note: "+shown(note))
	}
	return append(lines, "", "Its token will be `"+token+"`. Copy it now: it is stored nowhere, and the assistant is not told it.")
}

var statusResource = &mcp.Resource{
	URI:         "shipyard://status",
	Name:        "status",
	Title:       "Servers' status",
	MIMEType:    "application/json",
	Description: "Every server of each project that the token can see: its container's state, and the sources that changed since it was gated.",
}

func readStatus(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	api := identityOf(request).api
	listed, err := api.ListProjects(ctx, &registryv1.ListProjectsRequest{})
	if err != nil {
		return nil, plainError(err)
	}
	projects := []object{}
	for _, project := range listed.GetProjects() {
		entry := object{}
		request := &registryv1.ListServersRequest{Place: &registryv1.Place{Project: project}}
		if response, err := api.ListServers(ctx, request); err == nil {
			entry = plainjson.Of(response)
		} else {
			entry["error"] = status.Convert(err).Message()
		}
		entry["project"], projects = project, append(projects, entry)
	}
	return &mcp.ReadResourceResult{
		Contents: []*mcp.ResourceContents{
			{URI: statusResource.URI, MIMEType: statusResource.MIMEType, Text: exact.String(object{"projects": projects})},
		},
	}, nil
}
