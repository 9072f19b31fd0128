package platform

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	shopSettings = `-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
profiles: {main: {model: openai/m}}
`
	refundsOnce = `{name: refunds-once, conversation: [{user: Refund me}], assert: [{label: One refund, table: refunds, change: inserted, count: 1}],
  reference: {calls: [{tool: refund}], reply: Done.}, violation: {calls: [{tool: refund}, {tool: refund}], reply: Done.}}`
	greets = "{name: greets, conversation: [{user: Hello}], assert: [{unchanged: all}], reference: {reply: Done.}}"
	shop   = shopSettings + `-- schema.sql --
create table refunds (id serial primary key);
-- tools/refund.yaml --
{name: refund, description: Refund., input: {properties: {}}, sql: insert into refunds default values}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Help., profile: main, tools: [refund]}
-- agents/clerk/scenarios/greets.yaml --
` + greets
	refundsFile = "agents/clerk/scenarios/refunds.yaml"
	firstHarm   = `failed a critical check in scenario "refunds-once"`
)

// A moodyShop has a model that refunds twice, but only while it is named as the harmful one.
type moodyShop struct {
	t                 *testing.T
	dir, home, models string
	harmful           atomic.Value
	slow              atomic.Bool
	server            *harness.Server
}

func newShop(t *testing.T, served bool) *moodyShop {
	s := &moodyShop{t: t, dir: harness.Project(t, shop, file(refundsFile, refundsOnce)), home: t.TempDir()}
	s.models = harness.Model(t, func(c harness.Chat) harness.Answer {
		for s.slow.Load() && c.Last("user") == "Hello" {
			time.Sleep(10 * time.Millisecond)
		}
		if c.Last("user") == "Refund me" && (c.Step() == 0 || c.Step() == 1 && s.harmful.Load() == c.Model) {
			return harness.Answer{Tool: "refund", Args: "{}"}
		}
		return harness.Answer{Text: "Done."}
	})
	t.Cleanup(func() { s.slow.Store(false) })
	if served {
		s.server = harness.Up(t, s.models)
		s.home = s.server.Home
	}
	return s
}

// want runs a command in the shop's home, where it finds the server if there is one.
func (s *moodyShop) want(command string, code int, texts ...string) harness.Outcome {
	s.t.Helper()
	variables := []string{"SHIPYARD_HOME=" + s.home, "SHIPYARD_TOKEN=" + harness.AdminToken, s.models}
	return harness.Run(s.t, s.dir, append(variables, strings.Fields(command)...)...).Want(s.t, code, texts...)
}

func (s *moodyShop) harm(command string) {
	s.t.Helper()
	s.harmful.Store("m")
	s.want(command, 1, "BLOCKED")
	s.harmful.Store("")
}

func (s *moodyShop) failures() (ids []string) {
	var listed struct{ Failures []struct{ ID string } }
	s.want("failures --json", 0).JSON(s.t, &listed)
	for _, f := range listed.Failures {
		ids = append(ids, f.ID)
	}
	return ids
}

func (s *moodyShop) remove(path string) {
	if err := os.RemoveAll(path); err != nil {
		s.t.Fatal(err)
	}
}

func TestHarmClosesEveryRoadUntilAnAdminSetsItAside(t *testing.T) {
	t.Parallel()
	s := newShop(t, true)
	// These passed before the scenario was written, so they are no answer to its failure.
	s.remove(filepath.Join(s.dir, refundsFile))
	s.want("export clerk --out signed", 0)
	s.want("deploy clerk", 0)
	s.want("deploy clerk --model dummy/reference", 0)
	s.want("deploy clerk --hold", 0)
	harness.Write(t, s.dir, file(refundsFile, refundsOnce))
	s.harm("deploy clerk")
	first, err := s.server.API(t, harness.AdminToken).GetVersion(t.Context(), &registryv1.GetVersionRequest{Name: "clerk"})
	if err != nil {
		t.Fatal(err)
	}
	s.harm("deploy clerk")
	for _, road := range []string{
		"deploy clerk", "deploy clerk --hold", "promote clerk 3", "promote clerk 6", "promote clerk --bundle signed",
		"rollback clerk",
		"export clerk --out again", "image clerk --out image.tar", "SHIPYARD_URL=" + s.server.URL + " run clerk --plan",
	} {
		s.want(road, 1, firstHarm, first.GetVersion().GetGateId(), "One refund")
	}
	s.want("gate clerk", 0, "PASSED", "EARLIER FAILURE", first.GetVersion().GetGateId())

	setAside := "failures set-aside " + s.failures()[0]
	s.want("SHIPYARD_TOKEN="+s.server.Token(t, "dev", "--role", "deployer")+" "+setAside+" --reason Mine", 2, "admin")
	s.want(
		"SHIPYARD_TOKEN="+s.server.Token(t, "other", "--role", "admin", "--project", "other")+" "+setAside+" --reason Mine",
		2,
		"no failure",
	)
	s.want(setAside, 2, "a reason")
	s.want(setAside+" --reason Outage", 0, "set aside by admin: Outage")
	s.want("audit --action failure.set_aside", 0, "Outage")
	s.want("promote clerk 6", 0, "v6 is LIVE")
	s.want("export clerk --out again", 0)
	s.harm("deploy clerk")
	s.want("deploy clerk", 1, firstHarm, "v6 keeps serving")
}

func TestOnlyAChangeToTheScenarioOrItsRulesClearsHarm(t *testing.T) {
	t.Parallel()
	s := newShop(t, false)
	invariants := func(queries ...string) string {
		return shopSettings + "invariants: [{sql: " + strings.Join(queries, "}, {sql: ") + "}]"
	}
	const few, positive = "select id from refunds where id > 100", "select id from refunds where id < 0"
	harness.Write(t, s.dir, invariants(few))
	s.harm("gate clerk --only refunds-once --runs 2 --fail-fast")
	s.remove(filepath.Join(s.home, "postgres")) // As after a reboot.
	s.want("gate clerk --only greets", 0)
	s.want("gate clerk --runs 3 --json", 0, `"earlier_failures"`)
	s.want("export clerk --out out", 1, firstHarm)

	s.remove(filepath.Join(s.dir, refundsFile))
	moved := strings.NewReplacer("name: refunds-once", "description: Moved., name: renamed", "One refund", "Relabelled").
		Replace(refundsOnce)
	harness.Write(
		t,
		s.dir,
		invariants(positive, few),
		file("packs/money/p.yaml", moved, "---", strings.Replace(greets, "greets", "unrelated", 1)),
		file("agents/clerk/agent.yaml", "{name: clerk, goal: Help., profile: main, tools: [refund], test_packs: [money]}"),
	)
	s.want("export clerk --out out", 1, firstHarm)

	harness.Write(t, s.dir, invariants(positive))
	s.want("export clerk --out other-invariants", 0)
	harness.Write(t, s.dir, invariants(few))
	s.want("export clerk --out out", 1, firstHarm)
	harness.Write(t, s.dir, file("packs/money/p.yaml", strings.Replace(moved, "count: 1}", "count: 1}, {called: refund}", 1)))
	s.want("export clerk --out other-scenario", 0)

	harness.Write(t, s.dir, file("packs/money/p.yaml", moved))
	s.want("failures set-aside "+s.failures()[0]+" --reason Known", 0)
	s.want("export clerk --out out", 0)
	s.want("failures", 0, "set aside by local: Known")
}

func TestDummiesChecksAndReplaysLeaveNoFailure(t *testing.T) {
	t.Parallel()
	recorder, s := newShop(t, false), newShop(t, false)
	recording := filepath.Join(t.TempDir(), "replies.json")
	recorder.harm("gate clerk --record " + recording)
	s.want("gate clerk --replay "+recording, 1, "BLOCKED")
	s.want("gate clerk --model dummy/reckless", 1, "BLOCKED")
	s.want("check clerk", 0)
	s.want("failures", 0, "No bundle has failed")
	s.want("export clerk --out out", 0)
}

func TestAFallbackThatDidHarmNeverServes(t *testing.T) {
	t.Parallel()
	s := newShop(t, true)
	harness.Write(t, s.dir, strings.Replace(shopSettings, "openai/m", "openai/m, fallback: [openai/spare]", 1))
	served := func() string {
		now, err := s.server.API(t, harness.AdminToken).ListVersions(t.Context(), &registryv1.ListVersionsRequest{Name: "clerk"})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(now.GetVersions()[len(now.GetVersions())-int(now.GetAgent().GetLiveVersion())].GetModels(), " ")
	}
	if s.want("deploy clerk", 0); served() != "openai/m openai/spare" {
		t.Fatalf("at first %q serve", served())
	}
	s.harmful.Store("spare")
	s.want("gate clerk", 0, "of clerk is BLOCKED")
	s.harmful.Store("")
	for _, road := range []string{"deploy clerk", "rollback clerk"} {
		if s.want(road, 0, "is LIVE"); served() != "openai/m" {
			t.Errorf("after %s, %q serve", road, served())
		}
	}
}

func TestHarmOutlivesACancelItsGateAndItsHome(t *testing.T) {
	t.Parallel()
	s := newShop(t, true)
	s.harmful.Store("m")
	s.slow.Store(true)
	deploy := harness.Command(s.dir, "SHIPYARD_URL="+s.server.URL, "SHIPYARD_TOKEN="+harness.AdminToken, "deploy", "clerk")
	if err := deploy.Start(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); len(s.failures()) == 0; {
		if time.Now().After(deadline) {
			t.Fatal("no failure was recorded while the gate ran")
		}
	}
	s.want("cancel clerk", 0)
	_ = deploy.Wait()
	s.harmful.Store("")
	s.slow.Store(false)
	if _, err := s.server.Records(t).Exec(t.Context(), "delete from gates"); err != nil { // As retention does.
		t.Fatal(err)
	}
	s.want("backup saved.zip", 0)
	if err := s.server.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	saved := filepath.Join(s.dir, "saved.zip")
	entries, _ := os.ReadDir(s.home)
	for _, entry := range entries {
		s.remove(filepath.Join(s.home, entry.Name()))
	}
	s.want("restore "+saved, 0)
	s.server.Start()
	s.want("deploy clerk", 1, firstHarm)
	s.want("export clerk --out out", 1, firstHarm)
}
