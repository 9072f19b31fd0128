package compile

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// checkMaxRows refuses a limit that could hold on a stand-in, and not on the real tool.
func (c *compiler) checkMaxRows(p *policyItem) {
	if *p.MaxRows < 0 {
		c.Add(p.Node.Get("max_rows").Pos, "max_rows must be 0 or more, not %d", *p.MaxRows)
	}
	for _, name := range p.Tools {
		t := c.tools[name.Value]
		if t == nil {
			continue
		}
		switch frozen := c.frozenTool(t); {
		case t.search != nil || frozen.SQL == nil && frozen.Script == "":
			c.Add(name.Pos, "max_rows cannot hold for %q: only the transaction of an sql or a script tool is Shipyard's "+
				"to roll back", name.Value)
		case frozen.ReachesOutside() && !frozen.ReadOnly:
			c.Add(name.Pos, "max_rows cannot hold for %q: it has allow_hosts, and nothing is rolled back after a request "+
				"has been sent", name.Value)
		}
	}
}

// addRowRules freezes the live invariants, and gives the report what the rows of live calls are judged by. The
// entries of database.ignore stay out of the bundle, so that editing them does not shake off its failures.
func (b *targetBuilder) addRowRules() {
	rules := &gatev1.RowRules{}
	b.Plan.RowRules = rules
	for _, entry := range b.Suite.GetIgnore() {
		if entry.GetKind() == gatev1.AllowanceKind_ALLOWANCE_KIND_TABLE && len(entry.GetWhere()) == 0 {
			rules.Ignore = append(rules.Ignore, entry)
		}
	}
	var live []bundle.Invariant
	for i, source := range b.project.Config.Invariants {
		if source.Live {
			live = append(live, bundle.Invariant{Label: source.Label.Value, SQL: b.Suite.GetInvariants()[i].GetSql()})
		}
	}
	if slices.ContainsFunc(b.Bundle.Tools, func(t bundle.Tool) bool { return !t.ReadOnly && t.UsesDatabase() }) {
		b.Bundle.Database.Invariants = live
	}
	for _, t := range b.Bundle.Tools {
		if len(live) > 0 && !t.ReadOnly && t.ReachesOutside() {
			rules.UnguardedTools = append(rules.UnguardedTools, t.Name)
		}
	}
}
