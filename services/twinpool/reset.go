package twinpool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// vacuumEvery, in journal entries, keeps dead rows from slowing a slot that lives for months.
const vacuumEvery = 4096

var (
	errUnproven = errors.New("the undo did not restore every row")
	standing    = pgtext.SQL("table shipyard.standing")
)

// restore opens a transaction in which the entries are taken back, the sequences
// are the template's, and the further statements have run. The last of them selects the entries, the
// undo's included. The caller commits only if there is no error, so a slot with an empty journal is clean.
func (s *slot) restore(
	ctx context.Context,
	entries []journal.Entry,
	further ...pgtext.Statement,
) ([]pgtext.Result, []journal.Entry, error) {
	s.seen = nil
	undo, err := s.tables.Undo(entries)
	if err != nil {
		return nil, nil, err
	}
	results, err := s.undoer.Run(
		ctx,
		slices.Concat([]pgtext.Statement{pgtext.SQL("begin"), standing}, undo, journal.RestoreSequences(), further)...)
	if err != nil {
		return nil, nil, err
	}
	if now := string(results[1].Rows[0][0]); now == "" || now != s.standing {
		return nil, nil, errors.New("the twin's role or its objects' owners were changed")
	}
	entries, err = proven(results[len(results)-1])
	return results[len(results)-len(further):], entries, err
}

// proven parses the entries, and checks that the undo among them cancels the rest.
func proven(result pgtext.Result) ([]journal.Entry, error) {
	entries, err := journal.Parse(result)
	if err == nil && !journal.Balanced(entries) {
		err = errUnproven
	}
	return entries, err
}

// rewind takes back what the holder did. After an error the slot is good for nothing.
func (s *slot) rewind(ctx context.Context) error {
	entries, err := journal.Load(ctx, s.keeper, s.start)
	if err != nil {
		return err
	}
	results, _, err := s.restore(
		ctx,
		entries,
		slices.Concat([]pgtext.Statement{journal.MoveStart()}, s.sequences, []pgtext.Statement{journal.Read(s.start)})...)
	if err != nil {
		return err
	}
	return errors.Join(s.markStart(results[0]), s.undoer.Script(ctx, "commit"))
}

// undoAll first tries the entries that were last seen, which saves a read. If there are more, its proof fails.
func (s *slot) undoAll(ctx context.Context) (entries []journal.Entry, err error) {
	if s.seen != nil {
		if _, entries, err = s.restore(ctx, s.seen, journal.EndHold(), journal.Drain()); err == nil {
			return entries, nil
		}
		if err := s.undoer.Rollback(ctx); err != nil {
			return nil, err
		}
	}
	if entries, err = journal.Load(ctx, s.keeper, 0); err == nil {
		_, entries, err = s.restore(ctx, entries, journal.EndHold(), journal.Drain())
	}
	return entries, err
}

// reset makes the slot equal its template. After an error the slot is good for nothing.
func (s *slot) reset(ctx context.Context) error {
	entries, err := s.undoAll(ctx)
	if err != nil {
		return err
	}
	if err := s.undoer.Script(ctx, "commit"); err != nil {
		return err
	}
	s.resets++
	s.tables.Written(entries, s.written)
	if !slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.ID%vacuumEvery == 0 }) {
		return nil
	}
	s.written["shipyard.journal"] = true
	defer clear(s.written)
	return s.undoer.Script(ctx, "vacuum "+strings.Join(slices.Collect(maps.Keys(s.written)), ", "))
}
