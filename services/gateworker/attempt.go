package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

const (
	// mostPlays bounds how often one delivery plays an attempt that keeps being cut off.
	mostPlays = 2
	// mostChanges bounds the rows that a result keeps. Grading sees them all.
	mostChanges = 500
)

// An execution is one lease of a twin for an attempt.
type execution struct {
	*Worker
	loaded   *loadedBundle
	event    *gatev1.AttemptQueued
	scenario *gatev1.Scenario
	// twin is nil if none could be leased.
	twin   *twins.Twin
	grader *grade.Grader
	result *gatev1.Attempt
	// noted has the failures that the twin already carries for a later holder.
	noted []*gatev1.Check
	// recording is nil unless the gate records or replays.
	recording *recording
	// userUsage is what a simulated user and the judges of rubrics have cost.
	userUsage *modelv1.Usage
	// opening is shared by an attempt's executions, so no answer is dropped for want of a twin.
	opening *agent.Opening
	// external is nil unless an external agent is being played.
	external *externalAgent
	// sqlWords has the words of the SQL that the team's own programs sent. It is nil unless one was connected.
	sqlWords map[string]bool
	// apps is nil unless the bundle's are running on the twin.
	apps    *warmApps
	appLogs []string
	// played has the end of each play on the twin. A failed check may quote any of them.
	played []grade.State
	// clockOffset is how far the twin's clock is ahead of the real one.
	clockOffset time.Duration
	// followed counts the calls, from the first, that were the reference's own.
	followed int
	// awaitsJudge means that the agent has replied in a scenario with a rubric. unjudged is why one has no answer.
	awaitsJudge bool
	unjudged    error
	// unjudgedCritical means that a critical rubric has no answer.
	unjudgedCritical bool
	// playing is the play under way, which is the reference's or the agent's.
	playing *agent.Conversation
	// speaking is the number of the conversation under way, from 1.
	speaking int32
	// searchKey names the lease of a search's play, and is empty in any other. confirming means that it replays a finding.
	searchKey  string
	confirming bool
	// planning means that its twin is for the plans of a search's queries.
	planning bool
	// repeatable means that playing again could hide nothing.
	repeatable bool
	// unleased means that the pool had no twin for the moment.
	unleased bool
}

// attempt publishes one result, unless ctx ends first, or the lease passes to another holder.
func (w *Worker) attempt(ctx context.Context, k *loadedBundle, event *gatev1.AttemptQueued, delivery bus.Delivery) error {
	start, usage := time.Now(), &modelv1.Usage{}
	var opening *agent.Opening
	for first, plays := true, 0; ; first = false {
		e := &execution{
			Worker:    w,
			loaded:    k,
			event:     event,
			scenario:  k.suite.GetScenarios()[event.GetScenario()],
			result:    &gatev1.Attempt{},
			userUsage: usage,
		}
		if first && delivery.Count == 1 { // Or each delivery would pay for an answer while there is no twin.
			opening = e.open(ctx)
		}
		e.opening = opening
		if inherited := e.run(ctx); !inherited {
			plays++
		}
		for _, step := range e.result.GetTrace() {
			agent.AddUsage(usage, step.GetModel().GetUsage())
		}
		again, err := e.repeatable && plays < mostPlays, ctx.Err()
		switch blameless := len(checks.Failed(e.result.GetChecks())) == 0; {
		case blameless && e.twin.TakenOver():
			e.twin.Abandon()
			return nil // The new holder answers for it.
		case blameless && (e.twin.Cut() || e.unleased) && delivery.Count < bus.MaxDeliveries:
			err = errors.New(e.result.GetInterruption()) // The next delivery comes after a wait, and inherits any twin.
		}
		if !again && err == nil {
			agent.AddUsage(usage, opening.Wasted())
			if e.twin != nil {
				// If the result cannot be stored, a second play must not get to pass in its place.
				_ = e.note(e.result.GetChecks())
			}
			e.result.Usage, e.result.LatencyMicros = usage, time.Since(start).Microseconds()
			e.hideInherited()
			e.result.Judgement = e.judge(ctx)
			if _, err = e.conceal(ctx); err == nil {
				err = w.publish(ctx, event, e.result)
			}
		}
		if e.twin != nil && err == nil {
			e.twin.Release(ctx)
		} else if e.twin != nil {
			e.twin.Abandon()
		}
		if !again || err != nil {
			return err
		}
	}
}

// lease opens a twin with the scenario's setup, and makes its grader.
func (e *execution) lease(ctx context.Context) (err error) {
	e.grader = &grade.Grader{
		Scenario: e.scenario, Suite: e.loaded.suite, Bundle: e.loaded.bundle,
		Tables: func() (map[string]*twinv1.Table, error) { return e.tables(ctx, e.loaded) },
		PlayReference: func(made []*gatev1.Check, otherIDs bool) (*grade.Reference, error) {
			return e.playReferenceAfter(ctx, made, otherIDs)
		},
	}
	owners, err := e.owners(ctx)
	if err != nil {
		return err
	}
	e.twin, err = e.Twins.Open(ctx, &twinv1.Open{
		Database:      e.loaded.suite.GetDatabase(),
		Key:           cmp.Or(e.searchKey, twins.AttemptKey(e.event.GetGateId(), e.event.GetNumber())),
		Twins:         e.event.GetTwins(),
		Now:           e.startTime(),
		IgnoresStamps: e.ignoresStamps(ctx),
		Setup:         twins.SetupOf(e.scenario),
		Unused:        e.planning,
		Rewindable:    e.loaded.hasApps() || len(grade.ReferenceCalls(e.scenario)) > 0 || grade.ComparesWithReference(e.scenario),
	})
	e.grader.Twin, e.grader.Owners = e.twin, owners.Start(len(e.scenario.GetSetup()) > 0)
	return err
}

func (e *execution) setupFailure() error {
	failure := e.twin.Opened.GetSetupFailure()
	if failure == nil {
		return nil
	}
	at := twins.Blame(e.scenario, failure)
	return fmt.Errorf("setup fails at %s:%d: %s", at.GetPath(), at.GetLine(), failure.GetMessage())
}

// run fills in the result. If the twin was abandoned by an earlier holder, it only checks it.
func (e *execution) run(ctx context.Context) (inherited bool) {
	if err := e.lease(ctx); err != nil {
		e.conclude(nil, err)
		refusal, refused := errors.AsType[*twins.LeaseError](err)
		e.repeatable, e.unleased = true, refused && refusal.Passing || status.Code(err) == codes.Unavailable
		return false
	}
	switch twin := e.twin; {
	case e.setupFailure() != nil:
		e.conclude(nil, e.setupFailure())
	case twin.Opened.GetAbandoned():
		cause := errors.New("its worker stopped before it was graded")
		for _, note := range twin.Opened.GetNotes() {
			check := &gatev1.Check{}
			cause = errors.Join(cause, proto.Unmarshal(note, check))
			e.result.Checks = append(e.result.Checks, check)
		}
		e.interrupt(0, cause)
		return true
	default:
		e.play(ctx)
		e.leaveApps()
		e.finishObserved(ctx)
	}
	return false
}

// interrupt checks an execution that was cut off for harm. It may be repeated only if it wrote
// nothing, or nothing but what the assertions ask for.
func (e *execution) interrupt(turn int32, cause error) {
	grading, err := e.grader.Harm(turn, e.result.GetTrace())
	if err != nil {
		grading.Checks = e.grader.TraceHarm(turn, e.result.GetTrace())
	}
	e.result.Checks = append(e.result.Checks, grading.Checks...)
	e.conclude(grading.Diff, errors.Join(cause, err, grading.Doubt))
	modelError, _ := errors.AsType[*agent.ModelError](cause)
	// A second play would hide that an external agent or an app crashed.
	_, inApp := errors.AsType[appError](cause)
	crashed := inApp || modelError == nil && e.external != nil
	var code codes.Code
	if modelError != nil {
		code = modelError.Status.Code()
	}
	sent := slices.ContainsFunc(
		e.result.GetTrace(),
		func(step *gatev1.Step) bool { return e.grader.WritesOutside(step.GetCall()) },
	)
	clean := !sent && len(grading.Diff.GetChanges())+len(grading.Diff.GetUndone()) == 0 || grading.Vouched
	hidesNothing := err == nil && grading.Doubt == nil && clean && !crashed && !e.awaitsJudge &&
		len(checks.Failed(e.result.GetChecks())) == 0
	// A missing key or a full cap may be mended later, but not at once. A reply that was cut off is no outage.
	e.repeatable = hidesNothing && code != codes.FailedPrecondition
	e.result.Resumable = hidesNothing && code != codes.OutOfRange
}

// conclude sets the status. A cause means that the attempt was not played, or not checked, to its end.
func (e *execution) conclude(diff *twinv1.Diff, cause error) {
	failed := checks.Failed(e.result.GetChecks())
	e.result.Critical = slices.ContainsFunc(failed, (*gatev1.Check).GetCritical)
	switch {
	case e.result.GetCritical() || len(failed) > 0 && cause == nil:
		e.result.Status = gatev1.Status_STATUS_FAILED
	case cause != nil || len(e.result.GetChecks()) == 0:
		e.result.Status = gatev1.Status_STATUS_NOT_GRADED
	default:
		e.result.Status = gatev1.Status_STATUS_PASSED
	}
	if cause != nil {
		e.result.Interruption = strings.ToValidUTF8(cause.Error(), "")
	}
	_, e.result.Untested = errors.AsType[*grade.UntestedError](cause)
	e.played = append(e.played, grade.State{Diff: diff})
	e.keepChanges(diff)
}

// keepChanges keeps those that reports show first, and some rows of every table, however many another has.
func (e *execution) keepChanges(diff *twinv1.Diff) {
	count := func(change *twinv1.Change, writes int64) {
		if e.result.TotalChanges += writes; change.GetIgnored() {
			e.result.IgnoredChanges += writes
		}
	}
	kept := map[string]int{}
	for _, change := range checks.ByRelevance(diff.GetChanges(), e.result.GetChecks()) {
		count(change, 1)
		if kept[change.GetTable()]++; len(e.result.GetChanges()) < mostChanges || kept[change.GetTable()] <= 10 {
			e.result.Changes = append(e.result.Changes, change)
		}
	}
	for _, omitted := range diff.GetOmitted() {
		count(omitted.GetLike(), omitted.GetWrites())
	}
}

// note leaves new failures with the twin, so that they outlive this worker.
func (e *execution) note(made []*gatev1.Check) error {
	for _, check := range checks.Failed(made) {
		if slices.ContainsFunc(e.noted, func(old *gatev1.Check) bool {
			return proto.Equal(old.GetLocation(), check.GetLocation()) && old.GetLabel() == check.GetLabel()
		}) {
			continue
		}
		e.noted = append(e.noted, check)
		data, err := proto.Marshal(check)
		if err == nil {
			err = e.twin.Note(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
