package servetest

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

// Run checks a store. Each call of open is another process on the same state. The tools use the database
// at liveURL.
func Run(t *testing.T, liveURL string, open func() Subject) {
	conn, err := pgtext.Connect(t.Context(), liveURL, nil)
	if err == nil {
		defer conn.Close()
		err = conn.Script(t.Context(), "create table credits (note text);"+fullDiskSQL+fitfulDiskSQL+liverows.InstallSQL("", nil))
	}
	if err != nil {
		t.Fatal(err)
	}
	pool := livedb.New(func(context.Context) (string, error) { return liveURL, nil })
	t.Cleanup(pool.CloseIdle)
	subjects := [2]Subject{open(), open()}
	for name, test := range map[string]func(*world){
		"a limit holds for racing calls on two replicas":         limitHoldsInARace,
		"a limit holds across conversations":                     limitHoldsAcrossConversations,
		"a request that waits counts against a limit":            waitingRequestCounts,
		"only one person's calls share a history":                historyIsOnePersons,
		"a long history refuses only the calls that read it":     longHistory,
		"an unknown outcome is refused until it is settled":      unknownIsKept,
		"a request is not sent while an equal one is under way":  repeatInFlight,
		"nothing is sent or committed without its intent":        intentComesFirst,
		"a write that is cut off is looked into, not made again": cutOff,
		"a policy's approval needs someone else":                 whoApproves,
		"a full disk does not use an approval up":                fullDisk,
		"nor does an outage in its second preview":               secondPreviewFails,
		"only one person's requests join":                        requestsJoin,
		"a turn that fails keeps its calls and its run":          failedTurn,
		"a call is undone once":                                  undoRunsOnce,
		"an undo that is cut off is looked into":                 undoIsCutOff,
		"two may look into an undo at once":                      undoIsLookedIntoTwiceAtOnce,
		"a conversation is its caller's":                         conversationIsPrivate,
	} {
		t.Run(name, func(t *testing.T) { test(newWorld(t, pool, subjects)) })
	}
}

func limitHoldsInARace(w *world) {
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			if _, err := w.with(func(w *world) { w.replica = i % 2 }).try("give"); err != nil {
				w.Error(err)
			}
		})
	}
	all.Wait()
	w.wantRows("2")
	w.with(func(w *world) { w.key = "another run" }).call("give", "ok")
}

func limitHoldsAcrossConversations(w *world) {
	first := w.say("", "give", "note")
	w.elsewhere().say("", "give", "note")
	w.say("", "give", "limits these calls")
	w.say(first, "give", "limits these calls")
	w.call("give", "blocked")
	w.wantRows("2")
}

func waitingRequestCounts(w *world) {
	id := w.call("large", "pending").GetCallId()
	w.call("give", "ok")
	w.call("give", "blocked")
	w.approve(id) // It does not count against itself.
	w.wantRows("2")
	w.call("give", "blocked")
}

func historyIsOnePersons(w *world) {
	w.call("close", "blocked")
	w.call("verify", "ok")
	w.elsewhere().call("close", "ok")
	w.with(func(w *world) { w.caller = `{"id":"other"}` }).call("close", "blocked")
	w.with(func(w *world) { w.token += " other" }).call("close", "blocked")
	w.with(func(w *world) { w.key = "session" }).call("close", "blocked")

	nobody := w.with(func(w *world) { w.caller = "{}" })
	nobody.call("verify", "ok")
	nobody.call("close", "blocked")
	nobody.call("give", "ok")
	nobody.call("give", "ok")
	nobody.call("give", "blocked")
	nobody.key = "session"
	nobody.call("verify", "ok")
	nobody.call("close", "ok")
}

func longHistory(w *world) {
	for range serve.LargestRun/(30<<10) + 1 {
		w.call("verify", "ok")
	}
	if _, err := w.try("close"); status.Code(err) != codes.FailedPrecondition {
		w.Errorf("a policy read a history that is past the limit: %v", err)
	}
	w.call("verify", "ok")
	w.call("give", "ok")
	w.wantRows("1")
}

func unknownIsKept(w *world) {
	w.answer.Store(new(func(out http.ResponseWriter) { out.WriteHeader(http.StatusGatewayTimeout) }))
	id := w.call("pay", "unknown").GetCallId()
	w.answer.Store(nil)
	w.elsewhere().with(func(w *world) { w.key = "another run" }).call("pay", "error", "until a person settles call "+id)
	if w.subjects[1].Decide(w.Context(), id, serve.Approved) == nil {
		w.Error("a call with an unknown outcome was approved")
	}
	w.must(w.subjects[1].Decide(w.Context(), id, serve.Failed))
	if w.call("pay", "ok"); w.paid.Load() != 2 {
		w.Errorf("it paid %d times", w.paid.Load())
	}
}

func repeatInFlight(w *world) {
	arrived, answer, first := make(chan struct{}), make(chan struct{}), make(chan *gatev1.CallStep)
	w.answer.Store(new(func(http.ResponseWriter) {
		w.answer.Store(nil)
		close(arrived)
		<-answer
	}))
	go func() {
		step, _ := w.try("pay")
		first <- step
	}()
	<-arrived
	func() {
		defer close(answer)
		w.elsewhere().call("pay", "error", "already under way")
	}()
	if step := <-first; step.GetOutcome() != gatev1.Outcome_OUTCOME_OK || w.paid.Load() != 1 {
		w.Errorf("it paid %d times: %v", w.paid.Load(), step)
	}
	w.call("pay", "ok")
}

var errDown = errors.New("the store is down")

func intentComesFirst(w *world) {
	w.fault = func(request *registryv1.SaveRunRequest) error {
		if request.GetCall() != nil {
			return errDown
		}
		return nil
	}
	w.call("pay", "broken")
	w.call("give", "broken")
	if w.wantRows("0"); w.paid.Load() != 0 {
		w.Error("a payment was sent with no record")
	}
}

// cutOff stands in for a crash by storing nothing after the intent.
func cutOff(w *world) {
	dying := w.with(func(w *world) {
		w.fault = func(request *registryv1.SaveRunRequest) error {
			if request.GetCall() == nil {
				return errDown
			}
			return nil
		}
	})
	// Both took effect, so the client must not be given an error that invites it to try again.
	paid, given := dying.call("pay", "ok"), dying.call("give", "ok")
	w.call("pay", "error", "already under way")
	for id, want := range map[string]registryv1.CallState{paid.GetCallId(): serve.Unknown, given.GetCallId(): serve.Done} {
		for deadline := time.Now().Add(4 * serve.HoldTime); w.record(id).GetCall().GetState() != want; {
			_, err := w.elsewhere().engine().Resume(w.Context(), id, serve.Client{})
			if time.Sleep(100 * time.Millisecond); time.Now().After(deadline) {
				w.Fatalf("the call is not %v: %v %v", want, w.record(id), err)
			}
		}
	}
	w.call("pay", "error", "until a person settles")
	w.call("give", "ok")
	w.call("give", "blocked")
	if w.wantRows("2"); w.paid.Load() != 1 {
		w.Errorf("it paid %d times", w.paid.Load())
	}
}

func whoApproves(w *world) {
	w.confirm = func() error { return serve.ErrDeclined }
	w.call("order", "refused")
	w.confirm = func() error { return nil }
	w.call("order", "ok")
	w.call("own", "ok")
	step := w.call("large", "pending")
	if w.wantRows("2"); step.GetPolicy() != "colleague" || w.record(step.GetCallId()).GetCallerApproves() {
		w.Errorf("the asker could approve: %v", step)
	}
	w.must(w.subjects[1].Decide(w.Context(), step.GetCallId(), serve.Denied))
	if w.subjects[0].Decide(w.Context(), step.GetCallId(), serve.Approved) == nil {
		w.Error("a call was approved after it was denied")
	}
	w.approve(w.call("large", "pending").GetCallId())
	w.wantRows("3")
}

// fullDiskSQL fails the inserts of that test alone, until there is a row in room.
const fullDiskSQL = `create table room ();
create function fill() returns trigger language plpgsql as $$ begin
  if not exists (select from room) then raise disk_full; end if;
  return new;
end $$;
create trigger fill before insert on credits for each row when (new.note like '%full_disk%') execute function fill();
`

func fullDisk(w *world) {
	setRoom := func(sql string) {
		conn, done, err := w.version.Pool.Take(w.Context())
		w.must(err)
		defer done()
		w.must(conn.Script(w.Context(), sql))
	}
	setRoom("insert into room default values")
	id := w.call("large", "pending").GetCallId()
	setRoom("delete from room")
	w.approve(id)
	if w.wantRows("0"); w.record(id).GetCall().GetState() != serve.Approved {
		w.Fatalf("the call no longer waits for room: %v", w.record(id).GetCall())
	}
	setRoom("insert into room default values")
	_, err := w.engine().Resume(w.Context(), id, serve.Client{})
	w.must(err)
	w.wantRows("1")
}

func requestsJoin(w *world) {
	id := w.call("order", "pending").GetCallId()
	if again := w.with(func(w *world) { w.key = "another run" }).call("order", "pending"); again.GetCallId() != id {
		w.Errorf("one person's two requests did not join: %v", again)
	}
	nobody := w.with(func(w *world) { w.caller = "{}" })
	ids := map[string]bool{id: true}
	for _, other := range []*world{nobody, nobody, w.with(func(w *world) { w.token += " other" })} {
		ids[other.call("order", "pending").GetCallId()] = true
	}
	for id := range ids {
		w.approve(id)
	}
	w.wantRows("4")
}

func failedTurn(w *world) {
	for _, ending := range []string{"fail", "panic"} {
		done, err := w.chat("", "give, then "+ending)
		if err == nil || done.GetOutcome() != "failed" || done.GetRunId() == "" {
			w.Fatalf("a turn that should %s gave %v, %v", ending, done, err)
		}
		w.elsewhere().say(done.GetRunId(), "well?", w.Name())
	}
	w.wantRows("2")
}

func conversationIsPrivate(w *world) {
	run := w.say("", "order", "pending_approval")
	if _, err := w.with(func(w *world) { w.caller = `{"id":"other"}` }).chat(run, "well?"); err == nil {
		w.Error("another caller went on with the conversation")
	}
	w.approve(run + "-1")
	w.elsewhere().say(run, "well?", w.Name())
	w.wantRows("1")
}
