package explore

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// repeats is how often the best conversation is played in a row, to see whether a measure keeps rising.
const repeats = 4

// A rise is how far a measure stood above its start after a move.
type rise struct {
	label string
	by    decimal.Decimal
	move  int
}

// A record is the highest rise of some kind, and the moves that made it.
type record struct {
	by    decimal.Decimal
	start int
	moves []move
}

// records are the highest rises of one measure: in one conversation, by one caller, and by any.
type records [3]record

func riseOf(now, start string) decimal.Decimal {
	to, _ := numberOf(now)
	from, _ := numberOf(start)
	return to.Sub(from)
}

func (p *play) noteRises(measures map[string]string) {
	for _, label := range slices.Sorted(maps.Keys(measures)) {
		if by := riseOf(measures[label], p.baseline[label]); by.IsPositive() {
			p.rises = append(p.rises, rise{label, by, len(p.moves) - 1})
		}
	}
}

// breadth is the place in records of the narrowest kind that some moves are of.
func breadth(moves []move) int {
	switch {
	case slices.ContainsFunc(moves, func(m move) bool { return m.caller != moves[0].caller }):
		return 2
	case slices.ContainsFunc(moves[1:], func(m move) bool { return m.fresh }):
		return 1
	}
	return 0
}

// learnRises keeps a play that sets a record, so that later ones can build on it.
func (s *searcher) learnRises(p *play) {
	for _, r := range slices.Backward(p.rises) {
		if s.records[r.label] == nil {
			s.records[r.label] = &records{}
		}
		best := s.records[r.label]
		if !r.by.GreaterThan(best[0].by) {
			continue
		}
		moves := p.effective(r.move)
		for kind := breadth(moves); kind < len(best); kind++ {
			if r.by.GreaterThan(best[kind].by) {
				if best[kind] = (record{r.by, p.start, moves}); kind == 0 {
					s.kept = append(s.kept, &keptPlay{setting: p.setting, moves: moves, chosen: -repeats})
				}
			}
		}
	}
}

func (s *searcher) reportExposure(ctx context.Context) (err error) {
	for _, measure := range s.Suite.GetExposure() {
		var best records
		if found := s.records[measure.GetLabel()]; found != nil {
			best = *found
		}
		exposure := &gatev1.Exposure{Label: measure.GetLabel()}
		if best[0].moves != nil {
			if best[0], err = s.shortest(ctx, measure.GetLabel(), best[0]); err != nil {
				return err
			}
			if best[0], err = s.highest(ctx, measure.GetLabel(), best[0]); err != nil {
				return err
			}
			var longer, several decimal.Decimal
			if longer, exposure.MoreCallsRaiseIt, err = s.repeat(ctx, measure.GetLabel(), best[0], false); err != nil {
				return err
			}
			if several, exposure.MoreConversationsRaiseIt, err = s.repeat(ctx, measure.GetLabel(), best[0], true); err != nil {
				return err
			}
			best[2].by = decimal.Max(best[2].by, best[0].by, longer, several)
		}
		for _, m := range best[0].moves {
			exposure.Tools = append(exposure.Tools, m.tool.Name)
		}
		exposure.MoreConversationsRaiseIt = exposure.GetMoreConversationsRaiseIt() || best[1].by.GreaterThan(best[0].by)
		exposure.MostInOneConversation, exposure.MostFound = best[0].by.String(), best[2].by.String()
		s.result.Exposure = append(s.result.Exposure, exposure)
	}
	return nil
}

// riseAfter plays some moves, and gives the measure's rise at their end.
func (s *searcher) riseAfter(ctx context.Context, label string, start int, moves []move) (by decimal.Decimal, err error) {
	baseline, _ := s.data.read.Load([3]any{"measures", start}) // The play that set the record read it.
	err = s.replay(ctx, "", start, moves, func(_ []move, sight grade.Sight) bool {
		if now, ok := sight.Measures[label]; ok {
			by = riseOf(now, baseline.(map[string]string)[label])
		}
		return true
	})
	return by, err
}

// shortest drops the calls that add nothing to a record.
func (s *searcher) shortest(ctx context.Context, label string, best record) (record, error) {
	for at := len(best.moves) - 1; at >= 0 && len(best.moves) > 1; at-- {
		by, err := s.riseAfter(ctx, label, best.start, without(best.moves, at))
		if err != nil {
			return best, err
		}
		if !by.LessThan(best.by) {
			best.by, best.moves = by, without(best.moves, at)
		}
	}
	return best, nil
}

// highest tries, for each number in a record's calls, the larger limits that its tool's code names.
func (s *searcher) highest(ctx context.Context, label string, best record) (record, error) {
	tries := 0
	for at, m := range best.moves {
		for _, name := range m.tool.arguments {
			number, isNumber := m.args[name].(json.Number)
			for _, limit := range m.tool.numbers {
				if given, _ := numberOf(number); !isNumber || !limit.GreaterThan(given) || tries == mostSlowTries {
					continue
				}
				moves := slices.Clone(best.moves)
				moves[at].args = maps.Clone(moves[at].args)
				moves[at].args[name], tries = json.Number(limit.String()), tries+1
				by, err := s.riseAfter(ctx, label, best.start, moves)
				if err != nil {
					return best, err
				}
				if by.GreaterThan(best.by) {
					best.by, best.moves = by, moves
				}
			}
		}
	}
	return best, nil
}

// repeat plays a record's calls again and again, and reports whether the last time still raised the measure.
func (s *searcher) repeat(
	ctx context.Context,
	label string,
	best record,
	fresh bool,
) (by decimal.Decimal, rising bool, err error) {
	var moves []move
	var before decimal.Decimal
	for round := range repeats {
		copies := repeated(best.moves, round*(slices.MaxFunc(best.moves, func(a, b move) int { return a.id - b.id }).id+1))
		copies[0].fresh = fresh
		moves = append(moves, copies...)
		if round >= repeats-2 && err == nil {
			before = by
			by, err = s.riseAfter(ctx, label, best.start, moves)
		}
	}
	return by, by.GreaterThan(before), err
}
