// Package board lays a gate's report out as tiles, the worst first.
package board

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

const (
	waiting   = gatev1.Status_STATUS_UNSPECIFIED
	passed    = gatev1.Status_STATUS_PASSED
	failed    = gatev1.Status_STATUS_FAILED
	notGraded = gatev1.Status_STATUS_NOT_GRADED
	skipped   = gatev1.Status_STATUS_SKIPPED

	longestWhy = 200
)

// Filters lists the ways to narrow a board. The first five are its statuses, the worst first.
var Filters = []string{"failed", "not_graded", "waiting", "passed", "skipped", "changed", "disputed"}

var worstFirst = []gatev1.Status{failed, notGraded, waiting, passed, skipped}

// Admits reports whether a filter leaves a tile. The empty one leaves all.
func Admits(filter string, tile *registryv1.Tile) bool {
	switch filter {
	case "":
		return true
	case "changed":
		return opposed(tile.GetStatus(), tile.GetLiveStatus())
	case "disputed":
		return opposed(tile.GetStatus(), tile.GetJudge())
	}
	return filter == Filters[slices.Index(worstFirst, tile.GetStatus())]
}

func opposed(a, b gatev1.Status) bool {
	return a == passed && b == failed || a == failed && b == passed
}

// Matches reports whether a text, in lower case, is part of a tile's name or pack.
func Matches(text string, tile *registryv1.Tile) bool {
	return text == "" || strings.Contains(strings.ToLower(tile.GetPack()+"/"+tile.GetName()), text)
}

// Brief is as much of an attempt as a board and a verdict need.
func Brief(attempt *gatev1.Attempt) *gatev1.Attempt {
	brief := &gatev1.Attempt{
		Status: attempt.GetStatus(), Critical: attempt.GetCritical(),
		Interruption: words.Clip(attempt.GetInterruption(), longestWhy), Usage: attempt.GetUsage(),
		Ran: attempt.GetRan(), Unisolated: attempt.GetUnisolated(), Observed: attempt.GetObserved(),
		LatencyMicros: attempt.GetLatencyMicros(),
	}
	if judge := attempt.GetJudgement(); judge != nil {
		brief.Judgement = &gatev1.Judgement{Status: judge.GetStatus()}
	}
	if rule := brokenRule(attempt); rule != "" {
		brief.Checks = []*gatev1.Check{{Label: rule}}
	}
	return brief
}

func brokenRule(attempt *gatev1.Attempt) string {
	var worst *gatev1.Check
	for _, check := range attempt.GetChecks() {
		if !check.GetPassed() && (worst == nil || check.GetCritical() && !worst.GetCritical()) {
			worst = check
		}
	}
	return words.Clip(checks.Rule(worst), longestWhy)
}

// Of takes a report whose attempts may be brief, and nil where a run has no result.
func Of(report *gatev1.Report) (*registryv1.Board, []*registryv1.Tile) {
	tally := reportjson.Count(report)
	count := func(status gatev1.Status) int32 { return int32(tally.Statuses[status]) }
	board := &registryv1.Board{
		Reason: report.GetReason(), BundleDigest: report.GetBundleDigest(), LiveVersion: report.GetLiveVersion(),
		Usage:  tally.Usage,
		Passed: count(passed), Failed: count(failed), NotGraded: count(notGraded), Skipped: count(skipped),
		Waiting: count(waiting), Filters: map[string]int32{},
	}
	if report.GetVerdict() != gatev1.Verdict_VERDICT_UNSPECIFIED {
		board.Caveats = reportjson.Caveats(report)
	} else if estimate := report.GetEstimate(); estimate != nil {
		board.Caveats = []string{reportjson.Forecast("The gate", estimate) + "."}
	}
	var tiles []*registryv1.Tile
	for l, lane := range report.GetLanes() {
		board.Lanes = append(board.Lanes, &gatev1.Lane{
			Agent:       lane.GetAgent(),
			Model:       reportjson.ModelOf(report, lane),
			Fallback:    lane.GetFallback(),
			Searches:    lane.GetSearches(),
			MinPassRate: lane.GetMinPassRate(),
			Runs:        lane.GetRuns(),
			Verdict:     lane.GetVerdict(),
			Reason:      lane.GetReason(),
		})
		for _, scenario := range lane.GetScenarios() {
			tile := tileOf(scenario)
			tile.Position, tile.Lane = int32(len(tiles)), int32(l)
			tiles = append(tiles, tile)
		}
	}
	for _, filter := range append([]string{""}, Filters...) {
		admitted := int32(0)
		for _, tile := range tiles {
			if Admits(filter, tile) {
				admitted++
			}
		}
		board.Filters[filter] = admitted
	}
	rank := func(tile *registryv1.Tile) int {
		rank := 4 * slices.Index(worstFirst, tile.GetStatus())
		if board.GetLanes()[tile.GetLane()].GetFallback() {
			rank += 2
		}
		if !tile.GetCritical() {
			rank++
		}
		return rank
	}
	slices.SortFunc(tiles, func(a, b *registryv1.Tile) int {
		return cmp.Or(rank(a)-rank(b), int(a.GetPosition()-b.GetPosition()))
	})
	return board, tiles
}

// Progress counts attempts. Once a gate is over, one that has no result is not graded.
func Progress(tiles []*registryv1.Tile, over bool) *registryv1.Progress {
	progress := &registryv1.Progress{}
	for _, tile := range tiles {
		for _, status := range tile.GetRuns() {
			switch progress.Total++; {
			case status == skipped:
				progress.Total--
			case status == passed:
				progress.Passed++
			case status == failed:
				progress.Failed++
			case status == notGraded || over:
				progress.NotGraded++
			}
		}
	}
	return progress
}

func tileOf(scenario *gatev1.ScenarioResult) *registryv1.Tile {
	worst, _ := reportjson.Worst(scenario)
	tile := &registryv1.Tile{
		Name: scenario.GetName(), Pack: scenario.GetPack(), Status: scenario.GetStatus(),
		LiveStatus: scenario.GetLiveStatus(), TellingRun: 1,
		Critical: worst.GetCritical(), Judge: worst.GetJudgement().GetStatus(),
		Why: cmp.Or(reportjson.WhySkipped(scenario), brokenRule(worst), words.Clip(reportjson.WhyNotGraded(scenario), longestWhy)),
	}
	for i, attempt := range scenario.GetAttempts() {
		if tile.Runs = append(tile.Runs, attempt.GetStatus()); attempt == worst && worst != nil {
			tile.TellingRun = int32(i + 1)
		}
	}
	return tile
}
