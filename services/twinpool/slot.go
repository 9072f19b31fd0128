package twinpool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/journal"
)

const (
	// Past this many entries a new clone is quicker than an undo.
	mostUndone = 100_000
	// vacuumEvery, in journal entries, keeps dead rows from slowing a slot that lives for months.
	vacuumEvery   = 4096
	maxQueryBytes = 64 << 20
)

var errJournalLost = errors.New("the twin's Postgres crashed, and its journal may have lost changes")

// A slot is one clone of a template, with the keeper's connection to it. Its user is whoever took
// it from its stock.
type slot struct {
	name      string
	url       string
	keeperURL string
	tables    journal.Tables
	keeper    *pgtext.Conn
	// start is the last journal entry that is not the holder's.
	start int64
	// sequences puts the sequences back as setup left them.
	sequences []pgtext.Statement
	// fenced means that the holder's role can never log in again.
	fenced  bool
	written map[string]bool
}

func (s *slot) connect(ctx context.Context) (err error) {
	settings := journal.Settings()
	settings["statement_timeout"], settings["lock_timeout"] = "120s", "5s"
	s.keeper, err = pgtext.Connect(ctx, s.keeperURL, settings)
	return err
}

// open connects, and undoes whatever an earlier process left.
func (s *slot) open(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	if err := s.keeper.Script(ctx, "insert into shipyard.canary select where not exists (table shipyard.canary)"); err != nil {
		return err
	}
	return s.reset(ctx)
}

// reconnect replaces a lost connection, unless it was lost in a crash.
func (s *slot) reconnect(ctx context.Context) error {
	lost := s.keeper
	if err := s.connect(ctx); err != nil {
		s.keeper = lost
		return err
	}
	results, err := s.keeper.Run(ctx, pgtext.SQL("table shipyard.canary"))
	if err == nil && results[0].Count == 0 {
		err = errJournalLost
	}
	if err != nil {
		s.keeper.Close()
	}
	return err
}

func (s *slot) close() {
	if s.keeper != nil {
		s.keeper.Close()
	}
}

var lastEntry = pgtext.SQL("select coalesce(max(id), 0) from shipyard.journal")

// setUp runs the scenario's statements. A fault of theirs is a failure, not an error.
func (s *slot) setUp(ctx context.Context, open *twinv1.Open) (*twinv1.SetupFailure, error) {
	s.start, s.sequences = 0, nil
	if len(open.GetSetup()) == 0 {
		return nil, nil
	}
	batch := []pgtext.Statement{pgtext.SQL("begin"), pgtext.SQL("set constraints all deferred")}
	prelude := len(batch)
	for _, statement := range open.GetSetup() {
		batch = append(batch, pgtext.FromStatement(statement))
	}
	// The user's triggers may have changed a setting.
	batch = append(batch, pgtext.SQL("commit"), pgtext.SQL("reset all"), lastEntry)
	last := len(batch) - 1
	if open.GetRewindable() {
		batch = append(batch, journal.MovedSequences())
	}
	results, err := s.keeper.Run(ctx, batch...)
	if fault := pgtext.QueryFault(err); fault != nil {
		return &twinv1.SetupFailure{Statement: int32(len(results) - prelude), Message: describe(fault)}, s.keeper.Rollback(ctx)
	}
	if err != nil {
		return nil, err
	}
	if open.GetRewindable() {
		for _, row := range results[last+1].Rows {
			s.sequences = append(s.sequences, journal.SetSequence(row))
		}
	}
	s.start, err = strconv.ParseInt(string(results[last].Rows[0][0]), 10, 64)
	return nil, err
}

func describe(fault *pgconn.PgError) string {
	if fault.Detail != "" {
		return fault.Message + ": " + fault.Detail
	}
	return fault.Message
}

func (s *slot) entries(ctx context.Context, after int64) ([]journal.Entry, error) {
	results, err := s.keeper.Run(ctx, journal.Read(after))
	if err != nil {
		return nil, err
	}
	return journal.Parse(results[0])
}

// undo returns the statements that take back the entries after the given one.
func (s *slot) undo(ctx context.Context, after int64) ([]pgtext.Statement, error) {
	entries, err := s.entries(ctx, after)
	if err != nil {
		return nil, err
	}
	if len(entries) > mostUndone {
		return nil, journal.ErrCannotUndo
	}
	return s.tables.Undo(entries)
}

// rewind takes back what the holder did. After an error the slot is good for nothing.
func (s *slot) rewind(ctx context.Context) error {
	undo, err := s.undo(ctx, s.start)
	if err != nil {
		return err
	}
	results, err := s.keeper.Run(ctx, slices.Concat(undo, journal.RestoreSequences(), s.sequences, []pgtext.Statement{journal.Read(s.start)})...)
	if err != nil {
		return err
	}
	entries, err := proven(results)
	if len(entries) > 0 {
		s.start = entries[len(entries)-1].ID
	}
	return err
}

// reset makes the slot equal its template. After an error the slot is good for nothing.
func (s *slot) reset(ctx context.Context) error {
	undo, err := s.undo(ctx, 0)
	if err != nil {
		return err
	}
	batch := slices.Concat([]pgtext.Statement{pgtext.SQL("begin")}, undo, journal.RestoreSequences(), []pgtext.Statement{journal.Drain()})
	results, err := s.keeper.Run(ctx, batch...)
	if err != nil {
		return err
	}
	// Commit only what is proven, so that a slot with an empty journal is always clean.
	entries, err := proven(results)
	if err != nil {
		return err
	}
	if err := s.keeper.Script(ctx, "commit"); err != nil {
		return err
	}
	s.tables.Written(entries, s.written)
	if !slices.ContainsFunc(entries, func(e journal.Entry) bool { return e.ID%vacuumEvery == 0 }) {
		return nil
	}
	s.written["shipyard.journal"] = true
	defer clear(s.written)
	return s.keeper.Script(ctx, "vacuum "+strings.Join(slices.Collect(maps.Keys(s.written)), ", "))
}

// proven parses the last result, and checks that the undo in it cancels the rest.
func proven(results []pgtext.Result) ([]journal.Entry, error) {
	entries, err := journal.Parse(results[len(results)-1])
	if err == nil && !journal.Balanced(entries) {
		err = errors.New("the undo did not restore every row")
	}
	return entries, err
}
