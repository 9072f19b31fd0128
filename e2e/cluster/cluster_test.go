// Package cluster tests Shipyard as separate services. Package faults breaks them.
package cluster

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql}
profiles: {main: {model: openai/m}}
prices: {openai/m: {input: 0, output: 0}}
-- schema.sql --
create table payments (id serial primary key, ref text not null, amount numeric not null);
-- tools/pay.yaml --
name: pay
description: Pay.
input: {properties: {ref: {type: string}, amount: {type: number}}, required: [ref, amount]}
sql: insert into payments (ref, amount) values (@ref, @amount) returning amount
-- knowledge/notes.yaml --
{name: notes, documents: [notes/*.md]}
-- notes/fees.md --
An overdraft costs five dollars.
`

// agent is in a team of its own. Each of its scenarios takes two model calls.
func agent(name string, scenarios int) string {
	var files strings.Builder
	fmt.Fprintf(
		&files,
		"-- agents/%s/agent.yaml --\n{name: %[1]s, team: %[1]s, goal: Pay., profile: main, tools: [pay]}\n-- agents/%[1]s/scenarios/s.yaml --\n",
		name,
	)
	for n := range scenarios {
		fmt.Fprintf(
			&files,
			"---\nname: pays-%d\nconversation: [{user: %s-%[1]d}]\nassert: [{table: payments, sum: {column: amount, eq: 5}}]\n",
			n,
			name,
		)
	}
	return files.String()
}

type world struct {
	*cluster.Cluster
	t   testing.TB
	dir string
	// The model takes latency, and does not answer a tool's result while held is set.
	latency, calls, waiting atomic.Int64
	held                    atomic.Bool
}

func newWorld(t testing.TB, files ...string) *world {
	w := &world{Cluster: cluster.New(t, 1), t: t, dir: harness.Project(t, append([]string{bank}, files...)...)}
	t.Cleanup(func() { w.held.Store(false) })
	w.Variables = append(w.Variables, harness.Model(t, func(c harness.Chat) harness.Answer {
		defer w.calls.Add(1)
		if time.Sleep(time.Duration(w.latency.Load())); c.Step() == 0 {
			return harness.Answer{Tool: "pay", Args: fmt.Sprintf(`{"ref": %q, "amount": 5}`, c.Last("user"))}
		}
		w.waiting.Add(1)
		defer w.waiting.Add(-1)
		for w.held.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return harness.Answer{Text: "Paid."}
	}))
	return w
}

// want runs a command, and checks its exit code and output. Its arguments are separated by spaces.
func (w *world) want(command string, code int, texts ...string) harness.Outcome {
	w.t.Helper()
	return w.Run(w.dir, strings.Fields(command)...).Want(w.t, code, texts...)
}

// deploy starts a gate on the files that were pushed, and returns what waits for its report.
func (w *world) deploy(name string) (wait func() *gatev1.Report) {
	w.t.Helper()
	started, err := w.API.Deploy(w.t.Context(), &registryv1.DeployRequest{Request: &gatev1.GateRequest{Name: name}})
	if err != nil {
		w.t.Fatal(err)
	}
	return func() *gatev1.Report {
		report, problems, err := apiclient.Watch(w.t.Context(), w.API, started.GetGateId(), func(*registryv1.Progress) {})
		if err != nil || len(problems) > 0 {
			w.t.Fatal(problems, err)
		}
		return report
	}
}

func (w *world) say(agent, message string) (apiclient.Turn, error) {
	return apiclient.Chat(
		w.t.Context(),
		w.API,
		&runnerv1.ChatRequest{Agent: agent, Message: message},
		func(*runnerv1.ChatResponse) {},
	)
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	cluster.Eventually(w.t, what, holds)
}

func (w *world) sql(pg *cluster.Postgres, statement string) {
	w.t.Helper()
	if _, err := pg.Pool.Exec(w.t.Context(), statement); err != nil {
		w.t.Fatal(err)
	}
}

func TestALargeGateStarvesNoOtherTeamAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("large", 5000), agent("small", 46))
	w.Start(1)
	w.latency.Store(int64(200 * time.Millisecond))
	w.want("push", 0)
	large := w.deploy("large")
	w.until("the large gate plays", func() bool { return w.calls.Load() > 50 })
	if report := w.deploy("small")(); report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED {
		t.Fatal(report.GetReason())
	}
	if waiting := w.Replicas["registry"][0].Metric("shipyard_attempts_waiting"); waiting < 4000 {
		t.Errorf("the small gate waited until only %v of the large one's 5,000 attempts were left", waiting)
	}

	w.held.Store(true)
	w.until("attempts are under way", func() bool { return w.waiting.Load() > 0 })
	w.want(
		"SHIPYARD_TOKEN="+strings.TrimSpace(w.want("tokens create bob --role deployer --team small", 0).Stdout)+" cancel large",
		2,
	)
	w.want("cancel large", 0, "Cancelled the gate of large v1")
	if report := large(); report.GetVerdict() != gatev1.Verdict_VERDICT_INCONCLUSIVE ||
		report.GetReason() != "it was cancelled by admin" {
		t.Errorf("the verdict is %v: %s", report.GetVerdict(), report.GetReason())
	}
	w.until(
		"its twins are free, though the model has not answered",
		func() bool { return w.Replicas["twin-pool"][0].Metric("shipyard_twins_") == 0 },
	)
	w.want("doctor", 0, "events waiting: 0")
	w.want("versions large", 0, "rejected")
	w.want("cancel large", 1, "no version of large is being gated")
	w.want("audit --action gate.cancelled", 0, "admin")
}

func TestReplicasShareTheWorkAndFinishItWhenToldToStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 8))
	w.Variables = append(w.Variables, "SHIPYARD_GATE_CONCURRENCY=4")
	w.Start(2)
	time.Sleep(2 * time.Second) // Replicas hear of each other once a second, and a deploy can be over sooner.
	w.want("deploy teller", 0, "LIVE")
	for range 3 {
		w.want("knowledge search notes overdraft", 0, "fees.md")
	}
	w.write("-- notes/fees.md --\nA wire costs ten dollars.")
	w.want("push", 0)
	for range 3 {
		w.want("knowledge search notes wire", 0, "ten dollars")
	}

	w.calls.Store(0)
	w.held.Store(true)
	gate, turns := w.deploy("teller"), make(chan error, 2)
	for n := range cap(turns) {
		go func() {
			_, err := w.say("teller", fmt.Sprint("chat-", n))
			turns <- err
		}()
	}
	w.until("both workers and both runners are busy", func() bool { return w.waiting.Load() == 10 })
	stopping, codes := []string{"gate-worker", "runner", "model-router", "registry"}, make(chan int, 4)
	for _, service := range stopping {
		replica := w.Replicas[service][0]
		if service == "model-router" &&
			replica.Metric("shipyard_model_tokens_total")*w.Replicas[service][1].Metric("shipyard_model_tokens_total") == 0 {
			t.Error("one model router had every call")
		}
		go func() { codes <- replica.Stop(syscall.SIGTERM) }()
		w.until(replica.Name+" is not ready", func() bool { return replica.Get("/readyz") != "ready\n" })
	}
	w.held.Store(false)
	for range stopping {
		if code := <-codes; code != 0 {
			t.Errorf("a replica ended with %d", code)
		}
	}
	if first, second := <-turns, <-turns; first != nil || second != nil {
		t.Errorf("a chat was cut off: %v, %v", first, second)
	}
	if report := gate(); report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED || w.calls.Load() != 20 {
		t.Errorf("the gate is %v after %d model calls, want PASSED after 20", report.GetVerdict(), w.calls.Load())
	}
	w.Replicas["runner"][1].Stop(syscall.SIGTERM)
	w.until("the doctor notices", func() bool { return strings.Contains(w.Run("", "doctor").Stdout, "FAIL  runner") })
	w.want("doctor --json", 1, `"ok": false`)
}

func (w *world) write(files ...string) { harness.Write(w.t, w.dir, files...) }

func TestAGateWhoseTwinsAreGoneIsNotPlayedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 2))
	w.Start(1)
	w.want("push", 0)
	w.held.Store(true)
	gate := w.deploy("teller")
	w.until("both have written", func() bool { return w.waiting.Load() == 2 })
	pool := w.Replicas["twin-pool"][0]
	pool.Stop(syscall.SIGKILL)
	w.Twins.Stop(syscall.SIGQUIT)
	w.Replicas["twin-pool"] = nil
	w.Add("twin-pool", "SHIPYARD_TWINS_URL="+w.Postgres("new-twins", "fsync=off").URL)
	// The old one would be waited for a minute longer.
	w.sql(w.Platform, "delete from replicas where service = 'twin-pool'")
	w.held.Store(false)
	report := gate()
	if why := report.GetLanes()[0].GetScenarios()[0].GetAttempts()[0].GetInterruption(); report.GetVerdict() != gatev1.Verdict_VERDICT_INCONCLUSIVE ||
		!strings.Contains(why, "is gone") {
		t.Errorf("the verdict is %v: %s", report.GetVerdict(), why)
	}
	w.want("deploy teller", 0, "LIVE")
}

func TestNoTwinIsLeftBehindByAnOutageOfTheirPostgres(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 3))
	w.Start(1)
	w.want("push", 0)
	w.held.Store(true)
	gate := w.deploy("teller")
	w.until("all have written", func() bool { return w.waiting.Load() == 3 })
	w.Twins.Stop(syscall.SIGQUIT)
	w.held.Store(false)
	if report := gate(); report.GetVerdict() != gatev1.Verdict_VERDICT_INCONCLUSIVE {
		t.Errorf("the verdict is %v", report.GetVerdict())
	}
	w.until("the pool has given them up", func() bool { return w.Replicas["twin-pool"][0].Metric("shipyard_twins_") == 0 })
	w.Twins.Start()
	w.until("they are dropped", func() bool {
		var left int
		return w.Twins.Pool.QueryRow(t.Context(), "select count(*) from pg_database where datname ~ '_slot_'").Scan(&left) == nil &&
			left == 0
	})
	w.want("deploy teller", 0, "LIVE")
}
