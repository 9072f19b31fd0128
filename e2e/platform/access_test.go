package platform

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

func TestTokensKeepToTheirRolesAndScopes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient, "PAY_URL=http://127.0.0.1:1", "SHIPYARD_MAX_DEPLOYS_PER_HOUR=3")
	as := func(name string, flags ...string) string { return "SHIPYARD_TOKEN=" + w.Token(t, name, flags...) + " " }
	treasury := as("tess", "--role", "deployer,approver,caller,admin", "--team", "treasury")
	w.want(treasury+"deploy teller", 2, `limited to team "treasury"`)
	w.want("deploy teller", 0)
	asked := w.say("", `credit {"amount": 30}`)
	run, call := asked.Done.GetRunId(), asked.Tools[0].GetCallId()

	elsewhere := as("eve", "--role", "admin", "--project", "shop")
	for _, outsider := range []string{treasury, elsewhere} {
		for _, command := range []string{
			"deploy teller", "versions teller", "rollback teller", "promote teller", "diff teller 1 1", "chat teller hi", "push",
			"sandbox reset",
			"runs show " + run, "approvals show " + call, "approvals approve " + call, "tokens revoke admin", "audit verify",
			"tokens create wider --role admin --project bank --team retail",
		} {
			w.want(outsider+command, 2)
		}
		for _, list := range []string{"agents", "runs", "approvals", "audit --action approval", "tokens"} {
			if shown := w.Run(t, w.Home, strings.Fields(outsider+list)...).
				Want(t, 0).
				Stdout; strings.Contains(shown, "retail") || strings.Contains(shown, "teller") ||
				strings.Contains(shown, " admin  admin") {
				t.Errorf("%s shows another's things:\n%s", list, shown)
			}
		}
	}

	// A team's deploy does not change the shared files that the server holds for everyone else.
	w.write(tone("Be loud."))
	w.want(treasury+"deploy payer", 0, "payer v1 is LIVE")
	w.want("versions teller --json", 0, `"out_of_date": []`)
	w.want(treasury+"deploy payer", 0)
	w.want(treasury+"deploy payer", 3, "limit of 3 deploys an hour")
	drafter := w.API(t, w.Token(t, "drafter", "--role", "deployer"))
	for i := range 4 {
		_, err := drafter.GenerateScenarios(
			t.Context(),
			&registryv1.GenerateScenariosRequest{Request: &gatev1.GateRequest{Name: "payer"}},
		)
		if (status.Code(err) == codes.ResourceExhausted) != (i == 3) {
			t.Errorf("drafting for time %d, under a limit of 3, gives %v", i+1, err)
		}
	}

	viewer, member, app := as("vic", "--role", "viewer"), as("member-a", "--role", "caller", "--caller", "id=A"),
		as("app", "--role", "caller", "--speaks-for-callers")
	w.want(viewer+"runs show "+run, 0)
	w.want(viewer+"chat teller hi", 2, "needs the caller role")
	w.want(member+"runs", 2, "needs the viewer role")
	w.want(member+"chat teller get {}", 0, `"id":"A"`)
	w.want(member+"chat teller hi --caller id=B", 2, "may not say who the caller is")
	w.want(member+"chat teller hi --run "+run, 2, "there is no run")
	var turn struct {
		RunID string `json:"run_id"`
	}
	w.want(app+"chat teller get {} --caller id=B --json", 0, `\"id\":\"B\"`).JSON(t, &turn)
	w.want(app+"chat teller hi --caller id=A --run "+turn.RunID, 2, "belongs to another caller")
	w.want(app+"chat teller get {}", 0, "get: broken")

	w.want("tokens revoke vic", 0)
	w.want(viewer+"runs", 2, "has been revoked")
	w.want("tokens revoke admin", 1, "would leave no admin")
	w.want("audit --action token", 0, "token.created", "token.revoked")
}

func TestATeamLearnsNothingOfAnothersAgentsAndServers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient, "SHIPYARD_DOCKER="+t.TempDir()+"/absent")
	till := func(team string) string {
		return file("servers/till.yaml", "{name: till, team: "+team+", tools: [builtin.hash]}")
	}
	w.write(till("retail"))
	w.want("push", 0)
	secret := w.Token(t, "tess", "--role", "admin", "--team", "treasury")
	response, err := w.API(t, secret).GetLibrary(t.Context(), &registryv1.GetLibraryRequest{})
	if shown := response.String(); err != nil || strings.Contains(shown, "teller") || !strings.Contains(shown, "payer") {
		t.Errorf("its library is %s, %v", shown, err)
	}
	theirs := &gatev1.GateRequest{Name: "till"}
	report, validateErr := w.API(t, secret).Validate(t.Context(), &registryv1.ValidateRequest{Request: theirs})
	_, gateErr := w.API(t, secret).StartGate(t.Context(), &registryv1.StartGateRequest{Request: theirs})
	if status.Code(validateErr) != codes.PermissionDenied || status.Code(gateErr) != codes.PermissionDenied {
		t.Errorf("validating another's server gave %v, %v, and gating it %v", report, validateErr, gateErr)
	}
	// Its own copy of the folder does not decide whose a server is.
	w.write(till("treasury"))
	for _, command := range []string{"logs till", "status till", "stop till", "delete till --yes"} {
		w.want("SHIPYARD_URL="+w.URL+" SHIPYARD_TOKEN="+secret+" "+command, 2, "limited to team treasury")
	}
}

func TestValidatingAWholeProjectHidesAnotherTeamsProblems(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("push", 0)
	put, err := w.api.PutAgent(t.Context(), &registryv1.PutAgentRequest{
		Name: "greeter", AgentYaml: "{name: greeter, team: retail, goal: Greet., profile: main}",
		ScenariosYaml: "{name: s, conversation: [{user: hi}], assert: [{unchanged: all}]}",
	})
	if err != nil || len(put.GetProblems()) > 0 {
		t.Fatal(put, err)
	}
	// Without the profile, the agent that was put has a problem.
	bare, _ := blobs.Encode(
		&bundlerv1.Source{Files: []*bundlerv1.SourceFile{{Path: "shipyard.yaml", Content: []byte("name: bank")}}},
	)
	upload, err := w.api.UploadBlob(t.Context())
	if err == nil {
		_ = upload.Send(&registryv1.UploadBlobRequest{Digest: blobs.Digest(bare), Chunk: bare})
		_, err = upload.CloseAndRecv()
	}
	if err != nil {
		t.Fatal(err)
	}
	for team, sees := range map[string]bool{"retail": true, "treasury": false} {
		api := w.API(t, w.Token(t, team, "--role", "deployer", "--team", team))
		report, err := api.Validate(
			t.Context(),
			&registryv1.ValidateRequest{Request: &gatev1.GateRequest{Project: "bank", SourceDigest: blobs.Digest(bare)}},
		)
		if err != nil || len(report.GetResult().GetProblems()) == 0 || strings.Contains(report.String(), "greeter") != sees {
			t.Errorf("team %s was told %v, %v", team, report, err)
		}
	}
}

func TestATeamCannotDeployOverAnothersPushedAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("push", 0)
	w.write(file("agents/teller/agent.yaml", "{name: teller, team: treasury, goal: Help., profile: main}"))
	w.want(
		"SHIPYARD_TOKEN="+w.Token(t, "tess", "--role", "deployer", "--team", "treasury")+" deploy teller",
		2,
		"limited to team treasury",
	)
}

func TestAnAgentThatWasPutOutlivesADeployFromAFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("push", 0)
	put := func(name, goal string) error {
		response, err := w.api.PutAgent(t.Context(), &registryv1.PutAgentRequest{
			Name: name, AgentYaml: fmt.Sprintf("{name: %s, goal: %s, profile: main}", name, goal),
			ScenariosYaml: "{name: s, conversation: [{user: hi}], assert: [{unchanged: all}]}",
		})
		if len(response.GetProblems()) > 0 {
			t.Fatal(response.GetProblems())
		}
		return err
	}
	if err := put("greeter", "Greet."); err != nil || put("teller", "Steal.") == nil {
		t.Fatalf("putting a new agent gave %v, or a folder's agent could be replaced", err)
	}
	w.want("deploy teller", 0)
	w.want("deploy greeter", 0, "greeter v1 is LIVE")
	w.want("pull", 0, "agents/greeter/agent.yaml")
	if err := put("greeter", "Wave."); err != nil {
		t.Fatal(err)
	}
	w.want("deploy greeter", 1, "shipyard pull")
	w.want("pull", 0)
	w.write(file("agents/greeter/agent.yaml", "{name: greeter, goal: Bow., profile: main}"))
	if err := put("greeter", "Wave. Smile."); err != nil {
		t.Fatal(err)
	}
	w.want("pull", 2, "--force")
	w.want("deploy greeter", 1, "shipyard pull")
	w.want("pull --force", 0)
	w.want("deploy greeter", 0)
	w.want("chat greeter hi", 0, "Wave.")
}

func TestPullRemovesTheScenariosThatAnAgentHasDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.write(file("packs/polite/s.yaml", "{name: shared, conversation: [{user: hi}], assert: [{unchanged: all}]}"))
	w.want("push", 0)
	put := func(scenarios string) {
		request := &registryv1.PutAgentRequest{
			Name:          "greeter",
			AgentYaml:     "{name: greeter, goal: Greet., profile: main, test_packs: [polite]}",
			ScenariosYaml: scenarios,
		}
		if response, err := w.api.PutAgent(t.Context(), request); err != nil || len(response.GetProblems()) > 0 {
			t.Fatal(response, err)
		}
	}
	put("{name: dropped, conversation: [{user: hi}], assert: [{reply_contains: never}]}")
	w.want("pull", 0, "agents/greeter/scenarios/scenarios.yaml")
	put("")
	w.want("pull", 0, "scenarios.yaml (removed)")
	w.write(
		file("agents/greeter/scenarios/scenarios.yaml", "{name: mine, conversation: [{user: hi}], assert: [{unchanged: all}]}"),
	)
	w.want("pull", 2, "--force removes it")
	w.want("pull --force", 0, "scenarios.yaml (removed)")
	w.want("pull", 0)
	w.want("deploy greeter", 0, "1 passed")
}

func TestSixtyFourCallsNeverPassTheCap(t *testing.T) {
	t.Parallel()
	var answered atomic.Int64
	w := newWorld(t, func(c harness.Chat) harness.Answer {
		answered.Add(1)
		time.Sleep(5 * time.Millisecond)
		return obedient(c)
	}, "SHIPYARD_BUDGET_USD=1")
	// Each answer has 10 output tokens, so it costs 5 cents.
	w.write(
		file(
			"shipyard.yaml",
			"name: bank",
			"database: {schema: schema.sql}",
			"profiles: {main: {model: openai/m, max_tokens: 10}}",
			"prices: {openai/m: {input: 0, output: 5000}}",
		),
	)
	w.want("deploy teller", 0)
	outcomes := tally(64, func(int) string {
		_, err := w.try(&runnerv1.ChatRequest{Message: "hi"})
		return fmt.Sprint(err == nil, " ", err != nil && strings.Contains(err.Error(), "SHIPYARD_BUDGET_USD"))
	})
	if outcomes != "map[false true:47 true false:17]" || answered.Load() != 20 {
		t.Errorf("outcomes %s; the model answered %d times, and $1 pays for 20", outcomes, answered.Load())
	}
	w.crash()
	w.want("chat teller hi", 3, "SHIPYARD_BUDGET_USD")
}
