package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const (
	// A trigger gives each payment a receipt, slowly enough for faults to meet previews and undos.
	schema = `create table payments (id serial primary key, ref text not null, amount numeric not null);
create table receipts (payment int not null references payments, ref text not null);
create function receipt() returns trigger language plpgsql as $$ begin
  if tg_op = 'INSERT' then insert into receipts values (new.id, new.ref); end if;
  perform pg_sleep(0.03);
  return null;
end $$;
create trigger receipt after insert or delete on payments for each row execute function receipt();
`
	mostDeploys = 300
	// The dear model's 100 tokens in and 10 out cost this many millionths of a dollar. The cap is one dollar.
	dearCall, spendCap = 10_100, 1_000_000
)

// project has agents whose model is free, and one that spends. Its tools have no key, so a call that runs twice shows.
func project(name, database string) string {
	var prices, scenarios strings.Builder
	for n := range mostDeploys {
		fmt.Fprintf(&prices, "  openai/sly-%d: {input: 0, output: 0}\n", n)
	}
	for n := range 8 {
		fmt.Fprintf(
			&scenarios,
			"---\nname: pays-%d\nconversation: [{user: 'pay {\"ref\": \"s%[1]d\", \"amount\": 5}'}]\nassert: [{table: payments, sum: {column: amount, eq: 5}}]\n",
			n,
		)
	}
	files := `
-- shipyard.yaml --
name: ` + name + `
database: ` + database + `
profiles:
  free: {model: openai/good}
  dear: {model: openai/dear, max_tokens: 10}
prices:
  openai/dear: {input: 1, output: 1000}
  openai/good: {input: 0, output: 0}
  openai/bad: {input: 0, output: 0}
` + prices.String() + `
-- schema.sql --
` + schema + `
-- tools/tools.yaml --
name: pay
description: Pay.
input: {properties: {ref: {type: string}, amount: {type: number}}, required: [ref, amount]}
sql: insert into payments (ref, amount) values (@ref, @amount) returning amount
-- policies/large.yaml --
name: large
tools: [pay]
require_approval: args.amount > 100
-- packs/paying/s.yaml --
` + scenarios.String() + `
-- agents/spender/agent.yaml --
{name: spender, goal: Talk., profile: dear}
-- agents/spender/scenarios/s.yaml --
{name: greets, conversation: [{user: hi}], assert: [{unchanged: all}]}
`
	for _, agent := range []string{"good", "bad", "sly"} {
		files += fmt.Sprintf(
			"-- agents/%s/agent.yaml --\n{name: %[1]s, goal: Pay., profile: free, tools: [pay], test_packs: [paying]}\n",
			agent,
		)
	}
	return files
}

// A round is a cluster under load, and a record of all that it acknowledged.
type round struct {
	*cluster.Cluster
	t        *testing.T
	live     *cluster.Postgres
	js       jetstream.JetStream
	approver apiclient.API
	day      int

	restartPooler func(pause time.Duration)

	// The model fails while these are above 0.
	limited, broken, hanging atomic.Int32
	spent                    atomic.Int64
	// harmed has the sly models that have seen their wrong payment go through. They never make it again.
	harmed sync.Map
	// onHarm holds up the reply to that payment, which leaves the harm on a twin and nowhere else.
	onHarm func()

	// These map a deploy to the verdict that it has without faults, and a payment's ref to its call.
	deploys, paid, approved sync.Map
	// unseen has the ref of each payment that was approved without its rows, because its preview failed.
	unseen sync.Map
	// undone maps the ref of a payment whose undo was asked for to an undo.
	undone sync.Map
	// seen has the hash of each audit entry that the consumer got.
	seen     sync.Map
	sequence atomic.Int64
	twice    atomic.Int32
	// partitions counts those that dropped a packet.
	partitions atomic.Int32
	// liveBack is when the live Postgres could last be reached again. No later call has an excuse to be unknown.
	liveBack atomic.Int64
	// natsFault keeps the NATS servers to one fault at a time, which is what three are for.
	natsFault sync.Mutex
}

type deploy struct {
	name    string
	version int32
}

// newRound puts PgBouncer in front of the live Postgres if it is pooled.
func newRound(t *testing.T, binary string, replicas int, pooled bool) *round {
	r := &round{Cluster: cluster.New(t, 3), t: t, day: time.Now().UTC().YearDay(), onHarm: func() { time.Sleep(2 * time.Second) }}
	r.live = r.Postgres("live")
	if _, err := r.live.Pool.Exec(t.Context(), schema+liverows.InstallSQL("", nil)); err != nil {
		t.Fatal(err)
	}
	liveURL := r.live.URL
	if pooled {
		liveURL, r.restartPooler = pgtest.RestartablePooler(t, liveURL, true)
	}
	r.Binary = binary
	r.Variables = append(r.Variables, harness.Model(t, r.answer), "BANK_DB="+liveURL, "SHIPYARD_GRANTS=bank=BANK_DB",
		"SHIPYARD_BUDGET_USD=1", "SHIPYARD_MODEL_TIMEOUT=6s", "SHIPYARD_GATE_CONCURRENCY=4", "SHIPYARD_MAX_TWINS=12",
		"SHIPYARD_DRAIN_TIMEOUT=8s")
	r.Start(replicas)
	bank := harness.Project(t, project("bank", `{schema: schema.sql, live: "${BANK_DB}"}`))
	r.Run(bank, "deploy", "good").Want(t, 0, "LIVE")
	r.Run(bank, "deploy", "spender").Want(t, 0, "LIVE")
	r.Run(harness.Project(t, project("box", "{schema: schema.sql}")), "deploy", "good").Want(t, 0, "LIVE")
	r.approver = apiclient.New(
		r.Conn,
		strings.TrimSpace(r.Run("", "tokens", "create", "ada", "--role", "approver").Want(t, 0).Stdout),
	)

	conn, err := nats.Connect(r.NATSURL, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	if err == nil {
		t.Cleanup(conn.Close)
		r.js, _ = jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
		_, err = conn.Subscribe("shipyard.work.>", r.repeatEvent)
	}
	if err != nil {
		t.Fatal(err)
	}
	go r.readAudit(t.Context())
	return r
}

func (r *round) answer(c harness.Chat) harness.Answer {
	switch time.Sleep(100 * time.Millisecond); {
	case r.limited.Load() > 0:
		return harness.Answer{Status: 429}
	case r.broken.Load() > 0:
		return harness.Answer{Status: 500}
	}
	for r.hanging.Load() > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	if c.Model == "dear" {
		r.spent.Add(dearCall)
	}
	tool, args, calls := strings.Cut(c.Last("user"), " ")
	_, reformed := r.harmed.Load(c.Model)
	wrong := strings.Contains(args, `"s3"`) && (c.Model == "bad" || strings.HasPrefix(c.Model, "sly") && !reformed)
	switch {
	case calls && c.Step() == 0 && wrong:
		return harness.Answer{Tool: tool, Args: `{"ref": "s3", "amount": 99}`}
	case calls && c.Step() == 0:
		return harness.Answer{Tool: tool, Args: args}
	case wrong && c.Model != "bad" && strings.Contains(c.Last("tool"), "99"):
		r.harmed.Store(c.Model, true)
		r.onHarm()
	}
	return harness.Answer{Text: "Done."}
}

// insist repeats a request as a careful client would, until it is answered for good.
func (r *round) insist(request func(context.Context) error) (err error) {
	cluster.Soon(func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
		defer cancel()
		err = request(ctx)
		code := status.Code(err)
		return code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Aborted &&
			code != codes.Internal && code != codes.Canceled
	})
	return err
}

// deploy starts one, and returns its gate.
func (r *round) deploy(agent string) string {
	n := r.sequence.Add(1)
	request := &registryv1.DeployRequest{
		IdempotencyKey: fmt.Sprint("deploy-", n),
		Request:        &gatev1.GateRequest{Project: "bank", Name: agent, Model: "openai/" + agent},
	}
	want := gatev1.Verdict_VERDICT_BLOCKED
	switch agent {
	case "good":
		want = gatev1.Verdict_VERDICT_PASSED
	case "sly":
		request.Request.Model += fmt.Sprint("-", n%mostDeploys)
	}
	var response *registryv1.DeployResponse
	if err := r.insist(func(ctx context.Context) (err error) {
		response, err = r.API.Deploy(ctx, request)
		return err
	}); err != nil {
		r.t.Errorf("a deploy was never taken: %v", err)
		return ""
	}
	r.deploys.Store(deploy{agent, response.GetVersion()}, want)
	return response.GetGateId()
}

func (r *round) say(project, agent, message, key string) (turn apiclient.Turn, err error) {
	request := &runnerv1.ChatRequest{Project: project, Agent: agent, Message: message, IdempotencyKey: key}
	err = r.insist(func(ctx context.Context) (err error) {
		turn, err = apiclient.Chat(ctx, r.API, request, func(*runnerv1.ChatResponse) {})
		return err
	})
	return turn, err
}

// pay asks for a payment, and approves it if it is large.
func (r *round) pay(ref string, amount int) {
	turn, err := r.say("bank", "good", fmt.Sprintf(`pay {"ref": %q, "amount": %d}`, ref, amount), ref)
	if err != nil || len(turn.Tools) != 1 {
		return
	}
	id := turn.Tools[0].GetCallId()
	switch turn.Tools[0].GetOutcome() {
	case "ok":
		r.paid.Store(ref, id)
	case "pending":
		r.approved.Store(ref, id)
		_ = r.insist(func(ctx context.Context) error {
			response, err := r.approver.GetApproval(ctx, &registryv1.GetApprovalRequest{CallId: id})
			if err == nil && response.GetCall().GetPreview().GetReason() != "" {
				r.unseen.Store(ref, true)
			}
			return err
		})
		r.approve(id)
	}
}

// If a decision is stored and its answer lost, the repeat is refused. The call's state is checked in the end.
func (r *round) approve(id string) {
	_ = r.insist(func(ctx context.Context) error {
		request := &registryv1.DecideApprovalRequest{CallId: id, Decision: registryv1.Decision_DECISION_APPROVE}
		_, err := r.approver.DecideApproval(ctx, request)
		return err
	})
}

type undo struct {
	run          string
	acknowledged bool
}

// payAndUndo makes two payments in one run, and then undoes that.
func (r *round) payAndUndo(ref string) {
	request := &runnerv1.ChatRequest{Project: "bank", Agent: "good", Message: fmt.Sprintf(`pay {"ref": %q, "amount": 7}`, ref)}
	for n := range 2 {
		var turn apiclient.Turn
		request.IdempotencyKey = fmt.Sprint(ref, "-", n)
		err := r.insist(func(ctx context.Context) (err error) {
			turn, err = apiclient.Chat(ctx, r.API, request, func(*runnerv1.ChatResponse) {})
			return err
		})
		if err != nil || len(turn.Tools) != 1 || turn.Tools[0].GetOutcome() != "ok" {
			return
		}
		request.RunId = turn.Done.GetRunId()
	}
	var response *registryv1.UndoRunsResponse
	_ = r.insist(func(ctx context.Context) (err error) {
		response, err = r.approver.UndoRuns(ctx, &registryv1.UndoRunsRequest{RunId: request.GetRunId(), Commit: true})
		return err
	})
	r.undone.Store(ref, undo{request.GetRunId(), response.GetUndone()})
}

// load keeps gates, chats, approvals and undos in flight until ctx ends.
func (r *round) load(ctx context.Context) {
	var clients sync.WaitGroup
	every := func(pause time.Duration, work func(n int)) {
		clients.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				work(n)
				time.Sleep(pause)
			}
		})
	}
	for _, agent := range []string{"good", "bad", "sly", "sly"} {
		every(time.Second, func(int) {
			watching, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			_, _, _ = apiclient.Watch(watching, r.API, r.deploy(agent), func(*registryv1.Progress) {})
		})
	}
	for client := range 2 {
		every(200*time.Millisecond, func(n int) { r.pay(fmt.Sprint("small-", client, "-", n), 5) })
		every(200*time.Millisecond, func(n int) { r.pay(fmt.Sprint("large-", client, "-", n), 500) })
		every(400*time.Millisecond, func(n int) { r.payAndUndo(fmt.Sprint("undone-", client, "-", n)) })
		every(500*time.Millisecond, func(n int) { _, _ = r.say("bank", "spender", "hi", fmt.Sprint("spend-", client, "-", n)) })
	}
	clients.Wait()
}

// readAudit is an outside consumer, which goes on after the last entry that it has.
func (r *round) readAudit(ctx context.Context) {
	for next := uint64(1); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		consumer, err := r.js.CreateConsumer(ctx, audit.Stream, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next, AckPolicy: jetstream.AckNonePolicy,
			Replicas: 1, MemoryStorage: true,
		})
		for err == nil && ctx.Err() == nil {
			var message jetstream.Msg
			if message, err = consumer.Next(jetstream.FetchMaxWait(2 * time.Second)); err != nil {
				break
			}
			entry := &registryv1.AuditRecorded{}
			if err = proto.Unmarshal(message.Data(), entry); err != nil || uint64(entry.GetSequence()) > next {
				break
			}
			if before, repeated := r.seen.LoadOrStore(entry.GetSequence(), entry.GetHash()); repeated &&
				before != entry.GetHash() {
				r.seen.Store(entry.GetSequence(), "two different entries")
			}
			next = max(next, uint64(entry.GetSequence())+1)
		}
	}
}
