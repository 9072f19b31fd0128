package reportjson

import (
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// mostPlotted is how many of the newest versions a plot has.
const mostPlotted = 20

// A Trend is the versions that have a graded attempt, the oldest first.
type Trend []*registryv1.Version

// TrendOf takes versions as they are listed, the newest first.
func TrendOf(versions []*registryv1.Version) Trend {
	trend := slices.DeleteFunc(slices.Clone(versions), func(v *registryv1.Version) bool {
		return v.GetSummary().GetGradedAttempts() == 0
	})
	trend = trend[:min(len(trend), mostPlotted)]
	slices.Reverse(trend)
	return trend
}

// Peak is the value of a bar of full height.
func (t Trend) Peak(m Measure) (peak int64) {
	if m.Name == PassRate.Name {
		return Whole
	}
	for _, v := range t {
		value, _ := m.Of(v.GetSummary())
		peak = max(peak, value)
	}
	return peak
}

// Flaky names each flaky scenario, with the versions that showed it.
func (t Trend) Flaky() (lines []string) {
	var names []string
	versions := map[string][]string{}
	for _, v := range slices.Backward(t) {
		for _, name := range v.GetSummary().GetFlaky() {
			if versions[name] == nil {
				names = append(names, name)
			}
			versions[name] = append(versions[name], fmt.Sprint("v", v.GetNumber()))
		}
	}
	for _, name := range names {
		lines = append(lines, name+" ("+words.Some(versions[name])+")")
	}
	return lines
}
