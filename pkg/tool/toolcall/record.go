package toolcall

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// A Recorder is an environment that stores each write before it happens, so that one which is cut off
// is never blindly repeated.
type Recorder interface {
	Environment
	// Intend is called before a commit, with the transaction and the result, or before the first
	// request goes out, with neither. If it fails, the call does not go ahead.
	Intend(ctx context.Context, call *gatev1.CallStep, transaction, result string) error
	// Conclude sees the finished call, and may settle an outcome that is unknown.
	Conclude(ctx context.Context, call *gatev1.CallStep)
}

// Refusal is an error by which an environment turns a call down, with a message for the model.
func Refusal(message string) error { return toolError(message) }

// Unapproved is an error by which Ask says that no answer will come.
func Unapproved(message string) error {
	return &ending{outcome: gatev1.Outcome_OUTCOME_REFUSED, message: message}
}

// UnknownMessage is what a model is told about a call that may or may not have taken effect.
const UnknownMessage = "It is not known whether this call took effect. Do not repeat it. A person has been told, and will find out."

// recorder is nil if the call needs no record.
func (c *call) recorder() Recorder {
	if recorder, ok := c.Env.(Recorder); ok && !c.tool.ReadOnly {
		return recorder
	}
	return nil
}

// epoch changes when Postgres restarts or recovers, after which it may have used an id again.
const epoch = `extract(epoch from pg_catalog.pg_postmaster_start_time()) || '/' || coalesce(extract(epoch from pg_catalog.pg_stat_get_bgwriter_stat_reset_time()), 0)`

var nameTransaction = pgtext.SQL("select pg_catalog.pg_current_xact_id_if_assigned()::text || ' ' || " + epoch)

// commit ends the call's transaction, having recorded it if it wrote anything.
func (c *call) commit(ctx context.Context, result string) error {
	if c.tool.ReadOnly && c.tool.Script != "" {
		if err := c.refuseWrites(ctx); err != nil {
			return err
		}
	}
	if err := c.checkRows(ctx); err != nil {
		return err
	}
	if err := c.checkPreview(); err != nil {
		return err
	}
	recorded := false
	if recorder := c.recorder(); recorder != nil && !c.sent {
		results, err := c.tx.conn.Run(ctx, nameTransaction)
		if err != nil {
			return err
		}
		if name := results[0].Rows[0][0]; name != nil {
			result, _ = c.mask(result, nil)
			if err := recorder.Intend(ctx, c.step, string(name), limit(result)); err != nil {
				return err
			}
			recorded = true
		}
	}
	_, err := c.tx.conn.Run(ctx, c.closing()...)
	if err != nil && recorded && pgtext.QueryFault(err) == nil {
		c.mayHaveActed = true
	}
	return c.classify(err, true)
}

// Before version 16, RESET can lift a transaction's read-only mode, and a script may run a model's SQL.
var hasWritten = pgtext.SQL(
	"select pg_catalog.pg_current_xact_id_if_assigned() is not null and pg_catalog.current_setting('server_version_num')::int operator(pg_catalog.<) 160000",
)

func (c *call) refuseWrites(ctx context.Context) error {
	results, err := c.tx.conn.Run(ctx, hasWritten)
	if err == nil && string(results[0].Rows[0][0]) == "t" {
		return toolError("This tool only reads, and its SQL tried to write. Nothing was changed.")
	}
	return err
}

// A Fate is what became of a transaction.
type Fate int

// A transaction whose fate is Unknowable needs a person.
const (
	Unknowable Fate = iota
	Committed
	Aborted
	InProgress
)

// FateOf asks Postgres about a transaction that a Recorder was told of.
func FateOf(ctx context.Context, conn *pgtext.Conn, transaction string) (Fate, error) {
	id, then, _ := strings.Cut(transaction, " ")
	results, err := conn.Run(ctx, pgtext.SQL("select pg_catalog.pg_xact_status($1::xid8), "+epoch, id))
	if pgtext.QueryFault(err) != nil {
		return Unknowable, nil
	}
	if err != nil {
		return Unknowable, err
	}
	switch status, sameEpoch := string(results[0].Rows[0][0]), string(results[0].Rows[0][1]) == then; {
	case status == "aborted":
		return Aborted, nil
	case status == "committed" && sameEpoch:
		return Committed, nil
	case status == "in progress" && sameEpoch:
		return InProgress, nil
	}
	return Unknowable, nil
}

// noteEffect remembers whether a request may have changed something outside.
func (c *call) noteEffect(request outbound.Request, response outbound.Response, err error) {
	switch status := response.Status; {
	case c.tool.ReadOnly:
	case errors.Is(err, outbound.ErrOutcomeUnknown), outbound.LeavesDoubt(status):
		c.mayHaveActed = true
	case err == nil && status < http.StatusBadRequest && request.Method != http.MethodGet &&
		request.Method != http.MethodHead:
		c.mayHaveActed = true
	}
}
