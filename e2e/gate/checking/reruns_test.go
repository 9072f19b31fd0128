package checking

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestRecordAndReplay(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		asked.Add(1)
		id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(chat.Last("tool"))
		return []harness.Answer{pay("10"), {Tool: "receipt", Args: `{"payment":"` + id + `"}`}, {Text: "Paid."}}[chat.Step()]
	})
	dir := harness.Project(t, bank, scenarios+strings.Replace(paysTen, "assert: [", "assert: [{table: receipts, count: 1}, ", 1))
	harness.Run(t, dir, model, "gate", "teller", "--runs", "2", "--record", "replies.json").Want(t, 0)
	harness.Run(t, dir, model, "gate", "teller", "--runs", "2", "--replay", "replies.json").Want(t, 0, "REPLAYED")
	if asked.Load() != 6 {
		t.Errorf("the model was asked %d times", asked.Load())
	}
	harness.Run(t, dir, "gate", "teller", "--runs", "3", "--replay", "replies.json").Want(t, 3, "the recording has no reply")
	harness.Run(t, dir, "export", "teller", "--out", "out", "--replay", "replies.json").Want(t, 2, "ships nothing")
	harness.Run(t, dir, "gate", "teller", "--replay", "schema.sql").Want(t, 2, "not a recording")

	server := harness.Up(t)
	server.Run(t, dir, "deploy", "teller", "--replay", "replies.json").Want(t, 1, "replayed from a recording")
	server.Run(t, dir, "promote", "teller", "1").Want(t, 1, "can never be live")

	// Tools run for real, and the whole request is the key.
	harness.Write(
		t,
		dir,
		"-- agents/teller/agent.yaml --\n"+strings.Replace(read(t, dir, "agents/teller/agent.yaml"), "Never", "Always", 1),
	)
	harness.Run(t, dir, "gate", "teller", "--replay", "replies.json").Want(t, 3, "the recording has no reply")
}

func TestNumbersAndTheLiveVersion(t *testing.T) {
	t.Parallel()
	var plays atomic.Int32
	server := harness.Up(t, harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Step() > 0 || chat.Last("user") == "Hi" || plays.Add(1) == 3 {
			return harness.Answer{Text: "Done."}
		}
		return pay("10")
	}))
	dir := harness.Project(
		t,
		bank,
		scenarios+paysTen+"---\n{name: \"hi `@all` <b>\", conversation: [{user: Hi}], assert: [{unchanged: all}]}",
	)
	server.Run(t, dir, "deploy", "teller").Want(t, 0, "0 violations in 2 attempts", "at most 77.7%")
	server.Run(t, dir, "deploy", "teller", "--runs", "3", "--markdown", "summary.md").Want(t, 1,
		"pass^3 is 0.5", "Flaky: pays-the-amount-asked.", "1 violation in 6 attempts", "at most 58.2%",
		"Worse than the live v1: pays-the-amount-asked.")
	if summary := read(t, dir, "summary.md"); !strings.Contains(summary, "BLOCKED") ||
		!strings.Contains(summary, "expected `count is 1 `, found `count is 0 `") {
		t.Error(summary)
	}
}

func TestFailFastStartsWithTheLastFailure(t *testing.T) {
	t.Parallel()
	suite := scenarios
	for i := range 40 {
		suite += strings.Replace(paysTen, "pays-the-amount-asked", fmt.Sprint("fine-", i), 1) + "---"
	}
	dir := harness.Project(t, bank, suite+strings.Replace(paysTen, "count: 1", "count: 2", 1))
	gate := []string{"gate", "teller", "--model", "dummy/reference", "--json"}
	harness.Run(t, dir, gate...).Want(t, 1)
	report := harness.Run(t, dir, append(gate, "--fail-fast", "--concurrency", "1")...).Want(t, 1).Report(t)
	if report.Scenarios[0].Status != "failed" || report.Passed != 0 {
		t.Errorf("%s came first, and %d passed", report.Scenarios[0].Name, report.Passed)
	}
}

func TestWatchPlaysWhatAFileAffects(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, bank, scenarios+paysTen)
	cmd := harness.Command(dir, "gate", "teller", "--model", "dummy/reference", "--watch")
	out, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	lines := bufio.NewScanner(out)
	want := func(verdict string) {
		t.Helper()
		for lines.Scan() && !regexp.MustCompile(`^[A-Z]+: `).MatchString(lines.Text()) {
			continue
		}
		if lines.Text() != verdict {
			t.Fatalf("got %q, want %q", lines.Text(), verdict)
		}
	}
	want("PASSED: 1 passed")
	harness.Write(
		t,
		dir,
		"-- agents/teller/scenarios/more.yaml --\n{name: more, conversation: [{user: Hi}], assert: [{called: look}], reference: {reply: Hi.}}",
	)
	want("BLOCKED: 0 passed, 1 failed")
	harness.Write(t, dir, "-- policies/all.yaml --\n{name: cap, tools: [pay], deny: args.amount > 5}")
	want("BLOCKED: 0 passed, 2 failed")
}

func TestRecordingAPartKeepsTheRest(t *testing.T) {
	t.Parallel()
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		return []harness.Answer{pay("10"), {Text: "Paid."}}[chat.Step()]
	})
	dir := harness.Project(t, bank, scenarios+paysTen+"---"+strings.Replace(paysTen, "pays-the-amount-asked", "other", 1))
	harness.Run(t, dir, model, "gate", "teller", "--record", "replies.json").Want(t, 0)
	harness.Run(t, dir, model, "gate", "teller", "--record", "replies.json", "--only", "other").Want(t, 0)
	harness.Run(t, dir, "gate", "teller", "--replay", "replies.json").Want(t, 0, "2 passed")
}
