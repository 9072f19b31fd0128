package serve

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

// mostShown is how many of a call's rows people are given.
const mostShown = 1000

// shown is a masked copy of what a call wrote. The mask must have learnt from the rows.
func shown(written *gatev1.Written, m *mask.Mask) *gatev1.Written {
	if written == nil {
		return nil
	}
	changes := written.GetChanges()
	out := &gatev1.Written{
		Missing: written.GetMissing(), MoreChanges: int32(max(0, len(changes)-mostShown)), UnixMicros: written.GetUnixMicros(),
	}
	for _, count := range written.GetCounts() {
		out.Counts = append(out.Counts, proto.CloneOf(count))
	}
	for _, request := range written.GetSent() {
		out.Sent = append(out.Sent, m.Text(request))
	}
	for _, change := range changes[:min(len(changes), mostShown)] {
		masked := m.Change(change)
		for _, cell := range masked.GetAfter().GetCells() {
			if strings.Contains(cell.GetText(), liverows.Generated) {
				cell.Text = new(strings.ReplaceAll(cell.GetText(), liverows.Generated, "(generated)"))
			}
		}
		out.Changes = append(out.Changes, masked)
	}
	return out
}

// shownOf also marks the tables that the tool never wrote to in the gate.
func (s *session) shownOf(tool string, written *gatev1.Written, m *mask.Mask) *gatev1.Written {
	out, rules := shown(written, m), s.version.Serving.GetRowRules()
	for _, count := range out.GetCounts() {
		// A count includes writes that left a row as it was, which a gate's diff does not.
		changed := written.GetMissing() != "" || count.GetUncovered() || count.GetUnrecorded() > 0 ||
			slices.ContainsFunc(written.GetChanges(), func(c *twinv1.Change) bool { return c.GetTable() == count.GetTable() })
		count.Untested = rules != nil && changed && !slices.Contains(rules.GetWrites(), tool+" "+count.GetTable())
	}
	return out
}

// Untested names the tables that a call wrote to, and its tool never did in the gate.
func Untested(written *gatev1.Written) (tables []string) {
	for _, count := range written.GetCounts() {
		if count.GetUntested() {
			tables = append(tables, count.GetTable())
		}
	}
	return tables
}
