package report

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

const barWidth = 24

// Status replaces the live line. Away from a terminal there is none.
func (p *Printer) Status(format string, args ...any) {
	if p.terminal {
		// With wrapping off, a narrow window cuts the line short rather than scrolling.
		p.write("\r\x1b[K\x1b[?7l" + p.sprintf(format, args...) + "\x1b[?7h")
	}
}

// Progress shows how far a gate has got.
func (p *Printer) Progress(now *registryv1.Progress) {
	if estimate := now.GetEstimate(); estimate.GetCostNanoUsd() > 0 {
		p.Status("")
		p.Line("%s. The daily spend cap has %s left.",
			reportjson.Forecast("The gate", estimate), words.Dollars(estimate.GetLeftNanoUsd()))
	}
	if now.GetTotal() == 0 {
		p.Status("Preparing the twins and checking the project")
		return
	}
	graded := now.GetPassed() + now.GetFailed() + now.GetNotGraded()
	filled := min(barWidth, int(graded)*barWidth/int(now.GetTotal()))
	p.Status(
		"%s%s %d/%d attempts: %d passed, %d failed, %d not graded",
		strings.Repeat("█", filled),
		dim(strings.Repeat("░", barWidth-filled)),
		graded,
		now.GetTotal(),
		now.GetPassed(),
		now.GetFailed(),
		now.GetNotGraded(),
	)
}
