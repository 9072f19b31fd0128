package journal

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// pair matches the rows that went with the rows that came. Updates come first, since one may change the key.
func (d *differ) pair() []*twinv1.Change {
	byImage := map[rowKey][]*version{}
	for _, before := range d.removed {
		byImage[before.rowKey] = append(byImage[before.rowKey], before)
	}
	origins, followed := make([]*version, len(d.added)), map[rowKey]int{}
	for i, after := range d.added {
		if origins[i] = d.origin(after, byImage, followed); origins[i] != nil {
			origins[i].paired = true
		}
	}
	byKey := map[string]*version{}
	for _, before := range d.removed {
		if !before.paired && len(before.layout.primaryKey) > 0 {
			byKey[before.key()] = before
		}
	}
	var changes []*twinv1.Change
	for i, after := range d.added {
		before := origins[i]
		if before == nil && len(byKey) > 0 {
			if before = byKey[after.key()]; before != nil {
				before.paired = true
			}
		}
		changes = append(changes, d.change(before, after))
	}
	for _, before := range d.removed {
		if !before.paired {
			changes = append(changes, d.change(before, nil))
		}
	}
	return changes
}

// key identifies the row within its table, and is empty if the table has no primary key.
func (v *version) key() string {
	if len(v.layout.primaryKey) == 0 {
		return ""
	}
	key := []string{v.layout.table}
	for _, column := range v.layout.primaryKey {
		key = append(key, strconv.Quote(v.row.GetCells()[slices.Index(v.layout.columns, column)].GetText()))
	}
	return strings.Join(key, ",")
}

// origin follows a row's updates back to the row that it began as. Each entry is followed once,
// latest first, so equal rows lead back to different origins.
func (d *differ) origin(after *version, removed map[rowKey][]*version, followed map[rowKey]int) *version {
	for key := after.rowKey; ; {
		writers := d.made[key]
		if followed[key] == len(writers) {
			return nil
		}
		followed[key]++
		writer := writers[len(writers)-followed[key]]
		if writer = cmp.Or(d.movedFrom[writer], writer); writer.op == opInsert {
			return nil
		}
		key = rowKey{writer.table, writer.old}
		if origins := removed[key]; len(origins) > 0 {
			if !slices.Equal(origins[0].layout.columns, after.layout.columns) {
				return nil
			}
			removed[key] = origins[1:]
			return origins[0]
		}
	}
}

func (d *differ) change(before, after *version) *twinv1.Change {
	change := &twinv1.Change{Kind: twinv1.ChangeKind_CHANGE_KIND_UPDATED}
	var writers []int64
	for _, v := range []*version{before, after} {
		if v != nil {
			change.Table, change.Columns, change.PrimaryKey = v.layout.table, v.layout.columns, v.layout.primaryKey
			change.AlsoIn = append(change.AlsoIn, v.layout.alsoIn...)
			h := d.histories.of(v.rowKey)
			h.shown, writers = true, append(writers, h.writers...)
		}
	}
	setWriters(change, writers)
	slices.Sort(change.GetAlsoIn())
	change.AlsoIn = slices.Compact(change.GetAlsoIn())
	switch {
	case before == nil:
		change.Kind, change.After = twinv1.ChangeKind_CHANGE_KIND_INSERTED, after.row
	case after == nil:
		change.Kind, change.Before = twinv1.ChangeKind_CHANGE_KIND_DELETED, before.row
	default:
		change.Before, change.After = before.row, after.row
	}
	return change
}
