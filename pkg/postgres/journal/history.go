package journal

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// mostTransactions keeps a diff small when many transactions write equal rows.
const mostTransactions = 64

// A history is the images that updates link together: one row's, or those of rows that were once equal.
type history struct {
	first   *Entry
	layout  *layout
	writers []int64
	// shown means that a change of the diff has one of its images.
	shown bool
	// merged is the history that this one has become a part of.
	merged *history
}

type histories map[rowKey]*history

// of is nil for an image that no entry has.
func (all histories) of(key rowKey) *history {
	h := all[key]
	for h != nil && h.merged != nil {
		if h.merged.merged != nil {
			h.merged = h.merged.merged // Later walks are shorter.
		}
		h = h.merged
	}
	return h
}

// add links an entry's images, and that of the delete which moved the row if there is one.
func (all histories) add(e, movedFrom *Entry) *history {
	keys := [2]rowKey{{e.table, e.old}, {e.table, e.new}}
	if movedFrom != nil {
		keys[0] = rowKey{movedFrom.table, movedFrom.old}
	}
	h, other := all.of(keys[0]), all.of(keys[1])
	if h == nil || other != nil && other.first.ID < h.first.ID {
		h, other = other, h
	}
	if h == nil {
		h = &history{first: e}
	}
	if h.note(e.writer); other != nil && other != h {
		other.merged = h
		h.note(other.writers...)
	}
	for _, key := range keys {
		if key.image != "" {
			all[key] = h
		}
	}
	return h
}

// note adds writers. Past the limit, 0 stands for any further transaction.
func (h *history) note(writers ...int64) {
	for _, writer := range writers {
		if writer < 0 && len(h.writers) >= mostTransactions && !slices.Contains(h.writers, writer) {
			writer = 0
		}
		if !slices.Contains(h.writers, writer) {
			h.writers = append(h.writers, writer)
		}
	}
}

func setWriters(change *twinv1.Change, writers []int64) {
	slices.Sort(writers)
	for _, writer := range slices.Compact(writers) {
		if writer > 0 {
			change.Calls = append(change.Calls, int32(writer))
		} else {
			change.Transactions = append(change.Transactions, -writer)
		}
	}
}
