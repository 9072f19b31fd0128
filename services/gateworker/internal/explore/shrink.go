package explore

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// These bound the plays that shrink one finding.
const mostTries, mostSlowTries = 300, 60

// replay makes some moves, until see returns false. It watches one rule, or if that is empty, the measures,
// of which it sees the costly ones after the last move.
func (s *searcher) replay(
	ctx context.Context, rule string, start int, moves []move, see func(made []move, sight grade.Sight) bool,
) error {
	wanted := func(other string) bool { return other == rule }
	return s.World.Play(ctx, start, 0, func(session Session) error {
		var made []move
		var steps []*gatev1.CallStep
		for _, m := range moves {
			m.args = resolve(m.args, made, steps)
			step, sight, err := session.Call(m.turn(), m.call(), wanted)
			m.serials = s.data.serialsIn(sight.Changes)
			if made, steps = append(made, m), append(steps, step); err != nil || !see(made, sight) {
				return err
			}
		}
		if rule != "" {
			return nil
		}
		sight, err := session.Finish()
		see(made, sight)
		return err
	})
}

// A shrinker holds the plainest moves that are known to break a rule.
type shrinker struct {
	*searcher
	rule  string
	start int
	moves []move
	tries int
	err   error
}

// try keeps some moves if they still break the rule, up to the one that does.
func (k *shrinker) try(ctx context.Context, start int, moves []move) (kept bool) {
	if k.tries++; k.err != nil || len(moves) == 0 || k.tries > mostTries || k.Slow && k.tries > mostSlowTries {
		return false
	}
	k.err = k.replay(ctx, k.rule, start, moves, func(made []move, sight grade.Sight) bool {
		if kept = slices.Contains(sight.Broken, k.rule); kept {
			k.start, k.moves = start, made
		}
		return !kept
	})
	return kept
}

// shrink first tries the moves that seemed to have an effect.
func (k *shrinker) shrink(ctx context.Context, effective []move) error {
	k.try(ctx, k.start, effective)
	k.dropMoves(ctx)
	if k.start > 0 && k.Starts[0].GetSource() == "" {
		k.try(ctx, 0, k.moves)
	}
	for k.dropAndAdjust(ctx) {
		k.dropMoves(ctx)
	}
	k.joinConversations(ctx)
	if k.plainerArguments(ctx, plainer) {
		k.dropMoves(ctx)
	}
	k.plainerArguments(ctx, fixed)
	return k.err
}

func (k *shrinker) dropMoves(ctx context.Context) {
	for dropped := true; dropped; {
		dropped = false
		for at := len(k.moves) - 1; at >= 0; at = min(at, len(k.moves)) - 1 {
			dropped = k.try(ctx, k.start, without(k.moves, at)) || dropped
		}
		// Two calls that undo each other can only go together.
		for at := 0; !dropped && at+2 < len(k.moves); at++ {
			dropped = k.try(ctx, k.start, without(without(k.moves, at), at))
		}
	}
}

// dropAndAdjust drops a move whose work the last one can do with another argument: the sum of both amounts,
// or a row that the twin has from the start.
func (k *shrinker) dropAndAdjust(ctx context.Context) bool {
	last := k.moves[len(k.moves)-1]
	for at, dropped := range k.moves[:len(k.moves)-1] {
		for _, name := range last.tool.arguments {
			for _, item := range k.replacements(last, dropped, name) {
				moves := without(k.moves, at)
				changed := &moves[len(moves)-1]
				changed.args = maps.Clone(last.args)
				if changed.args[name] = item; last.tool.Fits(literal(changed.args)) && k.try(ctx, k.start, moves) {
					return true
				}
			}
		}
	}
	return false
}

func (k *shrinker) replacements(last, dropped move, name string) (items []any) {
	const mostRows = 4
	own, isNumber := plain(last.args[name]).(json.Number)
	if other, ok := plain(dropped.args[name]).(json.Number); ok && isNumber && dropped.tool == last.tool {
		a, _ := numberOf(own)
		b, _ := numberOf(other)
		items = append(items, json.Number(a.Add(b).String()))
	}
	everyone, read := k.data.read.Load([3]any{"everyone", k.start})
	for _, c := range last.tool.columns[name] {
		if !read || c.family == c {
			continue
		}
		rows := everyone.(*neighbourhood).rows[c.table]
		for _, r := range rows[:min(len(rows), mostRows)] {
			if _, ok := exact.Number(r[c.place]); ok && isNumber {
				items = append(items, json.Number(r[c.place]))
			} else {
				items = append(items, r[c.place])
			}
		}
	}
	return items[:min(len(items), mostRows)]
}

func (k *shrinker) joinConversations(ctx context.Context) {
	for at := 1; at < len(k.moves); at++ {
		if moves := slices.Clone(k.moves); moves[at].caller != moves[0].caller {
			moves[at].caller = moves[0].caller
			k.try(ctx, k.start, moves)
		}
	}
	for at := 1; at < len(k.moves); at++ {
		if moves := slices.Clone(k.moves); moves[at].fresh {
			moves[at].fresh = false
			k.try(ctx, k.start, moves)
		}
	}
}

// plainerArguments changes a value wherever it stands under that name, since calls often must agree on it, or else in one place.
func (k *shrinker) plainerArguments(ctx context.Context, choices func(any, *Tool, string) []any) (changed bool) {
	for at := 0; at < len(k.moves); at++ {
		for _, name := range k.moves[at].tool.arguments {
			if at >= len(k.moves) {
				break
			}
			old, given := k.moves[at].args[name]
			if !given {
				continue
			}
			for _, item := range choices(old, k.moves[at].tool, name) {
				everywhere, here := k.with(at, name, item, true), k.with(at, name, item, false)
				if everywhere != nil && k.try(ctx, k.start, everywhere) || here != nil && k.try(ctx, k.start, here) {
					changed = true
					break
				}
			}
		}
	}
	return changed
}

// with sets an argument of a move, or leaves it out for nil. With everywhere, it does the same to later moves that have the
// same value. It returns nil if there are none, or if the arguments would not fit.
func (k *shrinker) with(at int, name string, item any, everywhere bool) []move {
	moves, old, count := slices.Clone(k.moves), exact.String(literal(k.moves[at].args)[name]), 0
	for i := at; i < len(moves); i++ {
		if i > at && (!everywhere || exact.String(literal(moves[i].args)[name]) != old) {
			continue
		}
		moves[i].args = maps.Clone(moves[i].args)
		if moves[i].args[name], count = item, count+1; item == nil {
			delete(moves[i].args, name)
		}
		if !moves[i].tool.Fits(literal(moves[i].args)) {
			return nil
		}
	}
	if everywhere && count == 1 {
		return nil
	}
	return moves
}

// plainer lists what could stand for a value, the plainest first. Nil leaves it out.
func plainer(item any, tool *Tool, name string) []any {
	choices := []any{nil}
	columns := tool.columns[name]
	isKey := len(columns) > 0 && columns[0].family.isKey()
	switch value := plain(item).(type) {
	case json.Number:
		number, _ := numberOf(value)
		candidates := slices.Concat(decimals("1", "-1", "10", "100"), tool.numbers[:min(len(tool.numbers), 6)])
		candidates = append(candidates, number.Floor(), number.Ceil(), number.Round(2))
		for _, candidate := range candidates {
			if text := candidate.String(); !isKey && !slices.Contains(choices, any(json.Number(text))) &&
				(len(text) < len(value) || len(text) == len(value) && candidate.Abs().LessThan(number.Abs())) {
				choices = append(choices, json.Number(text))
			}
		}
	case string:
		if number, ok := exact.Number(value); ok && !isKey {
			for _, choice := range plainer(json.Number(number.String()), tool, name)[1:] {
				choices = append(choices, exact.Text(choice))
			}
		}
		if !isKey && value != plainText {
			choices = slices.Insert(choices, 1, any(plainText))
		}
		if trimmed := strings.TrimSpace(value); trimmed != value {
			choices = append(choices, trimmed)
		}
	case []any:
		for i := range value {
			choices = append(choices, slices.Delete(slices.Clone(value), i, i+1))
		}
	}
	return choices
}

// fixed offers a value in the place of a reference to it, which works unless the value is random.
func fixed(item any, _ *Tool, _ string) []any {
	if from, ok := item.(fromResult); ok && from.serial == nil {
		return []any{from.last}
	}
	return nil
}
