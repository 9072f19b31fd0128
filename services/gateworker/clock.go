package gateworker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/app/relay"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var _ toolcall.Clock = (*rehearsal)(nil)

// startTime is when each play of the scenario starts, or "" if it keeps the real time.
func (e *execution) startTime() string {
	return cmp.Or(e.scenario.GetNow(), e.loaded.suite.GetDatabase().GetNow())
}

// ClockOffset implements toolcall.Clock.
func (r *rehearsal) ClockOffset() (time.Duration, bool) {
	return r.e.clockOffset, r.e.startTime() != ""
}

// beginPlay readies the apps and the clock. Apps start at the scenario's time, and use up none of it.
func (e *execution) beginPlay(ctx context.Context) error {
	if e.loaded.hasApps() {
		if err := e.setClock(e.startTime()); err != nil {
			return err
		}
	}
	if err := e.openApps(ctx); err != nil {
		return err
	}
	return e.setClock(e.startTime())
}

// setClock lets the twin's clock run on from a time. It does nothing for "".
func (e *execution) setClock(now string) error {
	if now == "" {
		return nil
	}
	at, err := time.Parse(time.RFC3339Nano, now)
	if err == nil {
		err = e.twin.SetClock(now)
	}
	if err != nil {
		return fmt.Errorf("set the twin's clock: %w", err)
	}
	if e.clockOffset = time.Until(at); e.apps != nil {
		return e.apps.SetClock(e.clockOffset)
	}
	return nil
}

// shareClock tells the team's programs the time. The instance is nil for an agent at a URL.
func (e *execution) shareClock(instance *app.Instance, database *relay.Relay) error {
	if !e.loaded.suite.GetDatabase().GetHasClock() {
		return nil
	}
	if database.FollowClock(); instance == nil {
		return nil
	}
	return instance.SetClock(e.clockOffset)
}

// tellTime readies an external agent's turn.
func (g *externalAgent) tellTime() error {
	if g.e.startTime() != "" {
		g.turn.Now = time.Now().Add(g.e.clockOffset).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return g.e.shareClock(g.instance, g.database)
}

// times has all that the scenario sets, so that a recording made at other times is not replayed.
func (e *execution) times() string {
	times := e.startTime()
	for i, turn := range e.scenario.GetTurns() {
		if turn.GetNow() != "" {
			times += fmt.Sprintf(" %d:%s", i, turn.GetNow())
		}
	}
	return times
}
