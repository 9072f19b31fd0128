package ledger

import (
	"fmt"
	"maps"
	"time"

	"github.com/shopspring/decimal"
)

const (
	// MaxAmount is far above any real amount, and small enough that sums cannot overflow.
	MaxAmount = 1 << 60
	// maxPause keeps one wild Retry-After from shutting a model out for good.
	maxPause = 5 * time.Minute
	// pollInterval is how soon a waiting call sees what another process has settled.
	pollInterval = 100 * time.Millisecond
)

// state is the whole ledger, as stored. Amounts are billionths of a dollar; times are Unix nanoseconds.
type state struct {
	Day string `json:"day"`
	// Spent includes every reservation in full, so a crash needs no repair.
	Spent int64 `json:"spent_nano_usd"`
	// Pending is the part of Spent that each living router may yet give back. It decides only
	// whether a call waits or is refused, never whether it goes ahead.
	Pending map[string]pending `json:"pending,omitempty"`
	// FullAt is when each rate limit's bucket will have refilled.
	FullAt map[string]int64 `json:"full_at,omitempty"`
	// PausedUntil is keyed by model.
	PausedUntil map[string]int64 `json:"paused_until,omitempty"`
}

type pending struct {
	Amount int64 `json:"nano_usd"`
	Until  int64 `json:"until"`
}

func newState() *state {
	return &state{Pending: map[string]pending{}, FullAt: map[string]int64{}, PausedUntil: map[string]int64{}}
}

// advance forgets what has run out. The day never goes back, even if the clock does.
func (s *state) advance(now time.Time) {
	if today := now.UTC().Format(time.DateOnly); today > s.Day {
		s.Day, s.Spent = today, 0
		clear(s.Pending)
	}
	past := func(_ string, at int64) bool { return at <= now.UnixNano() }
	maps.DeleteFunc(s.Pending, func(router string, p pending) bool { return past(router, p.Until) })
	maps.DeleteFunc(s.FullAt, past)
	maps.DeleteFunc(s.PausedUntil, past)
}

func (s *state) settled() int64 {
	settled := s.Spent
	for _, p := range s.Pending {
		settled -= p.Amount
	}
	return settled
}

// admit takes all that the claim needs, or takes nothing and says how long to wait.
func (s *state) admit(c Claim, budget int64, now time.Time) (wait time.Duration, err error) {
	if c.Cost > 0 && s.Spent+c.Cost > budget {
		if settled := s.settled(); settled+c.Cost > budget {
			return 0, &CapError{Budget: budget, Spent: settled, Cost: c.Cost}
		}
		wait = pollInterval
	}
	if until, paused := s.PausedUntil[c.Model]; paused {
		wait = max(wait, time.Duration(until-now.UnixNano()))
		if wait > c.Patience {
			return 0, &PausedError{For: wait}
		}
	}
	for _, limit := range c.Limits {
		if short := s.backlog(limit, now) + limit.share(c.Tokens) - time.Minute; short > 0 {
			if limit.OnTokens {
				short = min(short, pollInterval) // Calls in flight will give tokens back.
			}
			wait = max(wait, short)
		}
	}
	if wait > 0 {
		return wait, nil
	}
	s.Spent += c.Cost
	for _, limit := range c.Limits {
		s.draw(limit, limit.share(c.Tokens), now)
	}
	return 0, nil
}

// settle books a call on the day that admitted it.
func (s *state) settle(h *Hold, used Used, now time.Time) {
	if h.day == s.Day {
		s.Spent = min(max(s.Spent-h.claim.Cost+used.Cost, 0), MaxAmount)
	}
	for _, limit := range h.claim.Limits {
		taken, due := limit.share(h.claim.Tokens), limit.refillTime(used.Tokens)
		// What has refilled since the call began cannot be given back a second time.
		s.draw(limit, max(due, min(now.Sub(h.at), taken))-taken, now)
	}
	if used.Pause > 0 {
		s.PausedUntil[h.claim.Model] = max(s.PausedUntil[h.claim.Model], now.Add(min(used.Pause, maxPause)).UnixNano())
	}
}

func (s *state) backlog(limit Limit, now time.Time) time.Duration {
	return time.Duration(max(s.FullAt[limit.key()]-now.UnixNano(), 0))
}

func (s *state) draw(limit Limit, share time.Duration, now time.Time) {
	s.FullAt[limit.key()] = now.Add(s.backlog(limit, now) + share).UnixNano()
}

// A Limit is a bucket that holds one minute's allowance and refills evenly.
type Limit struct {
	// Scope is PROVIDER or PROVIDER/MODEL.
	Scope     string
	PerMinute int
	// OnTokens counts tokens instead of requests.
	OnTokens bool
}

func (l Limit) key() string {
	if l.OnTokens {
		return "tokens " + l.Scope
	}
	return "requests " + l.Scope
}

// refillTime is how long the bucket takes to make up for a call of so many tokens.
func (l Limit) refillTime(tokens int64) time.Duration {
	if !l.OnTokens {
		tokens = 1
	}
	return time.Duration(min(float64(tokens)*float64(time.Minute)/float64(l.PerMinute), float64(time.Hour)))
}

// share is at most the whole bucket, because a call's bound is far above its likely use.
func (l Limit) share(tokens int64) time.Duration { return min(l.refillTime(tokens), time.Minute) }

// A CapError refuses a call that does not fit in what is left of the day's budget.
type CapError struct{ Budget, Spent, Cost int64 }

func (e *CapError) Error() string {
	dollars := func(nano int64) decimal.Decimal { return decimal.New(nano, -9).Round(6) }
	return fmt.Sprintf(
		"the daily spend cap of $%s (SHIPYARD_BUDGET_USD) has no room for a call that may cost $%s: $%s is spent since 00:00 UTC",
		dollars(e.Budget),
		dollars(e.Cost),
		dollars(e.Spent),
	)
}

// A PausedError refuses a call to a model that is paused for longer than the call will wait.
type PausedError struct{ For time.Duration }

func (e *PausedError) Error() string { return "the provider's rate limit has paused this model" }
