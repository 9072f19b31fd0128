package journal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// pair matches the rows that went with the rows that came.
func (d *differ) pair() []*twinv1.Change {
	byKey := map[string]*version{}
	byImage := map[rowKey][]*version{}
	for _, before := range d.removed {
		if key := before.key(); key != "" {
			byKey[key] = before
		}
		byImage[before.rowKey] = append(byImage[before.rowKey], before)
	}
	var changes []*twinv1.Change
	followed := map[rowKey]int{}
	for _, after := range d.added {
		var before *version
		if key := after.key(); key != "" {
			before = byKey[key]
		} else {
			before = d.origin(after, byImage, followed)
		}
		if before != nil {
			before.paired = true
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

// origin follows a keyless row's updates back to the row that it began as. Each entry is followed
// once, latest first, so equal rows lead back to different origins.
func (d *differ) origin(after *version, removed map[rowKey][]*version, followed map[rowKey]int) *version {
	for key := after.rowKey; ; {
		var writer *Entry
		for writers := d.writers[key]; writer == nil && followed[key] < len(writers); followed[key]++ {
			if e := writers[len(writers)-1-followed[key]]; e.new == key.image {
				writer = e
			}
		}
		if writer == nil || writer.op != opUpdate {
			return nil
		}
		key.image = writer.old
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
	for _, v := range []*version{before, after} {
		if v != nil {
			change.Table, change.Columns, change.PrimaryKey = v.layout.table, v.layout.columns, v.layout.primaryKey
			change.AlsoIn = append(change.AlsoIn, v.layout.alsoIn...)
			change.Calls = append(change.Calls, d.history(v.rowKey)...)
		}
	}
	slices.Sort(change.GetCalls())
	slices.Sort(change.GetAlsoIn())
	change.Calls, change.AlsoIn = slices.Compact(change.GetCalls()), slices.Compact(change.GetAlsoIn())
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

// mostFollowed keeps the search for a row's calls linear when a table has many equal rows.
const mostFollowed = 64

// history lists the calls that wrote an image, and the images that updates link it to.
func (d *differ) history(start rowKey) []int32 {
	var entries []*Entry
	images := []string{start.image}
	for i := 0; i < len(images) && len(entries) < mostFollowed; i++ {
		writers := d.writers[rowKey{start.table, images[i]}]
		for _, e := range writers[:min(len(writers), mostFollowed)] {
			entries = append(entries, e)
			for _, image := range [2]string{e.old, e.new} {
				if image != "" && !slices.Contains(images, image) {
					images = append(images, image)
				}
			}
		}
	}
	return calls(entries)
}

func calls(entries []*Entry) []int32 {
	var numbers []int32
	for _, e := range entries {
		if e.call > 0 && !slices.Contains(numbers, e.call) {
			numbers = append(numbers, e.call)
		}
	}
	return numbers
}
