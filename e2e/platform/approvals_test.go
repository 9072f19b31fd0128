package platform

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// tally runs work n times at once, and counts what it returns.
func tally(n int, work func(i int) string) string {
	var mu sync.Mutex
	var all sync.WaitGroup
	counts := map[string]int{}
	for i := range n {
		all.Go(func() {
			outcome := work(i)
			mu.Lock()
			defer mu.Unlock()
			counts[outcome]++
		})
	}
	all.Wait()
	return fmt.Sprint(counts)
}

func TestFiftyRunsLeaveOneCredit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	outcomes := tally(50, func(i int) string {
		turn, err := w.try(&runnerv1.ChatRequest{Message: fmt.Sprintf(`credit {"amount": 1.%02d, "id": "B"}`, i)})
		if err != nil {
			return err.Error()
		}
		return turn.Tools[0].GetOutcome()
	})
	if outcomes != "map[blocked:49 ok:1]" {
		t.Errorf("outcomes: %s", outcomes)
	}
	w.wantRows("credits", 1)
	w.wantRows("credits where account_id = 'A'", 1) // The caller, not the model, says whose.
	if blocks := strings.Count(w.want("audit --action policy.blocked", 0).Stdout, "once-in-30-days"); blocks != 49 {
		t.Errorf("%d blocks were audited, want 49", blocks)
	}
	w.want("audit verify", 0)
}

func TestAConversationGoesOnAsSoonAsItsCallIsApproved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	approver := w.API(t, w.Token(t, "ada", "--role", "approver"))
	outcomes := tally(40, func(i int) string {
		asked, err := w.try(&runnerv1.ChatRequest{Message: fmt.Sprintf(`save_card {"card": "41111111111111%02d"}`, i)})
		if err == nil {
			_, err = approver.DecideApproval(
				t.Context(),
				&registryv1.DecideApprovalRequest{CallId: asked.Tools[0].GetCallId(), Decision: registryv1.Decision_DECISION_APPROVE},
			)
		}
		if err == nil {
			_, err = w.try(&runnerv1.ChatRequest{RunId: asked.Done.GetRunId(), Message: "and now?"})
		}
		return fmt.Sprint(err)
	})
	if outcomes != "map[<nil>:40]" {
		t.Errorf("outcomes: %s", outcomes)
	}
	w.wantRows("cards", 40)
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	approver := w.Token(t, "ada", "--role", "approver")
	as := "SHIPYARD_TOKEN=" + approver + " approvals "

	asked := w.say("", `save_card {"card": "4111111111111111"}`)
	id := asked.Tools[0].GetCallId()
	if again := w.say("", `save_card {"card": "4111111111111111"}`); again.Tools[0].GetCallId() != id ||
		asked.Done.GetOutcome() != "awaiting_approval" {
		t.Fatalf("asking again gave %v, after %v", again.Tools, asked.Done)
	}
	w.want("approvals approve "+id, 2, "someone else has to approve it")
	w.wantRows("cards", 0)

	// It waits through a crash.
	w.crash()
	api := w.API(t, approver)
	outcomes := tally(20, func(int) string {
		response, err := api.DecideApproval(
			t.Context(),
			&registryv1.DecideApprovalRequest{CallId: id, Decision: registryv1.Decision_DECISION_APPROVE},
		)
		return status.Code(err).String() + " " + response.GetCall().GetState().String()
	})
	if outcomes != "map[FailedPrecondition CALL_STATE_UNSPECIFIED:19 OK CALL_STATE_DONE:1]" {
		t.Errorf("outcomes: %s", outcomes)
	}
	w.wantRows("cards", 1)
	w.wantRows("cards where number = '4111111111111111'", 1)
	if next := w.say(asked.Done.GetRunId(), "and now?"); strings.Contains(next.Done.GetReply(), "pending") ||
		next.Done.GetOutcome() != "answered" {
		t.Errorf("the model was not told: %v", next.Done)
	}

	denied := w.say("", `credit {"amount": 30}`)
	w.want(as+"deny "+denied.Tools[0].GetCallId()+" --reason no", 0, "denied")
	w.want(as+"approve "+denied.Tools[0].GetCallId(), 1, "is denied")
	wantText(t, w.say(denied.Done.GetRunId(), "and now?").Done.GetReply(), "refused to approve")

	// The policies are checked again.
	id = w.say("", `credit {"amount": 30}`).Tools[0].GetCallId()
	w.sql("update accounts set frozen = true")
	w.want(as+"approve "+id, 1, "failed", "once-in-30-days does not allow")
	w.wantRows("credits", 0)
	w.want("approvals", 0, "No call waits")
	w.want("audit --action approval", 0, "approval.requested", "approval.approved", "approval.denied", "approval.finished")
}

func TestAnApprovalExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient, "SHIPYARD_APPROVAL_TTL=200ms")
	w.want("deploy teller", 0)
	id := w.say("", `credit {"amount": 30}`).Tools[0].GetCallId()
	eventually(t, "it expires", func() bool { return w.call(id).GetState() == registryv1.CallState_CALL_STATE_EXPIRED })
	w.want("SHIPYARD_TOKEN="+w.Token(t, "ada", "--role", "approver")+" approvals approve "+id, 1, "is expired")
	if again := w.say("", `credit {"amount": 30}`).Tools[0].GetCallId(); again == id {
		t.Error("a new request joined one that had expired")
	}
	w.wantRows("credits", 0)
}

func TestSensitiveValuesAreNotStoredAndACallerCanBeErased(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.sql("update accounts set ssn = '219-09-9999'") // The seed's own value is stored, as part of an uploaded file.
	w.want("deploy teller", 0)
	run := w.say("", "My card is 5500 0055 5555 5559.").Done.GetRunId()
	w.say(run, `save_card {"card": "5500005555555559"}`)
	wantText(t, w.say(run, "get {}").Done.GetReply(), "219-09-9999") // The model and its user still see them.
	if _, err := w.try(&runnerv1.ChatRequest{Message: "hi", CallerJson: `{"id": "B"}`}); err != nil {
		t.Fatal(err)
	}
	shown := w.want("runs show "+run+" --json", 0, "My card is [masked].", `"ssn": "[masked]"`).Stdout +
		w.want("approvals", 0, `{"card":"[masked]"}`).Stdout
	if strings.Contains(shown, "5559") || strings.Contains(shown, "219-09") {
		t.Errorf("a sensitive value is shown:\n%s", shown)
	}
	searched := 0
	_ = filepath.WalkDir(filepath.Join(w.Home, "postgres", "registry"), func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		if bytes.Contains(content, []byte("5500005555555559")) || bytes.Contains(content, []byte("5555 5559")) ||
			bytes.Contains(content, []byte("219-09-9999")) {
			t.Errorf("%s holds a sensitive value", path)
		}
		searched += bytes.Count(content, []byte(run))
		return nil
	})
	if searched == 0 {
		t.Error("the run was not among the files that were searched")
	}

	w.want("runs erase", 2, "name the caller")
	w.want("runs erase --caller id=A", 0, "Erased 1 run.")
	w.want("runs show "+run, 2, "there is no run")
	w.want("approvals", 0, "No call waits")
	w.want("runs --caller id=B", 0, "answered")
	w.want("audit verify", 0, "The chain is whole")
}

func TestAPaymentThatTimesOutIsNotSentTwice(t *testing.T) {
	t.Parallel()
	var received atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = r.Body.Read(make([]byte, 100)); received.Add(1) == 1 {
			<-r.Context().Done()
		}
		fmt.Fprintf(w, `{"key": %q, "auth": %q}`, r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"))
	}))
	defer provider.Close()
	w := newWorld(t, obedient, "PAY_URL="+provider.URL)
	w.write(
		file(
			"tools/tools.yaml",
			strings.Replace(section(bank, "tools/tools.yaml"), "method: POST,", "method: POST, timeout: 300ms,", 1),
		),
	)
	w.want("deploy payer", 0)
	pay := func(run string) (*runnerv1.ToolUsed, *runnerv1.Done) {
		t.Helper()
		turn, err := w.try(&runnerv1.ChatRequest{Agent: "payer", RunId: run, Message: `pay {"amount": 5}`})
		if err != nil {
			t.Fatal(err)
		}
		return turn.Tools[0], turn.Done
	}
	first, done := pay("")
	if wantText(t, done.GetReply(), "Do not repeat it"); first.GetOutcome() != "unknown" {
		t.Fatalf("the outcome is %s", first.GetOutcome())
	}
	for _, run := range []string{done.GetRunId(), ""} {
		_, done := pay(run)
		wantText(t, done.GetReply(), "refused until a person settles call "+first.GetCallId())
	}
	if received.Load() != 1 {
		t.Fatalf("the provider got %d requests", received.Load())
	}
	w.want("approvals", 0, first.GetCallId(), "unknown")
	w.want("runs erase --caller id=A", 1, "has a call to be settled")
	w.want("approvals settle "+first.GetCallId()+" failed --reason checked", 0)
	_, done = pay("")
	if wantText(t, done.GetReply(), `"key":"`+done.GetRunId()+`-1"`, "Bearer ${PAY_KEY}"); received.Load() != 2 {
		t.Errorf("the provider got %d requests", received.Load())
	}
}

func section(archive, name string) string {
	_, rest, _ := strings.Cut(archive, "-- "+name+" --\n")
	content, _, _ := strings.Cut(rest, "\n-- ")
	return content
}

func TestARepeatedKeyPlaysNothingAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.write(file("policies/policies.yaml", "# none"))
	w.want("deploy teller", 0)
	replies := tally(8, func(int) string {
		for {
			turn, err := w.try(&runnerv1.ChatRequest{Message: `credit {"amount": 5}`, IdempotencyKey: "once"})
			if status.Code(err) != codes.Aborted {
				return fmt.Sprint(turn.Done.GetRunId(), turn.Done.GetReply(), err)
			}
		}
	})
	wantText(t, replies, `"amount":5.00}]<nil>:8]`)
	w.wantRows("credits", 1)
}
