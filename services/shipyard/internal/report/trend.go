package report

import (
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// trend plots each measure with a bar for each version, and names the flaky scenarios.
func (p *Printer) trend(trend reportjson.Trend) {
	if len(trend) > 1 {
		first, last := trend[0], trend[len(trend)-1]
		p.Line("\nFrom %s to %s", versionName(first.GetNumber()), versionName(last.GetNumber()))
		for _, m := range reportjson.Measures {
			p.Line("  %-16s  %s  %s", m.Name, bars(trend, m),
				dim(fmt.Sprintf("%s → %s", m.Spell(first.GetSummary()), m.Spell(last.GetSummary()))))
		}
	}
	for _, line := range trend.Flaky() {
		p.Line("%s %s", yellow("Flaky:"), line)
	}
}

// bars gives only the peak a full bar, so that one failure among many shows.
func bars(trend reportjson.Trend, m reportjson.Measure) string {
	heights, peak := []rune("▁▂▃▄▅▆▇█"), max(1, trend.Peak(m))
	var plot []rune
	for _, v := range trend {
		bar := '·'
		if value, known := m.Of(v.GetSummary()); known {
			bar = heights[int64(len(heights)-1)*value/peak]
		}
		plot = append(plot, bar)
	}
	return string(plot)
}
