package compile

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// The clock is kept as an offset from the real one, which holds less than 300 years.
const firstYear, lastYear = 1900, 2200

var (
	laterBy   = lazy.Regexp(`^\+ ?(\d{1,4}) ?(s|m|h|d|(?:second|minute|hour|day)s?)$`)
	timeUnits = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
)

// now reads a time that a clock is set to. It returns "" if none is given.
func (c *compiler) now(given text) string {
	if !given.Given() {
		return ""
	}
	for _, zone := range []string{"Z07:00", "Z07", " Z07:00"} {
		for _, clock := range []string{"15:04:05", "15:04"} {
			at, err := time.Parse("2006-01-02T"+clock+zone, strings.ToUpper(spaceAfterDate().ReplaceAllString(given.Value, "${1}T")))
			if err == nil && at.Year() >= firstYear && at.Year() <= lastYear {
				return at.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	c.Add(given.Pos, "now must be a date from %d to %d with a time and its zone, as in 2024-02-29T23:30:00Z, not %q",
		firstYear, lastYear, given.Value)
	return ""
}

var spaceAfterDate = lazy.Regexp(`^([\d-]{10}) `)

// turnTime reads the time of the turn that is about to be added.
func (b *scenarioBuilder) turnTime(given text) string {
	if !given.Given() {
		return ""
	}
	before := cmp.Or(b.Now, b.schema.now)
	for _, turn := range b.Turns {
		before = cmp.Or(turn.GetNow(), before)
	}
	last, err := time.Parse(time.RFC3339Nano, before)
	if err != nil {
		b.Add(given.Pos, "a turn can only move a clock on; start it with now in the scenario or in shipyard.yaml")
		return ""
	}
	if match := laterBy().FindStringSubmatch(given.Value); match != nil {
		count, _ := strconv.Atoi(match[1])
		given.Value = last.Add(time.Duration(count) * timeUnits[match[2][0]]).Format(time.RFC3339Nano)
	} else if strings.HasPrefix(given.Value, "+") {
		b.Add(given.Pos, "%q is not a step such as +90s, +30m, +2h or +3d, of up to 9999", given.Value)
		return ""
	}
	now := b.now(given)
	if at, err := time.Parse(time.RFC3339Nano, now); err == nil && !at.After(last) {
		b.Add(given.Pos, "a turn can only move the clock on, and it is already at %s", before)
	}
	return now
}

// databaseFor gives the twins a clock if the scenarios need one. The compiler's own twin never has one,
// so what a bundle records of the schema is the team's own. That twin must be released first, since a
// load waits for every twin that uses roles.
func (s *schema) databaseFor(scenarios []*gatev1.Scenario) *twinv1.Database {
	hasNow := func(scenario *gatev1.Scenario) bool { return scenario.GetNow() != "" }
	if !s.loaded() || s.now == "" && !slices.ContainsFunc(scenarios, hasNow) {
		return s.database
	}
	if s.withClock == nil {
		s.withClock = proto.CloneOf(s.database)
		s.withClock.HasClock, s.withClock.Now = true, s.now
		prepared, err := s.pool.Prepare(s.ctx, &twinv1.PrepareRequest{Database: s.withClock})
		if err != nil {
			s.err = errors.New(status.Convert(err).Message())
		} else if failure := prepared.GetFailure(); failure != nil {
			s.problems.Add(yamldoc.Pos{Path: failure.GetPath(), Line: int(failure.GetLine())}, "%s", failure.GetMessage())
		}
	}
	return s.withClock
}
