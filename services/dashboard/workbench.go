package dashboard

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

const (
	agentFile     = "agent.yaml"
	firstScenario = "scenarios/first.yaml"

	blankAgent = `name: %s
goal: Say in one sentence what it is for.
profile: %s
tools: []
instructions: |
  Look a record up before you say anything about it.
test_packs: []
`
	blankScenario = `name: a-question-changes-nothing
conversation:
  - user: What can you do for me?
assert:
  - {unchanged: all}
reference:
  reply: I can look things up for you.
`
)

func newAgent(v *pageRequest) error {
	if _, err := v.file(agentFile); err != nil {
		return inField("name", err)
	}
	return v.goTo(v.agentPath("files"))
}

func (v *pageRequest) file(path string) (*registryv1.GetAgentFileResponse, error) {
	return v.api.GetAgentFile(v.ctx, &registryv1.GetAgentFileRequest{Project: v.get("project"), Name: v.get("name"), Path: path})
}

func showFile(v *pageRequest) error {
	file, err := v.file(v.get("path"))
	if err != nil {
		return inField("path", err)
	}
	agent, _, err := v.agent(1)
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	}
	if file.GetDigest() == "" {
		if file.Content = blankScenario; file.GetPath() == agentFile {
			library, _ := v.filesOf(agent.GetProject()) // The editor says so if the profile is wrong.
			profile := "default"
			if profiles := library.GetProfiles(); len(profiles) > 0 {
				profile = profiles[0].GetName()
			}
			file.Content = fmt.Sprintf(blankAgent, agent.GetName(), profile)
			if team := access.From(v.ctx).GetTeam(); team != "" {
				file.Content += "team: " + exact.String(team) + "\n"
			}
		}
	}
	return v.show("agents", file.GetPath()+" of "+agent.GetName(), agent.Files(file))
}

func (v *pageRequest) putFile(validateOnly bool) (*registryv1.PutAgentFileResponse, error) {
	request := &registryv1.PutAgentFileRequest{
		Project: v.get("project"), Name: v.get("name"), Path: v.get("path"), Content: v.r.PostFormValue("content"),
		Digest: v.get("digest"), ValidateOnly: validateOnly,
	}
	if v.makesAgent() {
		request.NewFiles = map[string]string{firstScenario: blankScenario}
	}
	response, err := v.api.PutAgentFile(v.ctx, request)
	if team := access.From(v.ctx).GetTeam(); team != "" && status.Code(err) == codes.PermissionDenied {
		const advice = "%s, so %s needs the line: team: %s"
		err = status.Errorf(codes.PermissionDenied, advice, status.Convert(err).Message(), agentFile, team)
	}
	return response, err
}

func (v *pageRequest) makesAgent() bool { return v.get("path") == agentFile && v.get("digest") == "" }

func validateFile(v *pageRequest) error {
	result, err := v.putFile(true)
	if err != nil {
		return err
	}
	return v.part(view.Findings(result))
}

// saveFile leaves the page in place, since more may have been typed by now. editor.ts takes the new digest.
func saveFile(v *pageRequest) error {
	deploys := v.get("then") == "deploy"
	if err := v.checkModel(); err != nil && deploys {
		return err
	}
	result, err := v.putFile(false)
	if err != nil {
		return err
	}
	if len(result.GetProblems()) > 0 {
		return v.part(view.Findings(result))
	}
	v.w.Header().Set("X-Saved-Digest", result.GetDigest())
	if v.makesAgent() {
		return v.goTo(view.With(v.agentPath("files"), "path", firstScenario))
	}
	if deploys {
		if err = deploy(v); err == nil {
			return nil
		}
		err = status.Errorf(status.Code(err), "the file was saved, and nothing was deployed: %s", status.Convert(err).Message())
	}
	if file, readErr := v.file(v.get("path")); readErr == nil { // It is saved regardless.
		v.outdated = append(v.outdated, v.namedAgent().FileState(file))
	}
	if err != nil {
		return err
	}
	return v.part(view.Findings(result))
}

func removeFile(v *pageRequest) error {
	result, err := v.api.PutAgentFile(v.ctx, &registryv1.PutAgentFileRequest{
		Project: v.get("project"), Name: v.get("name"), Path: v.get("path"), Digest: v.get("digest"), Remove: true,
	})
	if problems := result.GetProblems(); len(problems) > 0 {
		return status.Errorf(codes.FailedPrecondition, "nothing was removed, since without it: %s", problems[0].GetMessage())
	}
	return v.then(v.agentPath("files"), err)
}

func discardEdits(v *pageRequest) error {
	_, err := v.api.DiscardAgentEdits(
		v.ctx,
		&registryv1.DiscardAgentEditsRequest{Project: v.get("project"), Name: v.get("name"), Path: v.get("path")},
	)
	return v.then(v.agentPath("files"), err)
}

func showCheck(v *pageRequest) error {
	agent, _, err := v.agent(1)
	if err != nil {
		return err
	}
	latest, err := v.api.GetAgentCheck(v.ctx, &registryv1.GetAgentCheckRequest{Project: agent.GetProject(), Name: agent.GetName()})
	if err != nil {
		return err
	}
	skipped, err := v.number("after")
	if err != nil {
		return err
	}
	return v.show("agents", "Checks of "+agent.GetName(), agent.Checks(latest, v.get("of"), max(0, int(skipped))))
}

func runCheck(v *pageRequest) error {
	result, err := v.api.CheckAgent(v.ctx, &registryv1.CheckAgentRequest{Project: v.get("project"), Name: v.get("name")})
	if len(result.GetProblems()) > 0 {
		return v.part(view.Problems(result.GetProblems()))
	}
	return v.then(v.agentPath("checks"), err)
}

func runSearch(v *pageRequest) error {
	result, err := v.api.Explore(v.ctx, &registryv1.ExploreRequest{Project: v.get("project"), Name: v.get("name")})
	if len(result.GetProblems()) > 0 {
		return v.part(view.Problems(result.GetProblems()))
	}
	return v.then(v.agentPath("checks"), err)
}
