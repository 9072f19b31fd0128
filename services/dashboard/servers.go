package dashboard

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

func listServers(v *pageRequest, library view.Library) error {
	response, err := v.api.ListServers(
		v.ctx,
		&registryv1.ListServersRequest{Place: &registryv1.Place{Project: library.GetProject()}},
	)
	if err != nil {
		return err
	}
	return v.show("servers", "Servers", library.Servers(response.GetServers()))
}

func listTargets(v *pageRequest, library view.Library) error {
	response, err := v.api.ListTargets(
		v.ctx,
		&registryv1.ListTargetsRequest{Place: &registryv1.Place{Project: library.GetProject()}},
	)
	if err != nil {
		return err
	}
	return v.show("servers", "Targets", library.Targets(response.GetTargets()))
}

func (v *pageRequest) place() *registryv1.Place {
	return &registryv1.Place{Project: v.get("project"), Target: v.get("target")}
}

func placeOf(server view.Server) *registryv1.Place {
	return &registryv1.Place{Project: server.Library.GetProject(), Target: server.Elsewhere()}
}

func (v *pageRequest) serverPath() string {
	return view.With(view.Path("servers", v.get("project"), v.get("name")), "target", v.get("target"))
}

func withServer(show func(*pageRequest, view.Server) error) func(*pageRequest) error {
	return withLibrary("servers", func(v *pageRequest, library view.Library) error {
		response, err := v.api.ListServers(v.ctx, &registryv1.ListServersRequest{Place: v.place(), Name: v.get("name")})
		if err != nil {
			return err
		}
		return show(v, view.Server{
			Container: response.GetServers()[0], Others: response.GetServers()[1:], Library: library,
			Gate: response.GetGateId(), TrustedKey: response.GetTrustedKey(),
		})
	})
}

func showServer(v *pageRequest, server view.Server) error {
	return v.show("servers", server.GetName(), server.Overview())
}

func showConnect(v *pageRequest, server view.Server) error {
	var program string
	if loopback.Is((&url.URL{Host: v.r.Host}).Hostname()) { // The visitor's clients are then on this machine.
		program, _ = os.Executable()
	}
	return v.show("servers", "Connect to "+server.GetName(), server.Connect(v.get("over") == "stdio", program))
}

func showLogs(v *pageRequest, server view.Server) error {
	logs, err := v.api.GetLogs(v.ctx, &registryv1.GetLogsRequest{Place: placeOf(server), Name: server.GetName()})
	return v.show("servers", "Logs of "+server.GetName(), server.Logs(logs.GetLines(), status.Convert(err).Message()))
}

func showDeletion(v *pageRequest, server view.Server) error {
	plan, err := v.api.DeleteServer(
		v.ctx,
		&registryv1.DeleteServerRequest{Place: placeOf(server), Name: server.GetName(), DryRun: true},
	)
	if err != nil {
		return err
	}
	return v.show("servers", "Delete "+server.GetName(), server.Deletion(plan))
}

func deleteServer(v *pageRequest) error {
	_, err := v.api.DeleteServer(
		v.ctx,
		&registryv1.DeleteServerRequest{Place: v.place(), Name: v.get("name"), PlanDigest: v.get("plan")},
	)
	return v.then(view.With("/servers", "project", v.get("project")), err)
}

func stopServer(v *pageRequest) error {
	_, err := v.api.StopServer(v.ctx, &registryv1.StopServerRequest{Place: v.place(), Name: v.get("name")})
	return v.then(v.serverPath(), err)
}

func startServer(v *pageRequest) error {
	started, err := v.api.StartServer(v.ctx, &registryv1.StartServerRequest{Place: v.place(), Name: v.get("name")})
	if now := started.GetContainer(); now.GetState() == registryv1.ContainerState_CONTAINER_STATE_FAILED {
		return status.Errorf(codes.FailedPrecondition, "it did not start: %s", now.GetReason())
	}
	return v.then(v.serverPath(), err)
}

func rebuildServer(v *pageRequest) error {
	started, err := v.api.StartGate(
		v.ctx,
		&registryv1.StartGateRequest{Request: &gatev1.GateRequest{Project: v.get("project"), Name: v.get("name"), ToShip: true}},
	)
	return v.then(view.Path("gates", started.GetGateId()), err)
}

func showShip(v *pageRequest, library view.Library) error {
	file := view.ServerFile{Team: access.From(v.ctx).GetTeam()}
	if from := v.get("from"); from != "" {
		target := view.Find(library.GetTargets(), from)
		if !target.GetServer() {
			return notFound("server", from)
		}
		if err := yaml.Unmarshal([]byte(target.GetDefinition()), &file); err != nil {
			return status.Errorf(codes.FailedPrecondition, "the form cannot hold %s; change it in the project's folder", from)
		}
	}
	if source := v.get("knowledge"); source != "" {
		file.Knowledge = append(file.Knowledge, view.SearchTool{"source": source})
	}
	return v.show("servers", "Ship a server", library.Ship(file))
}

// putServer gives what the API refuses in the form as a problem, like any other.
func (v *pageRequest) putServer(validateOnly bool) (*bundlerv1.CheckResponse, error) {
	port, err := v.number("port")
	file := view.ServerFile{
		Name: v.get("name"), Description: v.get("description"), Version: v.get("version"), Team: v.get("team"),
		Tools: v.r.PostForm["tools"], Agents: v.r.PostForm["agents"],
		MaxRisk: v.get("max_risk"), Transport: v.get("transport"), Port: int(port), Target: v.get("target"),
	}
	if token := access.From(v.ctx); token.GetTeam() != "" && token.GetTeam() != file.Team {
		const refusal = "token %q is limited to team %s, so its servers must be that team's"
		return nil, mistake{status.Errorf(codes.PermissionDenied, refusal, token.GetName(), token.GetTeam()), "team"}
	}
	for _, entry := range v.r.PostForm["knowledge"] {
		var tool view.SearchTool
		if json.Unmarshal([]byte(entry), &tool) != nil {
			return nil, status.Error(codes.InvalidArgument, "the form's knowledge cannot be read")
		}
		file.Knowledge = append(file.Knowledge, tool)
	}
	text, encodeErr := yaml.Marshal(file)
	var response *registryv1.PutServerResponse
	if err = cmp.Or(err, encodeErr); err == nil {
		response, err = v.api.PutServer(
			v.ctx,
			&registryv1.PutServerRequest{Project: v.get("project"), Name: file.Name, Yaml: string(text), ValidateOnly: validateOnly},
		)
	}
	if code := status.Code(err); code == codes.InvalidArgument || code == codes.AlreadyExists {
		return &bundlerv1.CheckResponse{Problems: []*gatev1.Problem{{Message: status.Convert(err).Message()}}}, nil
	}
	for _, problem := range response.GetResult().GetProblems() {
		if problem.GetLocation().GetPath() == "servers/"+file.Name+".api.yaml" {
			problem.Location = nil // It is in a file that the form stands for.
		}
	}
	return response.GetResult(), err
}

func validateServer(v *pageRequest) error {
	if v.get("name") == "" {
		return v.part(view.Review(nil))
	}
	result, err := v.putServer(true)
	if err != nil {
		return err
	}
	return v.part(view.Review(result))
}

func shipServer(v *pageRequest) error {
	result, err := v.putServer(false)
	if err != nil {
		return err
	}
	if len(result.GetProblems()) > 0 {
		return v.part(view.Review(result))
	}
	return rebuildServer(v)
}

func (v *pageRequest) runRequest() (*registryv1.RunServerRequest, error) {
	port, err := v.number("port")
	return &registryv1.RunServerRequest{GateId: v.get("id"), Target: v.get("target"), Port: port}, err
}

func (v *pageRequest) plan(request *registryv1.RunServerRequest) (*registryv1.RunPlan, error) {
	request.DryRun = true
	planned, err := v.api.RunServer(v.ctx, request)
	if strings.HasPrefix(status.Convert(err).Message(), "the port") {
		return nil, inField("port", err)
	}
	return planned.GetPlan(), inField("target", err)
}

func showPlan(v *pageRequest) error {
	request, err := v.runRequest()
	if err != nil {
		return err
	}
	plan, err := v.plan(request)
	if err != nil {
		return err
	}
	return v.show("servers", "Run "+plan.GetName(), view.Plan(request, plan, v.r.URL.RawQuery != ""))
}

// runServer runs only a plan that was shown. For another port or target, it shows that plan first.
func runServer(v *pageRequest) error {
	request, err := v.runRequest()
	if err != nil {
		return err
	}
	if link := view.PlanLink(request); v.get("then") == "plan" || link != v.get("planned") {
		_, err := v.plan(request)
		return v.then(link, err)
	}
	token := apiclient.NewServerToken()
	request.PlanDigest, request.TokenSha256 = v.get("plan"), apiclient.HashServerToken(token)
	response, err := v.api.RunServer(v.ctx, request)
	if err != nil {
		return err
	}
	return v.part(view.Launched(response.GetPlan().GetProject(), response.GetContainer(), token))
}
