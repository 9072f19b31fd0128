package mcpgateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

type agentInput struct {
	inProject
	Name string `json:"name" jsonschema:"The agent's name."`
}

func deployAgent(ctx context.Context, c *call, in agentInput) (object, error) {
	started, err := c.api.Deploy(ctx, &registryv1.DeployRequest{Request: &gatev1.GateRequest{Project: in.Project, Name: in.Name}})
	if err != nil {
		return nil, err
	}
	report, problems, err := apiclient.Watch(ctx, c.api, started.GetGateId(), c.progress(ctx))
	if len(problems) > 0 {
		return invalidDeploy(problems)
	}
	var now *registryv1.GetVersionResponse
	if err == nil {
		now, err = c.api.GetVersion(
			ctx,
			&registryv1.GetVersionRequest{Project: started.GetProject(), Name: in.Name, Version: started.GetVersion()},
		)
	}
	if err != nil {
		return nil, fmt.Errorf(
			"the deploy of v%d could not be followed, and get_results will show how it ends: %s",
			started.GetVersion(),
			status.Convert(err).Message(),
		)
	}
	return c.results(report, now), nil
}

// progress tells a client that asked. The protocol wants each value above the last.
func (c *call) progress(ctx context.Context) func(*registryv1.Progress) {
	token, told := c.request.Params.GetProgressToken(), int32(-1)
	return func(now *registryv1.Progress) {
		done := now.GetPassed() + now.GetFailed() + now.GetNotGraded()
		if token == nil || done <= told {
			return
		}
		told = done
		// The verdict does not depend on anyone hearing this.
		_ = c.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: float64(done), Total: float64(now.GetTotal()),
			Message: fmt.Sprintf("%d passed, %d failed, %d not graded", now.GetPassed(), now.GetFailed(), now.GetNotGraded()),
		})
	}
}

type resultsInput struct {
	agentInput
	Version  int32  `json:"version,omitempty" jsonschema:"The version's number. By default, the latest."`
	Scenario string `json:"scenario,omitempty" jsonschema:"Return this scenario alone, with all its checks, changed rows and its trace."`
}

func getResults(ctx context.Context, c *call, in resultsInput) (object, error) {
	now, err := c.api.GetVersion(ctx, &registryv1.GetVersionRequest{Project: in.Project, Name: in.Name, Version: in.Version})
	if err != nil {
		return nil, err
	}
	switch v := now.GetVersion(); {
	case v.GetState() == registryv1.VersionState_VERSION_STATE_GATING:
		return c.standing(now, "The gate has not finished. Call get_results again in a while."), nil
	case v.GetGateId() == "":
		return c.standing(now, "This version was gated elsewhere, so this server has its verdict and not its report."), nil
	}
	report, problems, err := apiclient.Watch(ctx, c.api, now.GetVersion().GetGateId(), func(*registryv1.Progress) {})
	switch {
	case err != nil:
		return nil, err
	case len(problems) > 0:
		return invalidDeploy(problems)
	case in.Scenario != "":
		return c.scenario(report, now.GetVersion(), in.Scenario)
	}
	return c.results(report, now), nil
}

// standing describes a version that has no report to show.
func (c *call) standing(now *registryv1.GetVersionResponse, note string) object {
	v := now.GetVersion()
	result := c.version(v)
	if result["live_version"], result["note"] = reportjson.LiveVersion(now.GetLiveVersion()), note; v.GetGateId() != "" {
		result["link"] = c.link("gates", v.GetGateId())
	}
	return result
}

func (c *call) version(v *registryv1.Version) object {
	result := plainjson.Of(v)
	result["version"], result["link"] = v.GetNumber(), c.link("agents", v.GetProject(), v.GetName())
	delete(result, "number")
	return result
}

type rollbackInput struct {
	agentInput
	Version int32 `json:"version,omitempty" jsonschema:"The version to go back to. By default, the one that was live before the live one."`
}

func rollbackAgent(ctx context.Context, c *call, in rollbackInput) (object, error) {
	var agreed ticket
	request := &registryv1.RollbackRequest{Project: in.Project, Name: in.Name, Version: in.Version, DryRun: true}
	if c.asked() {
		var err error
		if agreed, err = c.confirmed(); err != nil {
			return nil, err
		}
		request.Version = agreed.To
	}
	plan, err := c.api.Rollback(ctx, request)
	if err != nil {
		return nil, err
	}
	from, to := plan.GetReplacedVersion(), plan.GetVersion()
	if !c.asked() {
		return nil, c.ask(
			ticket{From: from, To: to.GetNumber()},
			fmt.Sprintf("Make v%d live", to.GetNumber()),
			rollbackQuestion(from, to)...)
	}
	if from != agreed.From {
		return nil, fmt.Errorf(
			"nothing was changed: the person agreed to replace v%d, and v%d has gone live since",
			agreed.From,
			from,
		)
	}
	request.Project, request.DryRun, request.IdempotencyKey = to.GetProject(), false,
		"mcp-"+blobs.Digest([]byte(c.request.Params.RequestState))
	done, err := c.api.Rollback(ctx, request)
	if err != nil {
		return nil, err
	}
	result := c.version(done.GetVersion())
	result["live_version"], result["replaced_version"] = done.GetVersion().GetNumber(), done.GetReplacedVersion()
	return result, nil
}

func rollbackQuestion(from int32, to *registryv1.Version) []string {
	lines := []string{
		fmt.Sprintf(
			"Roll %s of project %s back from v%d to v%d?",
			shown(to.GetName()),
			shown(to.GetProject()),
			from,
			to.GetNumber(),
		),
		"",
		"- Deployed by: " + shown(to.GetCreatedBy()) + ", " + when(to.GetCreatedAt()),
		"- Models: " + shown(strings.Join(to.GetModels(), ", ")),
		"- Bundle: " + shown(to.GetBundleDigest()),
	}
	for _, drift := range to.GetDrift() {
		lines = append(lines, "- Drift in the live database: "+shown(drift))
	}
	return lines
}
