package explore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/agent/earlier"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// A move is one call. Its arguments are shared, and not to be changed.
type move struct {
	// id stays the same when moves before it are dropped.
	id     int
	caller string
	// fresh means that it begins another conversation of its caller's.
	fresh bool
	tool  *Tool
	// args may have a fromResult in the place of any value.
	args map[string]any
	// serials has the numbers of the rows that it inserted, the last time that it was made.
	serials map[*column]string
}

// A fromResult is a value of an earlier call's, which may be another each time: a random id, or a serial
// number once a call before it is dropped.
type fromResult struct {
	move int
	// path leads into its result, unless serial is set.
	path   string
	serial *column
	// last is what it was when it was found.
	last any
}

func mapResults(args map[string]any, replace func(fromResult) any) map[string]any {
	return exact.Map(args, func(leaf any) any {
		if from, ok := leaf.(fromResult); ok {
			return replace(from)
		}
		return leaf
	}).(map[string]any)
}

func literal(args map[string]any) map[string]any {
	return mapResults(args, func(from fromResult) any { return from.last })
}

// resolve reads the values that a move takes from the calls so far.
func resolve(args map[string]any, moves []move, steps []*gatev1.CallStep) map[string]any {
	return mapResults(args, func(from fromResult) any {
		i := slices.IndexFunc(moves, func(m move) bool { return m.id == from.move })
		_, isText := from.last.(string)
		switch {
		case i < 0:
		case from.serial == nil:
			from.last = cmp.Or(valueOf(gjson.Get(steps[i].GetResult(), from.path)), from.last)
		case moves[i].serials[from.serial] != "" && isText:
			from.last = moves[i].serials[from.serial]
		case moves[i].serials[from.serial] != "":
			from.last = json.Number(moves[i].serials[from.serial])
		}
		return from
	})
}

func (d *dataSet) serialsIn(changes []*twinv1.Change) map[*column]string {
	serials := map[*column]string{}
	for _, change := range changes {
		t := d.byName[change.GetTable()]
		if t == nil || change.GetKind() != twinv1.ChangeKind_CHANGE_KIND_INSERTED {
			continue
		}
		for _, c := range t.columns {
			if i := slices.Index(change.GetColumns(), c.GetName()); i >= 0 && c.GetSequence() != "" {
				serials[c] = change.GetAfter().GetCells()[i].GetText()
			}
		}
	}
	return serials
}

// linked ties each argument that is the serial number of a new row to the move that made the row.
func linked(m move, before []move) map[string]any {
	args := maps.Clone(m.args)
	for name, item := range m.args {
		switch item.(type) {
		case string, json.Number:
			for _, c := range m.tool.columns[name] {
				if i := slices.IndexFunc(before, func(b move) bool { return b.serials[c] == exact.Text(item) }); i >= 0 && item != "" {
					args[name] = fromResult{move: before[i].id, serial: c, last: item}
				}
			}
		}
	}
	return args
}

// valueOf gives nil for anything but a text, a number or a truth value.
func valueOf(result gjson.Result) any {
	switch result.Type {
	case gjson.String:
		return result.Str
	case gjson.Number:
		return json.Number(result.Raw)
	case gjson.True, gjson.False:
		return result.Bool()
	}
	return nil
}

func (m move) turn() *gatev1.Turn {
	return &gatev1.Turn{CallerJson: m.caller, NewConversation: m.fresh}
}

func (m move) call() *modelv1.ToolCall {
	return &modelv1.ToolCall{Tool: m.tool.Name, Arguments: exact.String(literal(m.args))}
}

func (s *searcher) movesOf(sample *gatev1.Sample) (moves []move) {
	for i, call := range sample.GetCalls() {
		at := slices.IndexFunc(s.Tools, func(t *Tool) bool { return t.Name == call.GetTool() })
		args, _ := earlier.Replace(exact.Object(call.GetArguments()), func(number int, path string) any {
			return fromResult{move: number - 1, path: path, last: ""}
		}).(map[string]any)
		if at >= 0 && args != nil && len(moves) < mostPlanned {
			moves = append(moves, move{id: i, caller: sample.GetCallerJson(), tool: s.Tools[at], args: args})
		}
	}
	return moves
}

// without drops a move, and lets its caller's next one begin the conversation in its place.
func without(moves []move, at int) []move {
	rest := slices.Delete(slices.Clone(moves), at, at+1)
	if next := slices.IndexFunc(rest[at:], func(m move) bool { return m.caller == moves[at].caller }); next >= 0 {
		rest[at+next].fresh = rest[at+next].fresh || moves[at].fresh
	}
	return rest
}

// repeated copies moves under other ids. Each copy takes its values from the copies before it.
func repeated(moves []move, shift int) (copies []move) {
	for _, m := range moves {
		if m.id += shift; m.args != nil {
			m.args = mapResults(
				m.args,
				func(from fromResult) any { return fromResult{from.move + shift, from.path, from.serial, from.last} },
			)
		}
		copies = append(copies, m)
	}
	return copies
}

func toolsOf(moves []move) string {
	var names []string
	for _, m := range moves {
		names = append(names, m.tool.Name)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
}

// turnsOf gives each call a turn in which the user asks for it.
func turnsOf(moves []move) (turns []*gatev1.Turn) {
	for i, m := range moves {
		made := mapResults(m.args, func(from fromResult) any {
			if at := slices.IndexFunc(moves[:i], func(m move) bool { return m.id == from.move }); at >= 0 && from.serial == nil {
				return earlier.Value(at+1, from.path)
			}
			return from.last
		})
		asked := earlier.Replace(made, func(int, string) any { return "(from the earlier answer)" })
		turn := m.turn()
		turn.NewConversation = m.fresh && slices.ContainsFunc(moves[:i], func(other move) bool { return other.caller == m.caller })
		turn.User = fmt.Sprintf("Please call %s with %s.", m.tool.Name, exact.String(asked))
		turn.Script = &modelv1.Script{Violation: &modelv1.Play{
			Calls: []*modelv1.ToolCall{{Tool: m.tool.Name, Arguments: exact.String(made)}}, Reply: "Done.",
		}}
		turns = append(turns, turn)
	}
	return turns
}
