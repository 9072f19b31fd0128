package twinpool

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

var errJournalLost = errors.New("the twin's Postgres crashed, and its journal may have lost changes")

// A slot is one clone of a template, with the keeper's connection to it. Its user is whoever took
// it from its stock.
type slot struct {
	name      string
	url       string
	keeperURL string
	tables    journal.Tables
	// timeZone is the project's, or empty.
	timeZone string
	// ownTime means that the lease does not keep the real time.
	ownTime bool
	keeper  *pgtext.Conn
	// undoer is the session for resets and rewinds: the keeper's, until the slot has proved busy.
	undoer *pgtext.Conn
	resets int
	// client had the latest lease.
	client string
	// start is the last journal entry that is not the holder's.
	start int64
	// seen is the whole journal as it was last read, or nil. The holder may have written since.
	seen []journal.Entry
	// sequences puts the sequences back as setup left them.
	sequences []pgtext.Statement
	// standing is what shipyard.standing said when the slot was opened.
	standing string
	// durable makes the keeper's commits outlast a crash of Postgres.
	durable bool
	// fenced means that no later lease gets the slot, and shutOut that its holder can write no more.
	fenced, shutOut bool
	// parked means that it was abandoned, and is not counted as in use.
	parked  bool
	written map[string]bool
}

func (s *slot) settings() map[string]string {
	settings := journal.Settings()
	settings["statement_timeout"], settings["lock_timeout"] = "120s", "5s"
	if s.durable {
		settings["synchronous_commit"] = "local"
	}
	return settings
}

func (s *slot) connect(ctx context.Context) error {
	s.close()
	keeper, err := pgtext.Connect(ctx, s.keeperURL, s.settings())
	if err == nil {
		s.keeper, s.undoer = keeper, keeper
	}
	return err
}

// addUndoer gives the undo a session that stays in the replica role, because each change of that
// role makes Postgres forget all of a session's plans. Without it the slot is only slower.
func (s *slot) addUndoer(ctx context.Context) {
	settings := s.settings()
	settings["session_replication_role"], settings["plan_cache_mode"] = "replica", "force_generic_plan"
	if undoer, err := pgtext.Connect(ctx, s.keeperURL, settings); err == nil {
		s.undoer = undoer
	}
}

// open connects, and undoes whatever an earlier process left.
func (s *slot) open(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	results, err := s.keeper.Run(
		ctx,
		pgtext.SQL("insert into shipyard.canary select where not exists (table shipyard.canary)"),
		standing,
		journal.RememberLogin,
	)
	if err != nil {
		return err
	}
	s.standing = string(results[1].Rows[0][0])
	return s.reset(ctx)
}

func (s *slot) connected() bool { return s.keeper != nil && !s.keeper.Closed() }

// withKeeper runs work that may be repeated. A lost connection is replaced, unless it was lost in a crash.
func (s *slot) withKeeper(ctx context.Context, work func() error) error {
	if s.connected() {
		if err := work(); err == nil || s.connected() || ctx.Err() != nil {
			return err
		}
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	results, err := s.keeper.Run(ctx, pgtext.SQL("table shipyard.canary"))
	if err == nil && results[0].Count == 0 {
		err = errJournalLost
	}
	if err != nil {
		s.keeper.Close()
		return err
	}
	return work()
}

func (s *slot) close() {
	if s.keeper != nil {
		s.keeper.Close()
		s.undoer.Close()
	}
}

func (s *slot) beforeSetup() []pgtext.Statement {
	return append([]pgtext.Statement{pgtext.SQL("begin"), pgtext.SQL("set constraints all deferred")}, s.inTimeZone()...)
}

// afterSetup clears what the user's triggers may have left in the keeper's session.
var afterSetup = []pgtext.Statement{
	pgtext.SQL("commit"), pgtext.SQL("reset role"), pgtext.SQL("reset all"), pgtext.SQL("discard temp"),
	pgtext.SQL("discard sequences"),
	pgtext.SQL("select pg_advisory_unlock_all()"),
}

// setUp runs the scenario's statements and stores the lease. A fault of theirs is a failure, not an error.
func (s *slot) setUp(ctx context.Context, open *twinv1.Open, notes [][]byte) (*twinv1.SetupFailure, error) {
	s.start, s.sequences, s.seen, s.client = 0, nil, nil, open.GetClient()
	if err := s.stopClock(ctx, open); err != nil {
		return nil, err
	}
	var batch []pgtext.Statement
	prelude := s.beforeSetup()
	for _, statement := range open.GetSetup() {
		batch = append(batch, s.statement(statement))
	}
	if len(batch) > 0 {
		batch = slices.Concat(prelude, batch, afterSetup)
	}
	held := len(batch)
	batch = append(batch, journal.Hold(open.GetKey(), notes))
	if open.GetRewindable() && held > 0 {
		batch = append(batch, journal.MovedSequences())
	}
	results, err := s.keeper.Run(ctx, batch...)
	if fault, at := pgtext.QueryFault(err), len(results)-len(prelude); fault != nil && at >= 0 &&
		at <= len(open.GetSetup()) {
		return &twinv1.SetupFailure{Statement: int32(at), Message: describe(fault)}, s.keeper.Rollback(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, moved := range results[held+1:] {
		for _, row := range moved.Rows {
			s.sequences = append(s.sequences, journal.SetSequence(row))
		}
	}
	return nil, s.markStart(results[held])
}

func (s *slot) markStart(result pgtext.Result) (err error) {
	s.start, err = strconv.ParseInt(string(result.Rows[0][0]), 10, 64)
	return err
}

func (s *slot) note(ctx context.Context, data []byte) error {
	return s.withKeeper(ctx, func() error {
		_, err := s.keeper.Run(ctx, journal.AddNote(data))
		return err
	})
}

func describe(fault *pgconn.PgError) string {
	if fault.Detail != "" {
		return fault.Message + ": " + fault.Detail
	}
	return fault.Message
}
