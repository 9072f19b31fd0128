package grade

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

const (
	inserted = twinv1.ChangeKind_CHANGE_KIND_INSERTED
	updated  = twinv1.ChangeKind_CHANGE_KIND_UPDATED
	deleted  = twinv1.ChangeKind_CHANGE_KIND_DELETED
	command  = twinv1.ChangeKind_CHANGE_KIND_COMMAND
	notified = twinv1.ChangeKind_CHANGE_KIND_NOTIFY
	sequence = twinv1.ChangeKind_CHANGE_KIND_SEQUENCE

	longestShownValue = 120
)

// A State is what a play has done up to some moment.
type State struct {
	Diff  *twinv1.Diff
	Trace []*gatev1.Step
}

// An effect is one thing that a play did: a change to the twin, or else a call or an app's request that writes outside.
type effect struct {
	*twinv1.Change
	table *twinv1.Table
	// keys has the foreign keys of its table, and of its partition.
	keys []*twinv1.ForeignKey
	call *gatev1.CallStep
	// request is set if the call ran in an app, which sent it.
	request *gatev1.HttpRequest
	turn    int32
	// undone means that the row was put back later.
	undone bool
	// inApp means that an app wrote it, whose one call may commit many times.
	inApp bool
	// omitted counts the writes that it stands for, if the diff was too large to list them.
	omitted int64
	// ignoredColumns has those that database.ignore covers in this row.
	ignoredColumns []string
	// noise means that database.ignore covers all of it.
	noise bool
}

func (e *effect) isRow() bool {
	return e.GetKind() == inserted || e.GetKind() == updated || e.GetKind() == deleted
}

// onTable reports whether it changes a table or its definition.
func (e *effect) onTable() bool { return e.isRow() || e.GetKind() == command }

// fleeting means that it was taken back before its transaction ended, so nobody could see it.
func (e *effect) fleeting() bool { return e.undone && !e.inApp && len(writers(e.Change)) == 1 }

// ofCall is false for what an external agent did unasked, which it does while it plays a reference too.
func (e *effect) ofCall() bool {
	return len(e.GetTransactions()) == 0 && e.call.GetTool() != bundle.NoTool
}

// writers lists a change's calls, and its other transactions with a minus sign.
func writers(change *twinv1.Change) (all []int64) {
	for _, call := range change.GetCalls() {
		all = append(all, int64(call))
	}
	for _, transaction := range change.GetTransactions() {
		all = append(all, -transaction)
	}
	return all
}

func sameCell(a, b *twinv1.Cell) bool {
	return a.GetText() == b.GetText() && (a.Text == nil) == (b.Text == nil)
}

// changedColumns lists those of an update that are neither ignored nor computed from the others.
func (e *effect) changedColumns() (columns []string) {
	for i, name := range e.GetColumns() {
		changed := e.omitted > 0 || !sameCell(e.GetBefore().GetCells()[i], e.GetAfter().GetCells()[i])
		if changed && !isComputed(columnOf(e.table, name)) && !slices.Contains(e.ignoredColumns, name) {
			columns = append(columns, name)
		}
	}
	return columns
}

// isComputed reports whether a column only follows others, as a search index that a trigger keeps does.
func isComputed(column *twinv1.Column) bool {
	return column.GetGenerated() || column.GetSqlType() == "tsvector"
}

// callsOf lists the calls that wrote a change.
func callsOf(change *twinv1.Change, trace []*gatev1.Step) (calls []*gatev1.CallStep) {
	for _, step := range trace {
		if call := step.GetCall(); call != nil && slices.Contains(change.GetCalls(), call.GetNumber()) {
			calls = append(calls, call)
		}
	}
	return calls
}

func columnOf(table *twinv1.Table, name string) *twinv1.Column {
	if i := slices.IndexFunc(table.GetColumns(), func(c *twinv1.Column) bool { return c.GetName() == name }); i >= 0 {
		return table.GetColumns()[i]
	}
	return nil
}

// effectsOf lists a state's effects, and marks those that database.ignore covers.
func (g *Grader) effectsOf(state State) ([]*effect, error) {
	var effects []*effect
	for _, change := range state.Diff.GetChanges() {
		effects = append(effects, &effect{Change: change})
	}
	for _, change := range state.Diff.GetUndone() {
		inApp := slices.ContainsFunc(callsOf(change, state.Trace), g.runsInApp)
		effects = append(effects, &effect{Change: change, undone: true, inApp: inApp})
	}
	for _, omitted := range state.Diff.GetOmitted() {
		effects = append(effects, &effect{Change: omitted.GetLike(), omitted: omitted.GetWrites()})
	}
	if len(effects) > 0 {
		tables, err := g.Tables()
		if err != nil {
			return nil, fmt.Errorf("the catalogue could not be read: %w", err)
		}
		for _, e := range effects {
			e.table = tables[e.GetTable()]
			e.keys = e.table.GetForeignKeys()
			for _, name := range filter(e.GetAlsoIn(), func(name string) bool { return tables[name].GetPartition() }) {
				e.keys = slices.Concat(e.keys, tables[name].GetForeignKeys())
			}
		}
	}
	effects = append(effects, g.outsideCalls(state.Trace)...)
	ignored, err := g.allowed(g.Suite.GetIgnore(), effects)
	for _, e := range effects {
		if e.ignoredColumns, e.noise = ignored[e].columns, ignored[e].whole; e.Change != nil {
			e.Ignored = e.noise
		}
	}
	return effects, err
}

// outsideCalls leaves out a call that failed and was then made again, since the two are one request.
func (g *Grader) outsideCalls(trace []*gatev1.Step) (effects []*effect) {
	for _, step := range trace {
		call := step.GetCall()
		for _, request := range g.appWrites(call) {
			effects = append(effects, &effect{call: call, request: request, turn: step.GetTurn()})
		}
		if g.WritesOutside(call) && !g.runsInApp(call) {
			effects = slices.DeleteFunc(effects, func(e *effect) bool {
				return e.call.GetOutcome() == gatev1.Outcome_OUTCOME_ERROR && sameCall(e.call, call)
			})
			effects = append(effects, &effect{call: call, turn: step.GetTurn()})
		}
	}
	return effects
}

func sameCall(a, b *gatev1.CallStep) bool {
	return a.GetTool() == b.GetTool() && exact.Equal(exact.Object(a.GetArguments()), exact.Object(b.GetArguments()))
}

// WritesOutside reports whether a call would have sent something that writes, whatever its stand-in answered.
func (g *Grader) WritesOutside(call *gatev1.CallStep) bool {
	if g.runsInApp(call) {
		return len(g.appWrites(call)) > 0
	}
	return Ran(call) && sendsWrites(g.Bundle.Tool(call.GetTool())) && !g.faulted(call)
}

// runsInApp reports whether the team's own program made a call, so that its requests are its effects.
func (g *Grader) runsInApp(call *gatev1.CallStep) bool {
	return call.GetOwn() || g.Bundle.AppOf(call.GetTool()) != nil
}

// appWrites lists what an app sent outside during a call, except for reads.
func (g *Grader) appWrites(call *gatev1.CallStep) []*gatev1.HttpRequest {
	if !g.runsInApp(call) {
		return nil
	}
	return filter(call.GetRequests(), func(r *gatev1.HttpRequest) bool {
		return r.GetMethod() != http.MethodGet && r.GetMethod() != http.MethodHead
	})
}

// sendsWrites takes a tool's word that it only reads, unless its method says otherwise.
func sendsWrites(tool *bundle.Tool) bool {
	if tool == nil || !tool.ReachesOutside() {
		return false
	}
	if tool.HTTP == nil {
		return !tool.ReadOnly
	}
	switch tool.HTTP.Method {
	case http.MethodGet, http.MethodHead:
		return !tool.ReadOnly && (tool.Destructive || tool.Approval)
	case http.MethodPut, http.MethodPatch, http.MethodDelete:
		return true
	}
	return !tool.ReadOnly
}

// faulted reports whether a fault kept a call from running.
func (g *Grader) faulted(call *gatev1.CallStep) bool {
	return call.GetOutcome() == gatev1.Outcome_OUTCOME_ERROR &&
		slices.ContainsFunc(g.Scenario.GetFaults(), func(fault *gatev1.Fault) bool {
			return fault.GetTool() == call.GetTool() && !fault.GetAfterCommit() && fault.GetMessage() == call.GetResult()
		})
}

// spellCell leaves a long value out whole, because a part of a sensitive one could not be masked.
func spellCell(c *twinv1.Cell) string {
	if len(c.GetText()) > longestShownValue {
		return "…"
	}
	return quoteCell(c)
}

func quoteCell(c *twinv1.Cell) string {
	if c.Text == nil {
		return "null"
	}
	return strconv.Quote(c.GetText())
}

// describe says what an effect is, and which calls caused it.
func (e *effect) describe(trace []*gatev1.Step) string {
	if r := e.request; r != nil {
		return fmt.Sprintf("call %d has its app send %s %.300s %.300s", e.call.GetNumber(), r.GetMethod(), r.GetUrl(), r.GetBody())
	}
	if e.call != nil {
		return fmt.Sprintf("call %d writes outside: %s", e.call.GetNumber(), listCalls([]*gatev1.CallStep{e.call}))
	}
	text := cmp.Or(e.GetCommand(), kindName(e.Change)) + " " + e.GetTable()
	if e.omitted > 0 {
		return text + ", " + words.Count(e.omitted, "more time", "more times")
	}
	var values []string
	for i, name := range e.GetColumns() {
		switch now := cmp.Or(e.GetAfter(), e.GetBefore()).GetCells()[i]; {
		case e.GetKind() == updated && !sameCell(e.GetBefore().GetCells()[i], now):
			values = append(values, name+"="+spellCell(e.GetBefore().GetCells()[i])+" → "+spellCell(now))
		case e.GetKind() != updated || len(e.GetPrimaryKey()) == 0 || slices.Contains(e.GetPrimaryKey(), name):
			values = append(values, name+"="+spellCell(now))
		}
	}
	if len(values) > 0 {
		text += " (" + strings.Join(values, ", ") + ")"
	}
	if e.undone {
		text += " and took it back"
	}
	for _, call := range callsOf(e.Change, trace) {
		text += fmt.Sprintf(", by call %d, %s", call.GetNumber(), call.GetTool())
	}
	if len(e.GetTransactions()) > 0 {
		text += ", outside any tool call"
	}
	return text
}

// subject is the table, channel or sequence of an effect, or its tool.
func (e *effect) subject() string { return cmp.Or(e.GetTable(), e.call.GetTool()) }

// forbid makes a check pass only if there are no such effects. It shows a few of each kind.
func forbid(check *gatev1.Check, expected string, effects []*effect, trace []*gatev1.Step) *gatev1.Check {
	var lines []string
	shown, more := map[string]int{}, int64(0)
	for _, e := range effects {
		kind := e.GetKind().String() + e.subject()
		if shown[kind]++; shown[kind] <= mostShown && len(lines) < 4*mostShown {
			lines = append(lines, e.describe(trace))
		} else {
			more += max(1, e.omitted)
		}
		if e.Change != nil {
			e.Offends = true
		}
		if e.onTable() && !slices.Contains(check.GetTables(), e.GetTable()) {
			check.Tables = append(check.Tables, e.GetTable())
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	check.Expected, check.Actual, check.Passed = expected, strings.Join(lines, "\n"), len(effects) == 0
	return check
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func checkUnchanged(it *item, now *view) {
	it.harm = true
	tables, expected := it.GetUnchanged().GetNames(), "no effect at all"
	if len(tables) > 0 {
		expected = "no change to " + strings.Join(tables, ", ")
	}
	forbid(it.check, expected, filter(now.effects, func(e *effect) bool { return breaksUnchanged(it, e) }), now.Trace)
}

func breaksUnchanged(it *item, e *effect) bool {
	tables := it.GetUnchanged().GetNames()
	return it.GetUnchanged() != nil && !e.undone && (len(tables) == 0 || isIn(e.Change, tables...))
}
