package platform

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

const ledger = `
create function settle() returns trigger language plpgsql as $$ begin
  update accounts set balance = balance + coalesce(new.amount, -old.amount) where id = coalesce(new.account_id, old.account_id);
  return null;
end $$;
create trigger settle after insert or delete on credits for each row execute function settle();
create table disputes (credit int references credits on delete cascade);
`

// creditsScenario has the gate see a credit written. Without it, each live one would be flagged and audited.
var creditsScenario = file("agents/teller/scenarios/credits.yaml", "name: credits", "caller: {id: A}",
	`conversation: [{user: 'credit {"amount": 5}'}]`, "assert: [{table: credits, count: 1}]")

// withRows is a bank whose credits move a balance, and whose teller can pay outside too.
func withRows(t *testing.T, journal bool, variables ...string) *world {
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(provider.Close)
	w := newWorld(t, obedient, append(variables, "PAY_URL="+provider.URL)...)
	w.sql(ledger + "update accounts set ssn = '219-09-9999'")
	w.write(
		file("schema.sql", schema+ledger),
		file("shipyard.yaml", section(bank, "shipyard.yaml"),
			"invariants: [{label: No balance over 1000, sql: 'select id, balance from accounts where balance > 1000', live: true}]"),
		file("policies/policies.yaml", "{name: large, tools: [credit], require_approval: args.amount > 25, max_rows: 2}"),
		file(
			"agents/teller/agent.yaml",
			strings.Replace(section(bank, "agents/teller/agent.yaml"), "save_card", "save_card, pay", 1),
		),
		creditsScenario,
	)
	w.want("deploy teller", 0, "Live invariants do not hold for pay")
	if journal {
		w.sql(w.want("journal install", 0).Stdout)
	}
	return w
}

func TestCountsLimitsAndInvariantsNeedNoJournal(t *testing.T) {
	t.Parallel()
	w := withRows(t, false)
	run := w.say("", `credit {"amount": 5}`).Done.GetRunId()
	w.want("runs show "+run, 0, "accounts: 1 updated; credits: 1 inserted", "the journal is not installed")
	w.want("runs undo --yes "+run, 1, "the journal is not installed", "Nothing was changed")
	w.want("runs to-scenario --json "+run, 0, "Rows of credit are missing")
	if strings.Contains(w.want("runs", 0).Stdout, "flagged") {
		t.Error("a run that wrote what its gate did is flagged")
	}
	w.want("approvals show "+w.say("", `credit {"amount": 30}`).Tools[0].GetCallId(), 0, "There is no preview: the journal")

	w.sql("update accounts set balance = 999 where id = 'A'")
	wantText(t, w.say("", `credit {"amount": 2}`).Done.GetReply(), "No balance over 1000")
	w.sql(
		`create function dispute() returns trigger language plpgsql as 'begin insert into disputes values (new.id); return null; end';
		create trigger dispute after insert on credits for each row execute function dispute()`,
	)
	wantText(t, w.say("", `credit {"amount": 1}`).Done.GetReply(), "limits a call to 2 rows, and this one would change 3")
	w.wantRows("credits", 1)
	w.want("audit --action policy.blocked", 0, "large", "invariant: No balance over 1000")

	w.sql("drop trigger settle on credits")
	run = w.say("", `credit {"amount": 1}`).Done.GetRunId()
	w.want("runs show "+run, 0, "flagged", "never wrote to disputes in the gate")
	w.want("audit --action run.flagged", 0, run, "disputes")

	w.write(file("policies/policies.yaml", "{name: few, tools: [pay], max_rows: 1}"))
	w.want("validate", 2, `max_rows cannot hold for "pay"`)
	w.write(file("policies/policies.yaml", "{name: few, tools: [credit], max_rows: 1}"))
	w.want("deploy teller", 1, "limits a call to 1 row")
}

func TestAnApproverApprovesRows(t *testing.T) {
	t.Parallel()
	w := withRows(t, true)
	ada := "SHIPYARD_TOKEN=" + w.Token(t, "ada", "--role", "approver") + " approvals "
	asked := w.say("", `credit {"amount": 30}`)
	id := asked.Tools[0].GetCallId()
	w.want("approvals show "+id, 0, "+ credits  id=(generated)  account_id=A  amount=30.00", "balance: 100.00 → 130.00")
	w.wantRows("credits", 0)
	w.wantRows("pg_stat_activity where state like 'idle in%'", 0)

	w.sql("update accounts set balance = 200")
	w.want(ada+"approve "+id, 1, "pending", "other rows", "balance: 200.00 → 230.00")
	w.wantRows("credits", 0)
	w.want("runs --outcome awaiting_approval", 0, asked.Done.GetRunId())
	w.want(ada+"approve --preview 1 "+id, 1, "look at it again")
	w.crash()
	w.want(ada+"approve --preview 2 "+id, 0, "done", "wrote:", "balance: 200.00 → 230.00")
	w.wantRows("credits", 1)
	w.want("audit --action approval.asked_again", 0, id)
	w.want("approvals", 0, "No call waits")

	shown := w.want("approvals show --json "+w.say("", `save_card {"card": "4111111111111111"}`).Tools[0].GetCallId(), 0)
	wantText(t, shown.Stdout, `"number": "[masked]"`)
}

func TestARunIsUndoneOnce(t *testing.T) {
	t.Parallel()
	w := withRows(t, true)
	ada := "SHIPYARD_TOKEN=" + w.Token(t, "ada", "--role", "approver")
	run := w.say("", `credit {"amount": 5}`).Done.GetRunId()
	w.say(run, `pay {"amount": 1}`)
	w.say(run, `credit {"amount": 7}`)
	shown := w.want("runs show --json "+run, 0, `"balance": "105.00"`, `"ssn": "[masked]"`).Stdout
	w.wantRows("shipyard_journal.entries", 0)
	w.want("runs to-scenario --json "+run, 0, `\"balance\":100.00`, `\"change\":\"updated\"`)

	w.want("SHIPYARD_TOKEN="+w.Token(t, "dan", "--role", "deployer")+" runs undo --yes "+run, 2, "approver")
	shown += w.want(ada+" runs undo --json --dry-run "+run, 0).Stdout
	w.want(ada+" runs undo "+run, 2, "- credits  id=2", "balance: 112.00 → 105.00", "cannot take back", "it sent POST", "--yes")
	w.want(ada+" runs undo --yes --call 1 "+run, 1, "has changed since", "balance: 105.00 → 112.00")
	w.want(ada+" runs undo --yes --call 9 "+run, 2, "has no call 9")
	w.sql("insert into disputes values (1)")
	w.want(ada+" runs undo --yes "+run, 1, "depends on", "+ disputes  credit=1", "Nothing was changed")
	w.wantRows("credits", 2)
	w.sql("delete from disputes")

	w.want(ada+" runs undo --yes --call 3 "+run, 0, "Undid 1 call.")
	outcomes := tally(6, func(int) string {
		response, err := w.api.UndoRuns(t.Context(), &registryv1.UndoRunsRequest{RunId: run, Commit: true})
		if err != nil || response.GetUndone() == (len(response.GetObstacles()) > 0) {
			t.Errorf("%v %v", response, err)
		}
		return map[bool]string{true: "undone", false: "refused"}[response.GetUndone()]
	})
	if outcomes != "map[refused:5 undone:1]" {
		t.Errorf("outcomes: %s", outcomes)
	}
	w.wantRows("credits", 0)
	w.wantRows("accounts where id = 'A' and balance = 100", 1)
	// Not even if the rows are once more as the run left them.
	w.sql("insert into credits (id, account_id, amount) values (1, 'A', 5)")
	w.want(ada+" runs undo --yes "+run, 1, "already been undone")
	shown += w.want("runs show "+run, 0, "shipyard_undo", "by ada", "balance: 105.00 → 100.00").Stdout
	if undos := strings.Count(w.want("audit --action run.undone", 0, "ada").Stdout, "-undo"); undos != 2 {
		t.Errorf("%d undos were audited, want 2", undos)
	}

	_ = filepath.WalkDir(filepath.Join(w.Home, "postgres", "registry"), func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(
			path,
		); bytes.Contains(content, []byte("219-09-9999")) ||
			bytes.Contains(content, []byte("112.00")) {
			t.Errorf("%s holds a row in the clear", path)
		}
		return nil
	})
	if strings.Contains(shown, "219-09") {
		t.Errorf("a sensitive value is shown:\n%s", shown)
	}
	w.want("runs erase --caller id=A", 0, "Erased 1 run.")
	var left int
	if err := w.Records(t).QueryRow(t.Context(), "select count(*) from calls").Scan(&left); err != nil || left > 0 {
		t.Errorf("%d records are left: %v", left, err)
	}
}

func TestAllRunsOfAVersionAreUndone(t *testing.T) {
	t.Parallel()
	w := withRows(t, true, "SHIPYARD_KEEP_RUNS=1d")
	first := w.say("", `credit {"amount": 1}`).Done.GetRunId()
	w.write(file("blocks/tone.md", "Be generous."))
	w.want("deploy teller", 0, "v2")
	w.say(first, `credit {"amount": 2}`)
	for _, caller := range []string{"A", "B", "A"} {
		if _, err := w.try(
			&runnerv1.ChatRequest{Message: `credit {"amount": 4}`, CallerJson: `{"id": "` + caller + `"}`},
		); err != nil {
			t.Fatal(err)
		}
	}
	w.want("runs undo --version 7 --agent teller", 2, "has no v7")
	const deleted = "some of its runs may have been deleted"
	if plan := w.want("runs undo --version 2 --dry-run", 0).Stdout; strings.Contains(plan, deleted) {
		t.Errorf("retention cannot have reached so new a version:\n%s", plan)
	}
	if _, err := w.Records(t).Exec(t.Context(), "update versions set created_at = now() - interval '2 days'"); err != nil {
		t.Fatal(err)
	}
	w.want("runs undo --version 2 --yes", 0, deleted, "Undid 4 calls.")
	w.wantRows("credits", 1)
	w.wantRows("accounts where (id, balance) in (('A', 101), ('B', 50))", 2)
}

func TestADumpWithTheJournalMakesATwin(t *testing.T) {
	t.Parallel()
	live, url := liveDatabase(t)
	dir := t.TempDir()
	harness.Run(t, dir, "journal", "status", "--from-db", url).Want(t, 1, "not installed")
	if _, err := live.Exec(t.Context(), harness.Run(t, dir, "journal", "install", "--table", "credits").Stdout); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, dir, "journal", "status", "--from-db", url).Want(t, 1, "does not cover: accounts, cards.")
	harness.Run(t, dir, "init", "--from-db", url).Want(t, 0)
	harness.Run(t, dir, "gate", "assistant").Want(t, 0)
}

func TestASandboxHasTheJournalAndIgnoresNoise(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.write(
		file(
			"shipyard.yaml",
			strings.Replace(section(bank, "shipyard.yaml"), `live: "${BANK_DB}"`, "ignore: [log, {notify: news}]", 1),
		),
		file("schema.sql", schema, `create table log (n bigserial);
			create function log() returns trigger language plpgsql as $$ begin
				insert into log default values; perform pg_notify('news', ''), setval('log_n_seq', 50); return null;
			end $$;
			create trigger log after insert or delete on credits for each row execute function log();`),
	)
	w.want("deploy teller", 0, "sandbox")
	run := w.say("", `credit {"amount": 5}`).Done.GetRunId()
	w.want("runs show "+run, 0, "+ credits  id=1", "+ log  n=1")
	w.want("runs undo --yes "+run, 0, "- credits  id=1", "+ log  n=51", "Undid 1 call.")
}

const waitForLock = "perform pg_advisory_xact_lock(7)"

func TestAKillDuringAPreviewLeavesNothing(t *testing.T) {
	t.Parallel()
	w := withRows(t, true)
	release, ended := w.stall(waitForLock), make(chan error)
	go func() {
		_, err := w.try(&runnerv1.ChatRequest{Message: `credit {"amount": 30}`})
		ended <- err
	}()
	eventually(t, "it is being previewed", func() bool { return w.count(stalled) == 1 })
	w.crash()
	if release(); <-ended == nil {
		t.Fatal("a turn that was cut off was acknowledged")
	}
	w.want("approvals", 0, "No call waits")
	w.want("approvals show "+w.say("", `credit {"amount": 30}`).Tools[0].GetCallId(), 0, "balance: 100.00 → 130.00")
	w.wantRows("credits", 0)
	w.wantRows("shipyard_journal.entries", 0)
}

func TestAnUndoThatIsCutOffIsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ atCommit, commits bool }{
		"half way": {}, "at a commit that goes through": {true, true}, "at a commit that does not": {true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withRows(t, true)
			run := w.say("", `credit {"amount": 5}`).Done.GetRunId()
			var release func()
			if tc.atCommit {
				release = w.stallCommits()
			} else {
				release = w.stall(waitForLock)
			}
			go func(api apiclient.API) {
				_, _ = api.UndoRuns(t.Context(), &registryv1.UndoRunsRequest{RunId: run, Commit: true})
			}(w.api)
			eventually(t, "it is under way", func() bool { return w.count(stalled) == 1 })
			if _ = w.Signal(syscall.SIGKILL); !tc.commits {
				w.sql("select pg_terminate_backend(pid, 5000) from " + stalled)
			}
			release()
			w.crash()
			if tc.commits {
				eventually(t, "it is looked into", func() bool {
					return w.call(run+"-1-undo").GetState() == registryv1.CallState_CALL_STATE_DONE
				})
				w.want("runs undo --yes "+run, 1, "already been undone")
			} else {
				w.wantRows("credits, accounts where balance = 105", 1)
				w.want("runs undo --yes "+run, 0, "Undid 1 call.")
			}
			w.wantRows("credits", 0)
			w.wantRows("accounts where balance = 100", 1)
			if undos := strings.Count(w.want("audit --action run.undone", 0).Stdout, "-undo"); undos != 1 {
				t.Errorf("%d undos were audited", undos)
			}
		})
	}
}
