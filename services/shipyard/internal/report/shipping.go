package report

import "github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"

// Shipping shows a server as its clients and its operator would meet it.
func (p *Printer) Shipping(s *bundlerv1.Shipping) {
	if s == nil {
		return
	}
	p.Line("%s %s, %d KiB", bold(s.GetName()), s.GetVersion(), (s.GetBytes()+1023)>>10)
	table(p, "It has no tools.", "TOOL KIND RISK APPROVAL", s.GetTools(), func(t *bundlerv1.ShippedTool) []string {
		return []string{t.GetName(), t.GetKind(), t.GetRisk(), t.GetApproval()}
	})
	for _, variable := range s.GetVariables() {
		if variable.GetRequired() {
			p.Line("Needs %s.", variable.GetName())
		} else {
			p.Line("Reads %s, if it is set.", variable.GetName())
		}
	}
	for _, warning := range s.GetWarnings() {
		p.Line("%s %s", yellow("Warning:"), warning)
	}
}
