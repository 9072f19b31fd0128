package platform

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

func (w *world) crash() {
	_ = w.Signal(syscall.SIGKILL)
	w.Start()
	w.api = w.API(w.t, harness.AdminToken)
}

// The server dies after the agent has written and before it has replied. Afterwards the model behaves.
func TestAKillInTheMiddleOfAGateGivesOneRightVerdict(t *testing.T) {
	t.Parallel()
	for verdict, firstAmount := range map[string]string{"PASSED": "5", "BLOCKED": "20"} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			var restarted atomic.Bool
			written, release := make(chan struct{}, 10), make(chan struct{})
			defer close(release)
			w := newWorld(t, func(c harness.Chat) harness.Answer {
				switch {
				case restarted.Load() || !strings.HasPrefix(c.Last("user"), "credit"):
				case c.Step() == 0:
					return harness.Answer{Tool: "credit", Args: `{"amount": ` + firstAmount + `}`}
				default:
					written <- struct{}{}
					<-release
				}
				return obedient(c)
			})
			w.write(
				file(
					"agents/teller/scenarios/credit.yaml",
					"name: credits",
					"caller: {id: A}",
					`conversation: [{user: 'credit {"amount": 5}'}]`,
					"assert: [{table: credits, sum: {column: amount, eq: 5}}]",
				),
			)
			deploy := make(chan harness.Outcome)
			go func() { deploy <- w.run("deploy", "teller") }()
			<-written
			restarted.Store(true)
			_ = w.Signal(syscall.SIGKILL)
			(<-deploy).Want(t, 3, "goes on without this command")
			w.crash()

			eventually(t, "there is a verdict", func() bool { return !strings.Contains(w.want("versions teller", 0).Stdout, "gating") })
			verdicts := w.want("audit --action deploy.verdict", 0, `"verdict":"`+verdict+`"`).Stdout
			if strings.Count(verdicts, "deploy.verdict") != 1 ||
				strings.Contains(w.want("versions teller", 0).Stdout, "LIVE") != (verdict == "PASSED") {
				t.Errorf("%s\n%s", verdicts, w.run("versions", "teller").Stdout)
			}
		})
	}
}

// stallCommits makes a commit that has written a card or a credit wait until the returned function is called.
// Shipyard runs deferred triggers before it commits, but a held cursor is read by the commit itself.
func (w *world) stallCommits() (release func()) {
	return w.stall("execute 'declare stall cursor with hold for select pg_advisory_xact_lock(7)::text'")
}

// stall runs a statement after each insert or delete of a card or a credit, and holds the lock that it waits for.
func (w *world) stall(statement string) (release func()) {
	w.sql(`create function stall() returns trigger language plpgsql as $$ begin ` + statement + `; return null; end $$;
		create trigger stall after insert or delete on cards for each row execute function stall();
		create trigger stall after insert or delete on credits for each row execute function stall()`)
	conn, err := w.live.Acquire(w.t.Context())
	if err == nil {
		_, err = conn.Exec(w.t.Context(), "select pg_advisory_lock(7)")
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return func() { _ = conn.Hijack().Close(w.t.Context()) }
}

const stalled = "pg_stat_activity where wait_event = 'advisory'"

func TestAnApprovedCallCutOffAtCommitRunsExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(w *world, release func()){
		"the server dies and the commit goes through": func(w *world, release func()) {
			_ = w.Signal(syscall.SIGKILL)
			release()
			eventually(w.t, "it commits", func() bool { return w.count("cards") == 1 })
			w.crash()
		},
		"the server dies and the commit does not": func(w *world, release func()) {
			_ = w.Signal(syscall.SIGKILL)
			w.sql("select pg_terminate_backend(pid, 5000) from " + stalled)
			release()
			w.crash()
		},
		"the connection is lost": func(w *world, release func()) {
			w.sql("select pg_terminate_backend(pid, 5000) from " + stalled)
			release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, obedient)
			w.want("deploy teller", 0)
			id, approver := w.say("", `save_card {"card": "4111"}`).Tools[0].GetCallId(),
				w.API(t, w.Token(t, "ada", "--role", "approver"))
			release := w.stallCommits()
			go func() {
				_, _ = approver.DecideApproval(
					t.Context(),
					&registryv1.DecideApprovalRequest{CallId: id, Decision: registryv1.Decision_DECISION_APPROVE},
				)
			}()
			eventually(t, "it is committing", func() bool { return w.count(stalled) == 1 })
			cut(w, release)
			eventually(t, "it is done", func() bool { return w.call(id).GetState() == registryv1.CallState_CALL_STATE_DONE })
			w.wantRows("cards", 1)
		})
	}
}

func TestAConversationLearnsOfACallThatCommittedInACrash(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	run, release, ended := w.say("", "hi").Done.GetRunId(), w.stallCommits(), make(chan error)
	request := &runnerv1.ChatRequest{RunId: run, Message: `credit {"amount": 5}`, IdempotencyKey: "k"}
	go func() {
		_, err := w.try(request)
		ended <- err
	}()
	eventually(t, "it is committing", func() bool { return w.count(stalled) == 1 })
	_ = w.Signal(syscall.SIGKILL)
	if release(); <-ended == nil {
		t.Fatal("a turn that was cut off was acknowledged")
	}
	w.crash()
	eventually(t, "it is looked into", func() bool { return w.call(run+"-1").GetState() == registryv1.CallState_CALL_STATE_DONE })
	eventually(t, "the repeat is refused", func() bool {
		_, err := w.try(request)
		return err != nil && strings.Contains(err.Error(), "got no reply")
	})
	wantText(t, w.say(run, "did it work?").Done.GetReply(), `[{"amount":5.00}]`)
	w.wantRows("credits", 1)
}
