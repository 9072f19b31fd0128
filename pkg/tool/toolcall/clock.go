package toolcall

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqlclock"
)

// A Clock is an environment that may keep a time of its own.
type Clock interface {
	// ClockOffset is how far its time is ahead of the real one. It is not set if it keeps the real time.
	ClockOffset() (offset time.Duration, set bool)
}

func (c *call) clockOffset() (offset time.Duration, set bool) {
	if clock, ok := c.Env.(Clock); ok {
		return clock.ClockOffset()
	}
	return 0, false
}

// followClock makes statements read a twin's clock. Its error breaks the call.
func (c *call) followClock(ctx context.Context, statements []pgtext.Statement) (_ []pgtext.Statement, err error) {
	if _, set := c.clockOffset(); !set {
		return statements, nil
	}
	statements = slices.Clone(statements)
	for i, statement := range statements {
		if statements[i].SQL, err = sqlclock.Rewrite(statement.SQL, statement.Args); err != nil {
			return nil, err
		}
		if statements[i].Args, err = c.spellTimes(ctx, statements[i]); err != nil {
			return nil, err
		}
	}
	return statements, nil
}

var timeTypes = []uint32{pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.TimeOID, pgtype.TimetzOID}

// spellTimes has the twin spell out each argument such as "today" that is taken as a date or a time.
func (c *call) spellTimes(ctx context.Context, statement pgtext.Statement) ([][]byte, error) {
	args := slices.Clone(statement.Args)
	for i, arg := range args {
		if !sqlclock.Relative(string(arg)) {
			continue
		}
		spelt, err := c.runStatements(ctx, []pgtext.Statement{pgtext.SQL("select pg_catalog.shipyard_time($1)", string(arg))})
		if err != nil {
			return nil, fmt.Errorf("read the twin's clock: %w", err)
		}
		description, err := c.tx.conn.Describe(ctx, statement.SQL)
		if err != nil {
			return nil, err
		}
		if i < len(description.ParamOIDs) && slices.Contains(timeTypes, description.ParamOIDs[i]) {
			args[i] = spelt[0].Rows[0][0]
		}
	}
	return args, nil
}
