package mask

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// hiddenChange is the new value of a sensitive column, which would otherwise look as if it had stayed.
const hiddenChange = Hidden + " (changed)"

// LearnChanges takes the values of sensitive columns.
func (m *Mask) LearnChanges(changes ...*twinv1.Change) {
	if m == nil {
		return
	}
	for _, change := range changes {
		m.cells(change, func(_ string, cell *twinv1.Cell) { m.values.Add(cell.GetText()) })
	}
}

// Change returns a masked copy of a live row.
func (m *Mask) Change(change *twinv1.Change) *twinv1.Change {
	masked := proto.CloneOf(change)
	if m == nil {
		return masked
	}
	before, after := masked.GetBefore().GetCells(), masked.GetAfter().GetCells()
	for _, cell := range slices.Concat(before, after) {
		if cell.Text != nil {
			cell.Text = new(m.Text(cell.GetText()))
		}
	}
	m.cells(masked, func(_ string, cell *twinv1.Cell) { cell.Text = new(Hidden) })
	for i := range min(len(before), len(after)) {
		if before[i].GetText() == Hidden && after[i].GetText() == Hidden &&
			change.GetBefore().GetCells()[i].GetText() != change.GetAfter().GetCells()[i].GetText() {
			after[i].Text = new(hiddenChange)
		}
	}
	return masked
}

// ValuesIn lists the sensitive values that some rows hold.
func (m *Mask) ValuesIn(changes []*twinv1.Change) []string {
	if m == nil {
		return nil
	}
	found := map[string]bool{}
	for _, change := range changes {
		for _, cell := range slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells()) {
			for _, span := range m.values.spans(cell.GetText()) {
				found[strings.ToValidUTF8(cell.GetText()[span.Start:span.End], "")] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
