package dashboard

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

func newAgent(v *pageRequest) error { return v.goTo(v.agentPath("files")) }

func showFile(v *pageRequest) error {
	file, err := v.api.GetAgentFile(
		v.ctx,
		&registryv1.GetAgentFileRequest{Project: v.get("project"), Name: v.get("name"), Path: v.get("path")},
	)
	if err != nil {
		return err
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
	return v.api.PutAgentFile(v.ctx, request)
}

func (v *pageRequest) makesAgent() bool { return v.get("path") == agentFile && v.get("digest") == "" }

func validateFile(v *pageRequest) error {
	result, err := v.putFile(true)
	if err != nil {
		return err
	}
	return v.part(view.Findings(result))
}

func saveFile(v *pageRequest) error {
	switch result, err := v.putFile(false); {
	case err != nil:
		return err
	case len(result.GetProblems()) > 0:
		return v.part(view.Findings(result))
	case v.makesAgent():
		return v.goTo(view.With(v.agentPath("files"), "path", firstScenario))
	case v.get("then") == "deploy":
		return deploy(v)
	}
	return v.goTo(view.With(v.agentPath("files"), "path", v.get("path")))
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
	return v.show("agents", "Checks of "+agent.GetName(), agent.Checks(latest))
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
