package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A measure is one thing to plot about runs.
type measure struct {
	name  string
	of    func(*registryv1.Activity) int64
	spell func(int64) string
}

func measures() []measure {
	return []measure{
		{"Runs", (*registryv1.Activity).GetRuns, number[int64]},
		{"Failed runs", (*registryv1.Activity).GetFailedRuns, number[int64]},
		{"Cost", (*registryv1.Activity).GetCostNanoUsd, dollars},
		{"Latency per turn", func(a *registryv1.Activity) int64 { return a.GetLatencyMicros() / max(a.GetTurns(), 1) }, duration},
		{"Policy blocks", (*registryv1.Activity).GetPolicyBlocks, number[int64]},
	}
}

func (m measure) overall(days []*registryv1.Activity) string {
	sum := &registryv1.Activity{}
	for _, day := range days {
		sum.Runs, sum.Turns, sum.PolicyBlocks = sum.Runs+day.GetRuns(), sum.Turns+day.GetTurns(),
			sum.PolicyBlocks+day.GetPolicyBlocks()
		sum.CostNanoUsd, sum.LatencyMicros = sum.CostNanoUsd+day.GetCostNanoUsd(), sum.LatencyMicros+day.GetLatencyMicros()
		sum.FailedRuns += day.GetFailedRuns()
	}
	return m.spell(m.of(sum))
}

func (m measure) peak(days []*registryv1.Activity) (peak int64) {
	for _, day := range days {
		peak = max(peak, m.of(day))
	}
	return peak
}

// A plot is 100 high, and has 10 across for each day.
func plotBox(days int) string { return fmt.Sprintf("0 0 %d 100", 10*days) }

// bar is one day's outline. Any value above nothing is tall enough to see.
func bar(day int, value, peak int64) string {
	if value == 0 {
		return ""
	}
	height := max(5, int(100*float64(value)/float64(peak)))
	return fmt.Sprintf("M%d 100v-%dh8v%dz", 10*day+1, height, height)
}

func (m measure) bars(days []*registryv1.Activity) string {
	var path strings.Builder
	peak := m.peak(days)
	for i, day := range days {
		path.WriteString(bar(i, m.of(day), peak))
	}
	return path.String()
}

func daysOf(activity *registryv1.GetActivityResponse, agent *registryv1.Agent) []*registryv1.Activity {
	agents := activity.GetAgents()
	if i := slices.IndexFunc(agents, func(a *registryv1.AgentActivity) bool {
		return a.GetProject() == agent.GetProject() && a.GetAgent() == agent.GetName()
	}); i >= 0 {
		return agents[i].GetDays()
	}
	return nil
}

func failedToday(activity *registryv1.GetActivityResponse, agent *registryv1.Agent) int64 {
	if days := daysOf(activity, agent); len(days) > 0 {
		return days[len(days)-1].GetFailedRuns()
	}
	return 0
}

func failedRuns(agent *registryv1.Agent) string {
	return With("/runs", "project", agent.GetProject(), "agent", agent.GetName(), "outcome", "failed")
}
