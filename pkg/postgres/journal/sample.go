package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// A sample takes on new rows until it has this many entries or bytes, and still takes a few of each table.
	sampledEntries = 10_000
	sampledBytes   = 16 << 20
	sampledOfEach  = 100
	pageEntries    = 2_000
)

// A sample follows the first rows of a journal to its end, and only counts the writes to any other.
type sample struct {
	*differ
	entries []Entry
	bytes   int
	// taken counts the rows that it has taken on, by table or channel.
	taken map[string]int
	// live counts the present images of its rows, and gone their first ones.
	live, gone map[rowKey]int
	omitted    map[omission]*twinv1.Omitted
	order      []*twinv1.Omitted
}

type omission struct {
	op    byte
	table uint32
	name  string
}

// Sample is the diff of a journal that is too large to hold. Its memory does not grow with the journal.
func (t Tables) Sample(ctx context.Context, conn *pgtext.Conn, after int64) (diff *twinv1.Diff, err error) {
	s := sample{
		differ:  t.differ(),
		taken:   map[string]int{},
		live:    map[rowKey]int{},
		gone:    map[rowKey]int{},
		omitted: map[omission]*twinv1.Omitted{},
	}
	declare := pgtext.SQL("declare entries no scroll cursor for "+entriesAfter, strconv.FormatInt(after, 10))
	defer func() { err = errors.Join(err, conn.Rollback(ctx)) }()
	if _, err := conn.Run(ctx, pgtext.SQL("begin read only"), declare); err != nil {
		return nil, err
	}
	fetch := pgtext.Statement{SQL: "fetch " + strconv.Itoa(pageEntries) + " from entries", MaxBytes: maxBytes}
	for more := true; more && err == nil; {
		more, err = s.read(ctx, conn, fetch)
	}
	if err == nil {
		_, err = s.read(ctx, conn, lastSet)
	}
	if err == nil {
		diff, err = t.Diff(s.entries)
	}
	if err != nil {
		return nil, err
	}
	diff.Omitted = s.order
	return diff, nil
}

func (s *sample) read(ctx context.Context, conn *pgtext.Conn, page pgtext.Statement) (more bool, err error) {
	results, err := conn.Run(ctx, page)
	if err != nil {
		return false, err
	}
	entries, err := Parse(results[0])
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.add(&entries[i])
	}
	if err == nil && (len(s.entries) > mostEntries || s.bytes > maxBytes) {
		err = fmt.Errorf("the attempt wrote the same rows more than %d times, or more than %d MiB of them", mostEntries, maxBytes>>20)
	}
	return len(entries) > 0, err
}

func (s *sample) add(e *Entry) error {
	kind := omission{op: e.op, name: e.old}
	switch {
	case e.op == opLayout:
		s.keep(e)
		return s.relayout(e)
	case e.op == opCommand:
		s.keep(e)
		return nil
	case !e.isRow():
	case s.layout(e.table) == nil:
		return fmt.Errorf("table %d is unknown", e.table)
	case e.old == e.new || s.follows(e):
		return nil
	default:
		kind.table, kind.name = e.table, s.layout(e.table).table
	}
	if s.taken[kind.name] >= sampledOfEach && (len(s.entries) >= sampledEntries || s.bytes >= sampledBytes) {
		return s.omit(kind, e)
	}
	s.taken[kind.name]++
	if e.isRow() && e.old != "" {
		s.gone[rowKey{e.table, e.old}]++
	}
	s.keep(e)
	return nil
}

// follows keeps an entry that changes one of the sample's rows again, or puts one back.
func (s *sample) follows(e *Entry) bool {
	counts, key := s.live, rowKey{e.table, e.old}
	if e.op == opInsert {
		counts, key.image = s.gone, e.new
	}
	if counts[key] == 0 {
		return false
	}
	counts[key]--
	s.keep(e)
	return true
}

func (s *sample) keep(e *Entry) {
	s.entries, s.bytes = append(s.entries, *e), s.bytes+len(e.old)+len(e.new)
	if e.isRow() && e.new != "" {
		s.live[rowKey{e.table, e.new}]++
	}
}

func (s *sample) omit(kind omission, e *Entry) error {
	omitted := s.omitted[kind]
	if omitted == nil {
		omitted = &twinv1.Omitted{Like: s.like(e)}
		s.omitted[kind], s.order = omitted, append(s.order, omitted)
	}
	omitted.Writes++
	if e.op != opUpdate {
		return nil
	}
	l := s.layout(e.table)
	before, err := l.values(e.old)
	after, afterErr := l.values(e.new)
	for i, column := range l.columns {
		same := bytes.Equal(before[i], after[i]) && (before[i] == nil) == (after[i] == nil)
		if !same && !slices.Contains(omitted.GetLike().GetColumns(), column) {
			omitted.Like.Columns = append(omitted.Like.Columns, column)
		}
	}
	return errors.Join(err, afterErr)
}

// like is a change of an entry's kind, without its values.
func (s *sample) like(e *Entry) *twinv1.Change {
	if !e.isRow() {
		other := s.other(e)
		return &twinv1.Change{Kind: other.GetKind(), Table: other.GetTable(), Command: other.GetCommand()}
	}
	kinds := map[byte]twinv1.ChangeKind{
		opInsert: twinv1.ChangeKind_CHANGE_KIND_INSERTED, opUpdate: twinv1.ChangeKind_CHANGE_KIND_UPDATED,
		opDelete: twinv1.ChangeKind_CHANGE_KIND_DELETED,
	}
	l := s.layout(e.table)
	return &twinv1.Change{Kind: kinds[e.op], Table: l.table, AlsoIn: l.alsoIn}
}
