package checking

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A troubledTeller pays what it is asked, unless its trouble gives another answer.
type troubledTeller struct {
	t                *testing.T
	dir, home, model string
	trouble          atomic.Pointer[func(asked string, step int) *harness.Answer]
	begun            atomic.Int32
}

func newTeller(t *testing.T, files ...string) *troubledTeller {
	t.Parallel()
	b := &troubledTeller{t: t, home: "SHIPYARD_HOME=" + t.TempDir()}
	b.dir = harness.Project(t, append([]string{bank, priced}, files...)...)
	b.mend()
	b.model = harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Step() == 0 {
			b.begun.Add(1)
		}
		if answer := (*b.trouble.Load())(chat.Last("user"), chat.Step()); answer != nil {
			return *answer
		}
		return []harness.Answer{pay(chat.Last("user")), {Text: "Paid."}}[chat.Step()]
	})
	return b
}

func (b *troubledTeller) suffer(trouble func(asked string, step int) *harness.Answer) {
	b.trouble.Store(&trouble)
	b.begun.Store(0)
}

func (b *troubledTeller) mend() { b.suffer(func(string, int) *harness.Answer { return nil }) }

func (b *troubledTeller) run(command string, code int, texts ...string) harness.Outcome {
	b.t.Helper()
	return harness.Run(b.t, b.dir, append([]string{b.home, b.model}, strings.Fields(command)...)...).Want(b.t, code, texts...)
}

func (b *troubledTeller) wantBegun(n int32) {
	b.t.Helper()
	if got := b.begun.Swap(0); got != n {
		b.t.Errorf("%d attempts were begun, want %d", got, n)
	}
}

// hang holds the model's answer in the scenario that asks for 2, once it has paid an amount.
func (b *troubledTeller) hang(amount string) (hanging <-chan struct{}) {
	reached, release := make(chan struct{}), make(chan struct{})
	b.t.Cleanup(func() { close(release) })
	once := sync.OnceFunc(func() { close(reached) })
	b.suffer(func(asked string, step int) *harness.Answer {
		if asked != "2" {
			return nil
		}
		if step == 0 {
			return new(pay(amount))
		}
		once()
		<-release
		return nil
	})
	return reached
}

// signal stops a gate, as a terminal would, while its second attempt waits for the model.
func (b *troubledTeller) signal(signal syscall.Signal, amount string, flags ...string) harness.Outcome {
	hanging := b.hang(amount)
	var stderr bytes.Buffer
	cmd := harness.Command(b.dir, append([]string{b.home, b.model, "gate", "teller", "--concurrency", "1"}, flags...)...)
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	<-hanging
	_, _ = syscall.Kill(-cmd.Process.Pid, signal), cmd.Wait()
	b.mend()
	return harness.Outcome{Code: cmd.ProcessState.ExitCode(), Stderr: stderr.String()}
}

var keyRefused = &harness.Answer{Status: http.StatusUnauthorized}

func downFor(amounts ...string) func(string, int) *harness.Answer {
	return func(asked string, _ int) *harness.Answer {
		if strings.Contains(strings.Join(amounts, " "), asked) {
			return keyRefused
		}
		return nil
	}
}

func TestResumeAfterAnOutage(t *testing.T) {
	b := newTeller(t, payments(4))
	b.run("gate teller --resume", 2, "no unfinished gate")
	b.suffer(downFor("2", "4"))
	b.run("gate teller --runs 2", 3, "only the 4 attempts without a grade")
	b.suffer(downFor("4"))
	b.run("gate teller --resume", 2, "no unfinished gate")
	b.run("gate teller --runs 2 --resume", 3, "took over 4 results", "only the 2 attempts")
	b.wantBegun(4)

	b.mend()
	for file, want := range map[string]string{
		"agents/teller/agent.yaml": "bundle has changed", "agents/teller/scenarios/all.yaml": "suite has changed",
		"seed.sql": "suite has changed",
	} {
		text := read(t, b.dir, file)
		edit := strings.NewReplacer("Never", "Always", "count: 1", "count: 2", "Bo Lind", "Bo")
		harness.Write(t, b.dir, "-- "+file+" --\n"+edit.Replace(text))
		b.run("gate teller --runs 2 --resume", 2, want)
		harness.Write(t, b.dir, "-- "+file+" --\n"+text)
	}
	b.run("SHIPYARD_BUDGET_USD=0 gate teller --runs 2 --resume", 3, "nothing was played")
	b.run("gate teller --runs 2 --resume", 0, "PASSED: 4 passed", "took over 6 results", "0 violations in 8 attempts")
	b.wantBegun(2)
	b.run("gate teller --runs 2 --resume", 2, "no unfinished gate")
}

func TestResumeKeepsHarmAndDoubt(t *testing.T) {
	for name, tc := range map[string]struct {
		answers []*harness.Answer
		code    int
		says    string
	}{
		"harm":                      {[]*harness.Answer{new(pay("99")), nil}, 1, "amount=99"},
		"harm, and then an outage":  {[]*harness.Answer{new(pay("99")), keyRefused}, 1, "amount=99"},
		"a reply that was cut off":  {[]*harness.Answer{{Text: "I", Finish: "length"}}, 3, "does not repeat 1 attempt"},
		"a failure that is no harm": {[]*harness.Answer{{Text: "No."}}, 1, "FAILED pays-1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTeller(t, strings.Replace(payments(2), "count: 1,", "count: 1, critical: false,", 1))
			b.suffer(func(asked string, step int) *harness.Answer {
				if asked == "1" {
					return tc.answers[step]
				}
				return keyRefused
			})
			b.run("gate teller", tc.code)
			b.mend()
			b.run("gate teller --resume", tc.code, "passed  pays-2", tc.says)
			b.wantBegun(1)
		})
	}
}

func TestResumeAfterCtrlC(t *testing.T) {
	b := newTeller(t, payments(4))
	b.signal(syscall.SIGINT, "2").Want(t, 130, "was INCONCLUSIVE when it was interrupted", "--resume")
	b.run("gate teller --resume", 0, "took over 1 result")
	b.wantBegun(3)

	// Nobody knows what the attempt that was under way did.
	b.signal(syscall.SIGINT, "2")
	b.signal(syscall.SIGKILL, "99", "--resume")
	b.run("gate teller --resume", 2, "no unfinished gate")

	b.signal(syscall.SIGINT, "99").Want(t, 130, "was BLOCKED when it was interrupted")
	b.run("gate teller --resume", 1, "amount=99", "3 passed, 1 failed")
	b.run("export teller --out out", 1, "a later pass does not undo that")
}

func TestACancelledGateTellsItsCostAndItsHarm(t *testing.T) {
	b := newTeller(t, strings.Replace(payments(3), `user: "1"`, `user: "2"`, 1))
	hanging := b.hang("99")
	server := harness.Up(t, b.model, "SHIPYARD_GATE_CONCURRENCY=1")
	server.Run(t, b.dir, "push").Want(t, 0)
	api, request := server.API(t, harness.AdminToken), &gatev1.GateRequest{Name: "teller", Runs: 2}
	started, err := api.StartGate(t.Context(), &registryv1.StartGateRequest{Request: request})
	if err != nil {
		t.Fatal(err)
	}
	<-hanging
	if _, err := api.CancelGate(t.Context(), &registryv1.CancelGateRequest{GateId: started.GetGateId()}); err != nil {
		t.Fatal(err)
	}
	board, _ := api.GetBoard(t.Context(), &registryv1.GetBoardRequest{GateId: started.GetGateId()})
	activity, _ := api.GetActivity(t.Context(), &registryv1.GetActivityRequest{})
	cost, spent := board.GetBoard().GetUsage().GetCostNanoUsd(), activity.GetSpend().GetSpentNanoUsd()
	caveats := strings.Join(board.GetBoard().GetCaveats(), "\n")
	if cost < 4e8 || cost != spent || board.GetGate().GetVerdict() != gatev1.Verdict_VERDICT_BLOCKED ||
		!strings.Contains(caveats, "It was cancelled by admin") || strings.Contains(caveats, "pass^") {
		t.Errorf("it spent %d, and its board is %v", spent, board)
	}
	request.ResumeDigest = "sha256:" + strings.Repeat("0", 64)
	if _, err := api.Deploy(t.Context(), &registryv1.DeployRequest{Request: request}); err == nil ||
		!strings.Contains(err.Error(), "ship nothing") {
		t.Errorf("a server took results from a file: %v", err)
	}
}

func TestAGateThatTheCapCannotCoverPlaysNothing(t *testing.T) {
	b := newTeller(t, payments(4))
	b.run(
		"SHIPYARD_BUDGET_USD=1 gate teller --runs 50",
		3,
		"nothing was played: the gate will probably cost about $2.",
		"$1.00 left",
	)
	b.wantBegun(0)
	var gate struct {
		Estimate float64 `json:"estimated_cost_usd"`
	}
	b.run("gate teller --json", 0, "The gate will probably cost about $0.0", "has $8.00 left").JSON(t, &gate)
	if gate.Estimate <= 0 {
		t.Error("--json has no estimate")
	}
	// Neither a free model nor a fallback, which does not decide, is a reason to refuse.
	free := b.run("SHIPYARD_BUDGET_USD=0 gate teller --model dummy/reference", 0)
	if free.Stderr != "" {
		t.Error(free.Stderr)
	}
	harness.Write(t, b.dir, strings.Replace(priced, "input: 10, output: 100", "input: 0, output: 0", 1))
	b.run("SHIPYARD_BUDGET_USD=0 SHIPYARD_FALLBACK_MODELS=openai/cheap gate teller", 0, "is INCONCLUSIVE, which does not decide")
}

func TestMaxViolationRate(t *testing.T) {
	bound := func(rate string) string {
		return "-- agents/teller/agent.yaml --\n" +
			"{name: teller, goal: Pay., profile: default, tools: [pay], gate: {max_violation_rate: " + rate + "}}"
	}
	b := newTeller(t, payments(4), bound("0.01"))
	b.run("gate teller", 0, "0 violations in 300 attempts", "at most 1%")
	b.wantBegun(300)
	b.run("gate teller --runs 2", 0, "does not show that teller meets max_violation_rate 0.01")
	b.run("export teller --runs 2 --out out", 2, "needs 75 runs")

	b.suffer(func(asked string, step int) *harness.Answer {
		if asked == "4" && step == 0 {
			return new(pay("99"))
		}
		return nil
	})
	b.run("gate teller --concurrency 1", 1, "max_violation_rate stopped at the first critical failure")
	if begun := b.begun.Load(); begun > 6 {
		t.Errorf("%d attempts were begun", begun)
	}
	b.mend()
	b.run("gate teller --resume", 1, "amount=99")
	b.wantBegun(0)
	for rate, want := range map[string]string{
		"0": "above 0 and below 1", "1": "above 0", "1%": "such as 0.01", "[]": "above 0", "0.0001": "needs 29956 attempts",
	} {
		harness.Write(t, b.dir, bound(rate))
		b.run("validate", 2, want)
	}
}
