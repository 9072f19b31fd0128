package mcpgateway

import (
	"context"
	"errors"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/mcpgateway/internal/yamltext"
)

type toolSource struct{ yamltext.Source }

type draftToolInput struct {
	inProject
	Tool toolSource `json:"tool" jsonschema:"The tool with its tests, as an object or YAML text."`
}

func draftTool(ctx context.Context, c *call, in draftToolInput) (object, error) {
	name, err := in.Tool.Name()
	if err != nil {
		return nil, errors.New("tool: " + err.Error())
	}
	response, err := c.api.DraftTool(ctx, &registryv1.DraftToolRequest{Project: in.Project, Name: name, Yaml: in.Tool.Text})
	if err != nil {
		return nil, err
	}
	if len(response.GetProblems()) > 0 {
		err = errors.New("nothing was stored; mend the problems and call shipyard_draft_tool again")
	}
	return object{"name": name, "valid": err == nil, "problems": reportjson.OfProblems(response.GetProblems())}, err
}

type toolInput struct {
	inProject
	Name string `json:"name" jsonschema:"The tool's name."`
}

func testTool(ctx context.Context, c *call, in toolInput) (object, error) {
	response, err := c.api.TestTool(ctx, &registryv1.TestToolRequest{Project: in.Project, Name: in.Name})
	if err != nil {
		return nil, err
	}
	return object{
		"name":     in.Name,
		"passed":   len(response.GetProblems()) == 0,
		"problems": reportjson.OfProblems(response.GetProblems()),
	}, nil
}

func publishTool(ctx context.Context, c *call, in toolInput) (object, error) {
	request := &registryv1.PublishToolRequest{Project: in.Project, Name: in.Name, DryRun: !c.asked()}
	if c.asked() {
		agreed, err := c.confirmed()
		if request.Digest = agreed.Plan; err != nil {
			return nil, err
		}
	}
	response, err := c.api.PublishTool(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case len(response.GetProblems()) > 0:
		return object{"name": in.Name, "problems": reportjson.OfProblems(response.GetProblems())},
			errors.New("nothing was published, because the draft does not pass its tests")
	case c.asked():
		return object{"project": response.GetProject(), "name": in.Name, "published": true}, nil
	}
	lines := []string{
		"Publish the tool " + shown(in.Name) + " in project " + shown(response.GetProject()) + "? Its tests pass.",
		"",
	}
	if response.GetReplaces() {
		lines = append(
			lines,
			"It replaces the published tool of that name. These use it, and will get it when they are next deployed or run: "+shown(
				append([]string{}, response.GetUsedBy()...),
			),
			"",
		)
	}
	for line := range strings.Lines(response.GetYaml()) {
		lines = append(lines, "- "+shown(strings.TrimSuffix(line, "\n")))
	}
	return nil, c.ask(ticket{Plan: response.GetDigest()}, "Publish this tool", lines...)
}
