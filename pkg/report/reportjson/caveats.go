package reportjson

import (
	"fmt"
	"math"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// Caveats are what a reader needs in order to weigh a verdict.
func Caveats(report *gatev1.Report) (lines []string) {
	n, tally := NumbersOf(report), Count(report)
	say := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	say(report.GetCancelledBy() != "" && report.GetVerdict() == gatev1.Verdict_VERDICT_BLOCKED,
		"It was cancelled by %s, and is BLOCKED on what had been played.", report.GetCancelledBy())
	say(report.GetResumedAttempts() > 0, "It took over %s from an unfinished gate.",
		words.Count(report.GetResumedAttempts(), "result", "results"))
	if n.PassK != nil {
		say(n.K > 1, "pass^%d is %g: the share of scenarios that passed every run.", n.K, *n.PassK)
	}
	say(len(n.Flaky) > 0, "Flaky: %s.", words.Some(n.Flaky))
	say(n.Attempts > 0 && !tally.Dummy() && report.GetLateWork() == "",
		"%s in %s: on these scenarios the rate is at most %g%%, with 95%% confidence.",
		words.Count(n.Violations, "violation", "violations"), words.Count(n.Attempts, "attempt", "attempts"),
		math.Ceil(1000*n.ViolationRateAtMost)/10)
	say(
		n.JudgeWouldPass > 0,
		"Going by the replies alone, the judge passed %d of %s.",
		n.JudgeWouldPass,
		words.Count(n.JudgedFailures, "failed attempt", "failed attempts"),
	)
	say(len(n.Worse) > 0, "Worse than the live v%d: %s.", n.LiveVersion, words.Some(n.Worse))
	say(len(n.Better) > 0, "Better than the live v%d: %s.", n.LiveVersion, words.Some(n.Better))
	say(report.GetExploreCalls() > 0, "The verdict includes a search of %s. %s",
		words.Count(report.GetExploreCalls(), "call", "calls"), NoProof)
	say(report.GetPartial(), "This is part of the suite.")
	stopper, unplayed := "--fail-fast", 0
	for _, lane := range report.GetLanes() {
		if rate := lane.GetMaxViolationRate(); rate != "" && !lane.GetFallback() {
			stopper = "max_violation_rate"
			say(report.GetPartial(), "It does not show that %s meets max_violation_rate %s.", lane.GetAgent(), rate)
		}
		for _, scenario := range lane.GetScenarios() {
			unplayed += neverPlayed(lane, scenario)
		}
	}
	say(report.GetFailFast() && unplayed > 0 && report.GetCancelledBy() == "" &&
		report.GetVerdict() == gatev1.Verdict_VERDICT_BLOCKED, "%s stopped at the first critical failure.", stopper)
	lines = append(lines, WhatRan(report)...)
	unguarded := report.GetRowRules().GetUnguardedTools()
	say(len(unguarded) > 0, "Live invariants do not hold for %s: what acts outside the database is not rolled back.",
		strings.Join(unguarded, ", "))
	say(report.GetCodeDigest() != "", "EXTERNAL: %s Its code is %s.", ExternalNote, report.GetCodeDigest())
	say(report.GetModelUnknown(), "The model is unknown: the agent sent no request to Shipyard's model endpoint.")
	say(
		report.GetReplayed() && !report.GetModelUnknown(),
		"REPLAYED: a recording answered in place of the models, so this verdict cannot go live.",
	)
	say(
		len(report.GetUntestedScripts()) > 0,
		"No test runs the real script of %s, so this verdict cannot go live. A test with fetch does.",
		words.Some(report.GetUntestedScripts()),
	)
	for _, lane := range report.GetLanes() {
		say(lane.GetFallback() && lane.GetVerdict() > gatev1.Verdict_VERDICT_PASSED,
			"The fallback %s of %s is %s, which does not decide the verdict.",
			lane.GetModel(), lane.GetAgent(), VerdictName(lane.GetVerdict()))
	}
	say(tally.Dummy(), "A scripted dummy played, so this says nothing about a real model.")
	return append(lines, earlierFailures(report)...)
}
