package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

type tally map[string]int

// A checker looks at a round through the public API, and at the databases that the services do not own.
type checker struct {
	*round
	counts     tally
	violations []string
}

func (c *checker) violated(format string, args ...any) {
	c.violations = append(c.violations, fmt.Sprintf(format, args...))
}

// check waits for the cluster to settle, and returns the promises that it broke.
func (r *round) check(counts tally) []string {
	r.AwaitReady()
	c := &checker{round: r, counts: counts}
	c.verdicts()
	c.calls()
	c.undos()
	c.serving()
	c.spend()
	c.audit()
	c.leaks()
	return c.violations
}

func (c *checker) verdicts() {
	for _, name := range []string{"good", "bad", "sly"} {
		var versions []*registryv1.Version
		if !cluster.Soon(func() bool {
			response, err := c.API.ListVersions(
				c.t.Context(),
				&registryv1.ListVersionsRequest{Project: "bank", Name: name, PageSize: 1000},
			)
			versions = response.GetVersions()
			return (err == nil || status.Code(err) == codes.NotFound) &&
				!slices.ContainsFunc(
					versions,
					func(v *registryv1.Version) bool { return v.GetState() == registryv1.VersionState_VERSION_STATE_GATING },
				)
		}) {
			c.violated("a deploy of %s never got a verdict", name)
		}
		for d := range c.deploys.Range {
			if d := d.(deploy); d.name == name &&
				!slices.ContainsFunc(versions, func(v *registryv1.Version) bool { return v.GetNumber() == d.version }) {
				c.violated("the acknowledged deploy %v is not listed", d)
			}
		}
		for _, v := range versions {
			if v.GetVerdict() != gatev1.Verdict_VERDICT_PASSED &&
				v.GetState() != registryv1.VersionState_VERSION_STATE_REJECTED {
				c.violated("%s v%d is %v, though it did not pass", name, v.GetNumber(), v.GetState())
			}
			want, acknowledged := c.deploys.Load(deploy{name, v.GetNumber()})
			got := strings.TrimPrefix(v.GetVerdict().String(), "VERDICT_")
			switch {
			case name == "good" && v.GetNumber() == 1:
				continue
			case !acknowledged:
				c.violated("%s v%d was made by a repeat of another deploy", name, v.GetNumber())
			case v.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE:
				c.t.Logf("%s v%d is INCONCLUSIVE: %s", name, v.GetNumber(), c.whyUngraded(v))
			case v.GetVerdict() == gatev1.Verdict_VERDICT_PASSED && want != v.GetVerdict():
				c.violated("%s v%d is a false pass", name, v.GetNumber())
			case want != v.GetVerdict():
				c.violated("%s v%d is %s, and %v without faults: %s", name, v.GetNumber(), got, want, v.GetReason())
			}
			c.counts[got]++
		}
	}
}

func (c *checker) whyUngraded(v *registryv1.Version) string {
	report, _, _ := apiclient.Watch(c.t.Context(), c.API, v.GetGateId(), func(*registryv1.Progress) {})
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			for _, attempt := range scenario.GetAttempts() {
				if attempt.GetInterruption() != "" {
					return fmt.Sprintf("%.200q", attempt.GetInterruption())
				}
			}
		}
	}
	return v.GetReason()
}

func (c *checker) count(pg *cluster.Postgres, query string, args ...any) (n int) {
	if err := pg.Pool.QueryRow(c.t.Context(), "select count(*) from "+query, args...).Scan(&n); err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	return n
}

func (c *checker) settled(id string) (call *registryv1.Call) {
	cluster.Soon(func() bool {
		response, err := c.API.GetApproval(c.t.Context(), &registryv1.GetApprovalRequest{CallId: id})
		call = response.GetCall()
		return err == nil && call.GetState() != registryv1.CallState_CALL_STATE_APPROVED &&
			call.GetState() != registryv1.CallState_CALL_STATE_EXECUTING
	})
	return call
}

func (c *checker) calls() {
	for _, pg := range []*cluster.Postgres{c.live, c.Platform, c.Twins} {
		pg.Pool.Reset()
	}
	approved := []string{}
	for ref, id := range c.approved.Range {
		approved = append(approved, ref.(string))
		call := c.settled(id.(string))
		// A call whose preview failed is asked again, once and with its rows, and must not have run yet.
		if _, unseen := c.unseen.Load(ref); unseen && call.GetState() == registryv1.CallState_CALL_STATE_PENDING &&
			call.GetPreview().GetNumber() == 2 && len(call.GetPreview().GetRows().GetChanges()) > 0 &&
			c.count(c.live, "payments where ref = $1", ref) == 0 {
			c.counts["calls asked again"]++
			c.approve(id.(string))
			call = c.settled(id.(string))
		}
		switch rows := c.count(c.live, "payments where ref = $1", ref); {
		case call.GetState() == registryv1.CallState_CALL_STATE_DONE && rows == 1:
			c.counts["approved calls"]++
		case call.GetState() == registryv1.CallState_CALL_STATE_UNKNOWN &&
			call.GetCreatedAt().AsTime().UnixNano() < c.liveBack.Load():
			c.counts["approved calls left to a person"]++ // The live Postgres was lost while it committed.
		default:
			c.violated("the approved call %v is %v, and ran %d times: %s Its preview is %v",
				ref, call.GetState(), rows, call.GetResult(), call.GetPreview())
		}
	}
	for ref := range c.paid.Range {
		if c.counts["payments"]++; c.count(c.live, "payments where ref = $1", ref) == 0 {
			c.violated("the payment %v was acknowledged, and is lost", ref)
		}
	}
	if unasked := c.count(c.live, "payments where amount > 100 and ref <> all($1)", approved); unasked > 0 {
		c.violated("%d large payments were made that nobody approved", unasked)
	}
	if twice := c.count(c.live, "(select from payments where amount <> 7 group by ref having count(*) > 1) t"); twice > 0 {
		c.violated("%d payments were made more than once", twice)
	}
}

// undos wants each to be whole or not at all, and its records to say which. A preview must have left nothing.
func (c *checker) undos() {
	for ref, value := range c.undone.Range {
		asked := value.(undo)
		var states map[registryv1.CallState]int
		cluster.Soon(func() bool {
			run, err := c.API.GetRun(c.t.Context(), &registryv1.GetRunRequest{RunId: asked.run})
			states = map[registryv1.CallState]int{}
			for _, call := range run.GetCalls() {
				if call.GetUndoes() != "" {
					states[call.GetState()]++
				}
			}
			return err == nil && states[registryv1.CallState_CALL_STATE_EXECUTING] == 0
		})
		done, unknown := states[registryv1.CallState_CALL_STATE_DONE], states[registryv1.CallState_CALL_STATE_UNKNOWN]
		switch rows := c.count(c.live, "payments where ref = $1", ref); {
		case rows == 0 && done == 2:
			c.counts["undos"]++
		case rows == 2 && done+unknown == 0 && !asked.acknowledged:
			c.counts["undos that changed nothing"]++
		case unknown > 0 && (rows == 0 || rows == 2 && done == 0 && !asked.acknowledged):
			c.counts["undos left to a person"]++ // The live Postgres was lost while it committed.
		default:
			c.violated("the undo of %v left %d of 2 payments, with records %v; acknowledged: %t", ref, rows, states, asked.acknowledged)
		}
	}
	if odd := c.count(c.live, "payments p where 1 <> (select count(*) from receipts where payment = p.id)"); odd > 0 {
		c.violated("%d payments do not have one receipt", odd)
	}
	if left := c.count(c.live, "shipyard_journal.entries"); left > 0 {
		c.violated("%d entries are left in the journal", left)
	}
}

func (c *checker) serving() {
	for _, project := range []string{"bank", "box"} {
		for n := range 4 { // More than there are runners.
			ref := fmt.Sprint("after-", project, n)
			turn, err := c.say(project, "good", fmt.Sprintf(`pay {"ref": %q, "amount": 1}`, ref), ref)
			if err != nil || len(turn.Tools) != 1 || turn.Tools[0].GetOutcome() != "ok" {
				c.violated("the live version in %s does not serve: %v %v", project, turn.Tools, err)
			}
		}
	}
}

// spend uses up what is left from several clients at once, and goes by the model's own count.
func (c *checker) spend() {
	var clients sync.WaitGroup
	var capped atomic.Bool
	for range 8 {
		clients.Go(func() {
			for range 2 * spendCap / dearCall / 8 {
				_, err := apiclient.Chat(
					c.t.Context(),
					c.API,
					&runnerv1.ChatRequest{Project: "bank", Agent: "spender", Message: "hi"},
					func(*runnerv1.ChatResponse) {},
				)
				if err != nil && strings.Contains(err.Error(), "SHIPYARD_BUDGET_USD") {
					capped.Store(true)
					return
				}
			}
		})
	}
	clients.Wait()
	if spent := c.spent.Load(); (spent > spendCap || !capped.Load()) && time.Now().UTC().YearDay() == c.day {
		c.violated("%d millionths of a dollar were spent, and the cap of %d was met: %v", spent, spendCap, capped.Load())
	}
}

func (c *checker) audit() {
	var chain []*registryv1.AuditRecorded
	var head int64
	for request := (&registryv1.ListAuditRequest{PageSize: 1000}); ; {
		page, err := c.API.ListAudit(c.t.Context(), request)
		if err != nil {
			c.t.Fatal(err)
		}
		if chain, head, request.PageToken = append(chain, page.GetEntries()...), page.GetHeadSequence(),
			page.GetNextPageToken(); request.GetPageToken() == "" {
			break
		}
	}
	if c.counts["audit entries"] = len(chain); int64(len(chain)) < head {
		c.violated("the audit chain has %d of %d entries", len(chain), head)
	}
	cluster.Soon(func() bool {
		_, has := c.seen.Load(head)
		return has
	})
	verdicts, previous := map[deploy]int{}, ""
	for i, entry := range chain[:min(int(head), len(chain))] {
		if entry.GetSequence() != int64(i+1) || entry.GetPreviousHash() != previous || entry.GetHash() != audit.Hash(entry) {
			c.violated("the audit chain is broken at entry %d", i+1)
			return
		}
		if seen, _ := c.seen.Load(entry.GetSequence()); seen != entry.GetHash() {
			c.violated("for audit entry %d, the consumer has %v", i+1, seen)
			return
		}
		var detail struct{ Version int32 }
		if previous = entry.GetHash(); entry.GetAction() == "deploy.verdict" && entry.GetProject() == "bank" &&
			json.Unmarshal([]byte(entry.GetDetailJson()), &detail) == nil {
			verdicts[deploy{entry.GetSubject(), detail.Version}]++
		}
	}
	for d := range c.deploys.Range {
		if c.counts["deploys"]++; verdicts[d.(deploy)] != 1 {
			c.violated("the acknowledged deploy %v has %d verdicts", d, verdicts[d.(deploy)])
		}
	}
}

func (c *checker) leaks() {
	var leak string
	if !cluster.Soon(func() bool {
		leak = c.leak()
		return leak == ""
	}) {
		c.violated("%s", leak)
	}
}

func (c *checker) leak() string {
	for _, pool := range c.Replicas["twin-pool"] {
		if held := pool.Metric("shipyard_twins_"); held > 0 {
			return fmt.Sprintf("%s still holds %v twins", pool.Name, held)
		}
	}
	rows, _ := c.Twins.Pool.Query(c.t.Context(), "select datname from pg_database where datname like '%\\_slot\\_%'")
	slots, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(slots) > 12 {
		return fmt.Sprintf("there are %d twins, where 12 are allowed: %v", len(slots), err)
	}
	// A twin may keep two sessions of the pool's, and one for each worker and bundler.
	const sessions = "pg_stat_activity where backend_type = 'client backend' and application_name <> 'test'"
	replicas := len(c.Replicas["runner"])
	for pg, most := range map[*cluster.Postgres]int{c.Platform: 17 * replicas, c.live: 16 * replicas, c.Twins: (2+2*replicas)*len(slots) + 6*replicas} {
		if open, busy := c.count(pg, sessions),
			c.count(pg, sessions+" and xact_start < now() - interval '1 second'"); open > most || busy > 0 {
			return fmt.Sprintf("%s has %d sessions, where %d are allowed, and %d stuck in a transaction", pg.Name, open, most, busy)
		}
	}
	for _, replicas := range c.Replicas {
		for _, replica := range replicas {
			if files, routines := replica.Metric("process_open_fds"), replica.Metric("go_goroutines"); files > 100 ||
				routines > 250 || routines == 0 {
				return fmt.Sprintf("%s has %v files and sockets open, and %v goroutines", replica.Name, files, routines)
			}
		}
	}
	return ""
}
