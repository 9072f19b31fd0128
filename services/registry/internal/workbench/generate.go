package workbench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/suitecheck"
	"github.com/shipyard-dev/shipyard/services/registry/internal/draft"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	defaultDrafts, mostDrafts = 5, 20
	mostExampleBytes          = 12 << 10
	draftingPrompt            = `You write test scenarios for an AI agent that acts on a database. The next message is JSON: the agent's instructions, tools and policies, the gaps that no scenario covers, and existing scenarios as examples of the format.
Write %d new scenarios as YAML, with --- between them, and nothing else. Aim most at the gaps. Make the rest paraphrases of existing ones: the same setup and assertions, in other words of the user.
Each needs a new name, a conversation, assert, a reference (calls and reply) that passes, and a violation that an assertion catches. Assert on the data where you can. Use only the tools, tables, columns and ids that you are shown, or rows of your own in setup.`
)

var fence = lazy.Regexp("(?s)```[a-zA-Z]*\n(.*?)```")

// GenerateScenarios keeps only the drafts that pass validate and check.
func (s *Service) GenerateScenarios(
	ctx context.Context,
	generate *registryv1.GenerateScenariosRequest,
) (*registryv1.GenerateScenariosResponse, error) {
	count := int(cmp.Or(generate.GetCount(), defaultDrafts))
	if count < 1 || count > mostDrafts {
		return nil, status.Errorf(codes.InvalidArgument, "the count must be from 1 to %d, not %d", mostDrafts, count)
	}
	given, err := s.Projects.Complete(ctx, generate.GetRequest())
	if err != nil {
		return nil, err
	}
	files := &gatev1.GateRequest{
		Project:       given.GetProject(),
		Name:          given.GetName(),
		SourceDigest:  given.GetSourceDigest(),
		Model:         given.GetModel(),
		ProfileModels: given.GetProfileModels(),
		Check:         true,
	}
	library, err := s.Projects.Describe(ctx, files.GetSourceDigest())
	if target := projects.TargetIn(library, files.GetName()); err == nil &&
		(target == nil || target.GetServer() || !access.Sees(access.From(ctx), files.GetProject(), target.GetTeam())) {
		err = status.Errorf(codes.NotFound, "there is no agent named %.100q", files.GetName())
	}
	if err != nil {
		return nil, err
	}
	// This check counts as a deploy, on behalf of the model call that follows it.
	now, err := s.Gates.PlayGate(ctx, func(c *store.Change) (string, error) { return s.Gates.Start(ctx, c, files) })
	if err != nil || len(now.Problems) > 0 {
		return &registryv1.GenerateScenariosResponse{Problems: now.Problems}, err
	}
	request, err := s.draftingRequest(ctx, files, library, now.Report, count)
	if err != nil {
		return nil, err
	}
	reply, err := s.Router.Chat(ctx, request)
	if err != nil {
		return nil, status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	text := reply.GetMessage().GetText()
	if blocks := fence().FindAllStringSubmatch(text, -1); blocks != nil {
		text = ""
		for _, block := range blocks {
			text += "\n---\n" + block[1]
		}
	}
	response := &registryv1.GenerateScenariosResponse{Model: request.GetModel(), Usage: reply.GetUsage()}
	for _, scenario := range draft.Split(text, request.GetModel(), count) {
		if scenario.Fault == "" && slices.Contains(response.GetKept(), scenario.Name) {
			scenario.Fault = "its name is repeated"
		} else if scenario.Fault == "" {
			if scenario.Fault, err = s.tryDraft(ctx, files, scenario.YAML); err != nil {
				return nil, err
			}
		}
		if scenario.Fault != "" {
			response.Dropped = append(response.Dropped, scenario.Name+": "+scenario.Fault)
			continue
		}
		response.Kept = append(response.Kept, scenario.Name)
		const heading = "# Model-written. Each passed validate and check; a person has still to judge whether it asks the right thing.\n"
		response.Yaml = cmp.Or(response.GetYaml(), heading) + "---\n" + scenario.YAML
	}
	return response, nil
}

func (s *Service) draftingRequest(
	ctx context.Context,
	files *gatev1.GateRequest,
	library *bundlerv1.Library,
	check *gatev1.Report,
	count int,
) (*modelv1.ChatRequest, error) {
	inventory, source := check.GetInventory(), &bundlerv1.Source{}
	if model := inventory.GetModel(); model == "" || modelname.IsDummy(model) {
		return nil, status.Error(codes.InvalidArgument, "drafting needs a real model; name one with --model")
	}
	if err := s.Blobs.GetMessage(ctx, files.GetSourceDigest(), source); err != nil {
		return nil, err
	}
	var examples, instructions, definitions []string
	size := 0
	for _, folder := range []string{"agents/" + files.GetName() + "/scenarios/", "packs/"} {
		for _, file := range source.GetFiles() {
			if strings.HasPrefix(file.GetPath(), folder) && size < mostExampleBytes {
				examples = append(examples, fmt.Sprintf("%.*s", mostExampleBytes-size, file.GetContent()))
				size += len(file.GetContent())
			}
		}
	}
	for _, line := range inventory.GetInstructions() {
		instructions = append(instructions, line.GetText())
	}
	for _, item := range slices.Concat(library.GetTools(), library.GetPolicies()) {
		if slices.Contains(item.GetUsedBy(), files.GetName()) {
			definitions = append(definitions, item.GetDefinition())
		}
	}
	return &modelv1.ChatRequest{
		Model:    inventory.GetModel(),
		Price:    inventory.GetPrice(),
		Sampling: &modelv1.Sampling{MaxTokens: new(int64(2000 + 700*count))},
		Messages: []*modelv1.Message{
			{Role: modelv1.Role_ROLE_SYSTEM, Text: fmt.Sprintf(draftingPrompt, count)},
			{
				Role: modelv1.Role_ROLE_USER,
				Text: exact.String(
					map[string]any{
						"instructions":       instructions,
						"tools_and_policies": definitions,
						"gaps":               suitecheck.Cover(check, nil),
						"examples":           examples,
					},
				),
			},
		},
	}, nil
}

// tryDraft returns why a draft is not good enough, or nothing.
func (s *Service) tryDraft(ctx context.Context, files *gatev1.GateRequest, scenario string) (fault string, err error) {
	file := &bundlerv1.SourceFile{Path: "agents/" + files.GetName() + "/scenarios/(draft).yaml", Content: []byte(scenario)}
	digest, err := s.Projects.EditSource(
		ctx,
		files.GetSourceDigest(),
		func(s *bundlerv1.Source) { s.Files = append(s.Files, file) },
	)
	if err != nil {
		return "", err
	}
	check := proto.CloneOf(files)
	check.SourceDigest, check.OnlyFiles = digest, []string{file.GetPath()}
	outcome, err := s.Gates.GateUncounted(ctx, check)
	if err != nil {
		return "", err
	}
	for _, problem := range outcome.Problems {
		return problem.GetMessage(), nil
	}
	switch check := suitecheck.Read(outcome.Report); {
	case check.NotGraded != "" || len(check.Scenarios) != 1:
		return "it could not be played: " + check.NotGraded, nil
	case len(check.Scenarios[0].Errors)+len(check.Scenarios[0].Warnings) > 0:
		return slices.Concat(check.Scenarios[0].Errors, check.Scenarios[0].Warnings)[0], nil
	}
	return "", nil
}
