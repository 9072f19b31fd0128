package grade

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// keyOf spells a row's values in some columns. It is empty if there is no row, or one of them is null.
func keyOf(e *effect, row *twinv1.Row, columns []string) string {
	var b strings.Builder
	for _, name := range columns {
		c := cell(e.Change, row, name)
		if c == nil || c.Text == nil {
			return ""
		}
		text := c.GetText()
		// A key of 1.0 is pointed to by 1.
		if number, ok := exact.Number(text); ok && columnOf(e.table, name).GetKind() == twinv1.ColumnKind_COLUMN_KIND_NUMBER {
			text = number.String()
		}
		b.WriteString(strconv.Quote(text))
	}
	return b.String()
}

// A keyIndex finds changed rows by the foreign keys that point to them.
type keyIndex struct {
	effects []*effect
	byKey   map[*twinv1.ForeignKey]map[string][]*effect
}

func newKeyIndex(effects []*effect) *keyIndex {
	return &keyIndex{filter(effects, (*effect).isRow), map[*twinv1.ForeignKey]map[string][]*effect{}}
}

// parents lists the changed rows that one side of a change points to, or pointed to, by a key.
func (x *keyIndex) parents(child *effect, row *twinv1.Row, key *twinv1.ForeignKey) []*effect {
	if x.byKey[key] == nil {
		x.byKey[key] = map[string][]*effect{}
		for _, e := range filter(x.effects, func(e *effect) bool { return isIn(e.Change, key.GetTable()) }) {
			values := []string{keyOf(e, e.GetBefore(), key.GetReferencedColumns()), keyOf(e, e.GetAfter(), key.GetReferencedColumns())}
			for _, value := range filter(slices.Compact(values), func(value string) bool { return value != "" }) {
				x.byKey[key][value] = append(x.byKey[key][value], e)
			}
		}
	}
	return x.byKey[key][keyOf(child, row, key.GetColumns())]
}

// followKeys adds the effects that go with asserted rows: the update of a row that one points to, and
// the inserts and cascades below one. Every call that wrote such a row must have written a row that
// explains it. An updated parent explains nothing further, or one credit would cover all others of its account.
func followKeys(effects []*effect, asserted set) {
	index := newKeyIndex(effects)
	below, above := map[*effect][]*effect{}, map[*effect][]*effect{}
	for _, child := range index.effects {
		for _, key := range child.keys {
			for _, parent := range index.parents(child, child.GetAfter(), key) {
				if parent.GetKind() == updated {
					above[child] = append(above[child], parent)
				}
				if child.GetKind() == inserted {
					below[parent] = append(below[parent], child)
				}
			}
			for _, parent := range index.parents(child, child.GetBefore(), key) {
				if parent.GetKind() == updated {
					above[child] = append(above[child], parent)
				}
				if cascades(parent, child, key) {
					below[parent] = append(below[parent], child)
				}
			}
		}
	}
	explained := map[*effect]map[int64]bool{}
	explains := func(cause, e *effect) bool {
		if explained[e] == nil {
			explained[e] = map[int64]bool{}
		}
		for _, writer := range writers(cause.Change) {
			explained[e][writer] = writer != 0 // 0 stands for transactions that the diff could not name.
		}
		return !asserted[e] && !slices.ContainsFunc(writers(e.Change), func(writer int64) bool { return !explained[e][writer] })
	}
	selected := slices.Collect(maps.Keys(asserted))
	for queue := slices.Clone(selected); len(queue) > 0; queue = queue[1:] {
		for _, child := range below[queue[0]] {
			if explains(queue[0], child) {
				asserted[child], queue = true, append(queue, child)
			}
		}
	}
	for _, e := range selected {
		for _, parent := range above[e] {
			if explains(e, parent) {
				asserted[parent] = true
			}
		}
	}
}

// cascades reports whether a child's change follows from its parent's being deleted or given another key.
func cascades(parent, child *effect, key *twinv1.ForeignKey) bool {
	was := keyOf(parent, parent.GetBefore(), key.GetReferencedColumns())
	if was != keyOf(child, child.GetBefore(), key.GetColumns()) ||
		was == keyOf(parent, parent.GetAfter(), key.GetReferencedColumns()) {
		return false
	}
	if child.GetKind() == deleted {
		return parent.GetKind() == deleted
	}
	// A trigger may stamp the time of the cascade.
	return !slices.ContainsFunc(child.changedColumns(), func(name string) bool {
		return !slices.Contains(key.GetColumns(), name) &&
			columnOf(child.table, name).GetKind() != twinv1.ColumnKind_COLUMN_KIND_TIMESTAMP
	})
}
