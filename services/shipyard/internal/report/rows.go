package report

import (
	"cmp"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
)

// row prints one change, and clips each of its values.
func (p *Printer) row(change *twinv1.Change, longest int) {
	sign := rowtext.Sign(change)
	colour := map[string]func(string) style{"+": green, "~": yellow, "-": red, "!": red}[sign]
	p.Line("    %s %s  %s", colour(sign), bold(change.GetTable()), rowtext.Values(change, longest))
}

func (p *Printer) written(label string, written *gatev1.Written) {
	p.Line("  %-10s %s", label, rowtext.Counts(written))
	for _, change := range written.GetChanges() {
		p.row(change, rowtext.LongestLive)
	}
	for _, note := range rowtext.Notes(written) {
		p.Line("    %s", yellow(note))
	}
}

// rowsOf shows what a call wrote, or else what it would.
func (p *Printer) rowsOf(call *registryv1.Call) {
	switch preview := call.GetPreview(); {
	case call.GetRows() != nil:
		p.written("wrote:", call.GetRows())
	case preview.GetReason() != "":
		p.Line("  %s", yellow(rowtext.NoPreview(preview)))
	case preview != nil:
		p.written("would write:", preview.GetRows())
	}
}

// Undo shows a plan, or what it did.
func (p *Printer) Undo(undo *registryv1.UndoRunsResponse) {
	for _, call := range undo.GetCalls() {
		p.Line("%s %s", bold("Undo of call "+call.GetUndoes()), dim(call.GetArgumentsJson()))
		p.written("writes:", call.GetRows())
	}
	if already := undo.GetAlreadyUndone(); len(already) > 0 {
		p.Line("%s already been undone.", Count(len(already), "call has", "calls have"))
	}
	p.obstacles(yellow("It cannot take back"), undo.GetIrreversible())
	p.obstacles(red("In the way"), undo.GetObstacles())
}

func (p *Printer) obstacles(title style, obstacles []*registryv1.Obstacle) {
	if len(obstacles) > 0 {
		p.Line("%s", title)
	}
	for _, obstacle := range obstacles {
		subject := ""
		if obstacle.GetCallId() != "" {
			subject = "call " + obstacle.GetCallId() + ", " + obstacle.GetTool()
		}
		if p.Line("  %s: %s", cmp.Or(subject, "the undo"), obstacle.GetReason()); obstacle.GetRow() != nil {
			p.row(obstacle.GetRow(), rowtext.LongestLive)
		}
	}
}
