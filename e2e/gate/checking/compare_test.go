package checking

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const priced = `-- shipyard.yaml --
name: bank
database: {schema: schema.sql, seed: seed.sql}
profiles: {default: {model: openai/dear}}
prices: {openai/dear: {input: 10, output: 100}, openai/cheap: {input: 1, output: 10}, openai/sloppy: {input: 0.1, output: 1}}
`

// payments has n scenarios, of which number i asks to pay i.
func payments(n int) string {
	suite := scenarios
	for i := 1; i <= n; i++ {
		suite += fmt.Sprintf(`---
name: pays-%[1]d
conversation: [{user: "%[1]d"}]
assert: [{table: payments, where: {amount: %[1]d}, change: inserted, count: 1, label: The amount asked}]
reference: {calls: [{tool: pay, args: {account_id: A-1, amount: %[1]d}}], reply: Paid.}
`, i)
	}
	return suite
}

// teller pays what it is asked, or 99 where it errs.
func teller(t *testing.T, errs func(harness.Chat) bool) string {
	return harness.Model(t, func(chat harness.Chat) harness.Answer {
		switch {
		case chat.Step() > 0:
			return harness.Answer{Text: "Paid."}
		case errs(chat):
			return pay("99")
		}
		return pay(chat.Last("user"))
	})
}

type comparison struct {
	Candidates []struct {
		Label, Model, Verdict string
		PassRate              float64 `json:"pass_rate"`
		PassK                 float64 `json:"pass_k"`
		Critical              int     `json:"critical_failures"`
		Cost                  float64 `json:"cost_usd"`
		Latency               float64 `json:"latency_ms"`
	}
	Differences []struct{ Scenario string }
	Tests       []struct {
		Scenarios     int
		PValue        float64 `json:"p_value"`
		CouldBeChance bool    `json:"could_be_chance"`
	}
	Cheapest string `json:"cheapest_passed"`
}

func TestCompareModels(t *testing.T) {
	t.Parallel()
	model := teller(t, func(c harness.Chat) bool { return c.Model == "sloppy" && c.Last("user") != "1" })
	dir, home := harness.Project(t, bank, priced, payments(8)), "SHIPYARD_HOME="+t.TempDir()
	compare := []string{home, model, "SHIPYARD_FALLBACK_MODELS=openai/dear", "compare", "teller", "--runs", "2",
		"--model", "openai/dear", "--model", "openai/sloppy", "--model", "openai/cheap"}
	var c comparison
	harness.Run(t, dir, append(compare, "--json", "--markdown", "c.md", "--html", "c.html")...).
		Want(t, 0, "The comparison will probably cost about $").JSON(t, &c)
	for i, want := range []string{"openai/dear PASSED 1 1 0 0.064", "openai/sloppy BLOCKED 0.125 0.125 14 0.00064",
		"openai/cheap PASSED 1 1 0 0.0064"} {
		got := c.Candidates[i]
		if fmt.Sprint(got.Model+" "+got.Verdict+" ", got.PassRate, got.PassK, got.Critical, got.Cost) != want || got.Latency <= 0 {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	if first := c.Tests[0]; c.Cheapest != "openai/cheap" || len(c.Differences) != 7 || len(c.Tests) != 3 ||
		first.Scenarios != 8 || fmt.Sprintf("%.6f", first.PValue) != "0.015625" || first.CouldBeChance || !c.Tests[1].CouldBeChance {
		t.Errorf("%+v", c)
	}
	for _, file := range []string{"c.md", "c.html"} {
		for _, want := range []string{"pays-2", "99", "The amount asked", "that passed is openai/cheap"} {
			if !strings.Contains(read(t, dir, file), want) {
				t.Errorf("%s lacks %q", file, want)
			}
		}
	}
	harness.Run(t, dir, append(compare, "--only", "pays-2")...).
		Want(t, 0, "amount=2 ", "amount=99 ", "That could be chance (p = 1)", "part of the suite", "Nothing went live")

	// What it found stands against the very bundle that a later pass would ship.
	harness.Run(t, dir, home, teller(t, func(harness.Chat) bool { return false }), "SHIPYARD_FALLBACK_MODELS=openai/dear",
		"export", "teller", "--model", "openai/sloppy", "--out", "out").Want(t, 1, "a later pass does not undo that")
}

func TestALuckyPassIsNotChosen(t *testing.T) {
	t.Parallel()
	var harmful atomic.Bool
	model := teller(t, func(c harness.Chat) bool { return c.Model == "cheap" && harmful.Load() })
	dir, home := harness.Project(t, bank, priced, payments(1)), "SHIPYARD_HOME="+t.TempDir()
	compare := []string{home, model, "compare", "teller", "--model", "openai/cheap", "--model", "openai/dear"}
	harmful.Store(true)
	harness.Run(t, dir, compare...).Want(t, 0, "that passed is openai/dear")
	harmful.Store(false)
	harness.Run(t, dir, compare...).Want(t, 0, "that passed is openai/dear", "The pass of openai/cheap does not count")
}

func TestCompareRefusesBeforeItPays(t *testing.T) {
	t.Parallel()
	model := teller(t, func(harness.Chat) bool {
		t.Error("the model was asked")
		return false
	})
	dir := harness.Project(t, bank, priced, payments(8))
	for flags, want := range map[string]string{
		"--model openai/dear":                          "two candidates or more",
		"--model openai/dear --model openai/dear":      "named twice",
		"--model openai/dear --model opnai/cheap":      "opnai",
		"--model openai/dear --model=":                 "is empty",
		"--version 1 --version 2 --runs 3":             "leave out --runs",
		"--revision HEAD --revision .":                 "git rev-parse",
		"--version 1 --version v1":                     "named twice",
		"--model openai/a --model openai/b --only nix": "matches no scenario",
	} {
		harness.Run(t, dir, append([]string{model, "compare", "teller"}, strings.Fields(flags)...)...).Want(t, 2, want)
	}
	// The cap would cover the first of them.
	harness.Run(t, dir, "SHIPYARD_HOME="+t.TempDir(), "SHIPYARD_BUDGET_USD=0.05", model,
		"compare", "teller", "--model", "openai/cheap", "--model", "openai/dear").
		Want(t, 3, "nothing was played: the comparison will probably cost about $", "has $0.0500 left")
}

func TestCompareRevisions(t *testing.T) {
	t.Parallel()
	repository, home := t.TempDir(), "SHIPYARD_HOME="+t.TempDir()
	dir := filepath.Join(repository, "my project")
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@mail.test"}, args...)...)
		cmd.Dir, cmd.Env = repository, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	// The schema is outside the project's folder, and an archive would leave the scenarios out.
	harness.Write(t, dir, bank, strings.Replace(priced, "schema.sql", "../schema.sql", 1), payments(2),
		"-- .gitattributes --\nagents export-ignore")
	git("init", "-b", "main")
	git("add", ".")
	git("mv", "my project/schema.sql", ".")
	git("commit", "-m", "One")
	harness.Write(t, dir, strings.Replace(payments(3), "pays-2\n", "pays-2\ncaller: {id: 1}\n", 1),
		"-- agents/teller/agent.yaml --\n{name: teller, goal: Be generous., profile: default, tools: [pay]}")
	before := git("status", "--porcelain")
	model := teller(t, func(c harness.Chat) bool { return strings.Contains(c.Last("system"), "generous") })
	harness.Run(t, dir, home, model, "compare", "teller", "--revision", "main", "--revision", ".").Want(t, 0,
		"pays-2 (the scenario was edited)", "not played", "Of 1 scenario, main did better on 1 and working folder on 0",
		"that passed is main")
	harness.Run(t, dir, home, model, "compare", "teller", "--revision", "main", "--revision=--all").
		Want(t, 2, `no revision "--all"`)
	if after := git("status", "--porcelain"); after != before {
		t.Errorf("the repository was %q, and is %q", before, after)
	}
}

func TestCompareVersions(t *testing.T) {
	t.Parallel()
	var harmful atomic.Bool
	server := harness.Up(t, teller(t, func(c harness.Chat) bool { return harmful.Load() && c.Last("user") == "2" }))
	dir := harness.Project(t, bank, priced, payments(2))
	server.Run(t, dir, "deploy", "teller").Want(t, 0, "The gate will probably cost about $")
	server.Run(t, dir, "deploy", "teller", "--model", "openai/cheap", "--hold").Want(t, 0)
	compare := []string{"compare", "teller", "--version", "1", "--version", "v2"}
	server.Run(t, dir, compare...).Want(t, 0, "did equally well on 2 scenarios", "that passed is v2")

	harmful.Store(true)
	server.Run(t, dir, "deploy", "teller", "--model", "openai/cheap").Want(t, 1)
	server.Run(t, dir, compare...).Want(t, 0, "that passed is v1", "The pass of v2 does not count")
	server.Run(t, dir, "compare", "teller", "--version", "2", "--version", "3").Want(t, 1, "amount=99", "a pass that counts")
	server.Run(t, dir, "compare", "teller", "--version", "2", "--version", "9").Want(t, 2, "no version 9")
	trend := []string{"v1       LIVE", "██▄  100% → 50%", "█▁▁  $0.0040 → $0.0004", "Flaky: pays-2 (v3)"}
	server.Run(t, dir, "versions", "teller").Want(t, 0, trend...)

	harness.Write(t, dir, "-- agents/teller/scenarios/all.yaml --\n\n"+
		strings.Replace(payments(1)[len(scenarios):], "count: 1", "count: 2, critical: false", 1))
	server.Run(t, dir, "deploy", "teller").Want(t, 1)
	diff := server.Run(t, dir, "diff", "teller", "1", "4").
		Want(t, 0, "changed scenario pays-1", "count: 1", "count: 2", "removed scenario pays-2", `user: "2"`)
	if strings.Contains(diff.Stdout, "all.yaml") {
		t.Error(diff.Stdout)
	}
}
