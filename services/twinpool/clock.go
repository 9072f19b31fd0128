package twinpool

import (
	"context"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqlclock"
)

// setClock takes "" for the real clock.
func setClock(now string, running bool) pgtext.Statement {
	state := "false"
	if running {
		state = "true"
	}
	return pgtext.SQL("select pg_catalog.shipyard_set_clock(nullif($1::text, '')::timestamptz, $2)", now, state)
}

// stopClock gives a setup one steady time, whatever the last holder left.
func (s *slot) stopClock(ctx context.Context, open *twinv1.Open) (err error) {
	if s.ownTime = open.GetNow() != ""; open.GetDatabase().GetHasClock() {
		_, err = s.keeper.Run(ctx, setClock(open.GetNow(), false))
	}
	return err
}

func (s *slot) startClock(ctx context.Context, now string) error {
	if !s.ownTime {
		return errors.New("this lease was opened without a time")
	}
	return s.withKeeper(ctx, func() error {
		_, err := s.keeper.Run(ctx, setClock(now, true))
		return err
	})
}

// statement makes a setup's statement or a grader's query follow the clock. If it cannot, it gives one that fails.
func (s *slot) statement(given *twinv1.Statement) pgtext.Statement {
	statement := pgtext.FromStatement(given)
	if !s.ownTime {
		return statement
	}
	var err error
	if statement.SQL, err = sqlclock.Rewrite(statement.SQL, statement.Args); err != nil {
		return pgtext.SQL("do " + pgtext.Literal("begin raise using message = "+pgtext.Literal(err.Error())+"; end"))
	}
	return statement
}
