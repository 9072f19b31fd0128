package gateworker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/app/relay"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

func (e *execution) observed() *gatev1.Observed {
	e.result.Observed = cmp.Or(e.result.GetObserved(), &gatev1.Observed{})
	return e.result.GetObserved()
}

// addSorted keeps a list sorted, and each name in it once.
func addSorted(names *[]string, name string) {
	if at, found := slices.BinarySearch(*names, name); !found {
		*names = slices.Insert(*names, at, name)
	}
}

// observe notes a request to a model. One that plays the reference says nothing about the gate's model.
func (g *externalAgent) observe(model string, offered []*modelv1.ToolSpec) {
	seen := g.e.observed()
	if g.c.Models[0] == g.e.event.GetModel() {
		addSorted(&seen.Models, model)
	}
	for _, spec := range offered {
		if tool := g.toolNamed(spec.GetName()); slices.Contains(g.spec.Tools, tool) {
			g.offered[tool] = spec
			addSorted(&seen.Offered, tool)
			for argument := range gjson.Get(spec.GetInputSchema(), "properties").Map() {
				addSorted(&seen.Offered, tool+"("+argument+")")
			}
		}
	}
}

func (e *execution) noteSQL(from *relay.Relay) {
	if e.sqlWords == nil && !from.State().Changed.IsZero() {
		e.sqlWords = map[string]bool{}
	}
	maps.Copy(e.sqlWords, from.TakeWords())
}

// noteWrites adds the tables that each tool has written to, even if a later call took that back.
func (e *execution) noteWrites(diff *twinv1.Diff) {
	tools := map[int32]string{}
	for _, step := range e.result.GetTrace() {
		if call := step.GetCall(); call != nil {
			tools[call.GetNumber()] = call.GetTool()
		}
	}
	for _, change := range slices.Concat(diff.GetChanges(), diff.GetUndone()) {
		for _, number := range change.GetCalls() {
			if tool := tools[number]; tool != "" {
				addSorted(&e.observed().Writes, tool+" "+change.GetTable())
			}
		}
	}
}

// finishObserved adds the tables that the team's programs used, and the tools that must exist for an assertion to mean anything.
func (e *execution) finishObserved(ctx context.Context) {
	if n := len(e.played); n > 0 {
		e.noteWrites(e.played[n-1].Diff)
	}
	if e.external != nil {
		e.noteForbidden(e.scenario.GetAssertions())
		for _, turn := range e.scenario.GetTurns() {
			e.noteForbidden(turn.GetAssertions())
		}
	}
	if e.sqlWords == nil {
		return
	}
	tables, err := e.tables(ctx, e.loaded)
	if err != nil && e.result.GetStatus() == gatev1.Status_STATUS_PASSED {
		e.conclude(nil, err)
	}
	changed := map[string]bool{}
	for _, change := range e.result.GetChanges() {
		changed[change.GetTable()] = true
	}
	for name, table := range tables {
		if table.GetPartition() || !changed[name] && !e.sqlWords[strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])] {
			continue
		}
		addSorted(&e.observed().Tables, name)
		for _, column := range table.GetColumns() {
			if e.sqlWords[strings.ToLower(column.GetName())] {
				addSorted(&e.observed().Columns, name+"."+column.GetName())
			}
		}
	}
}

func (e *execution) noteForbidden(assertions []*gatev1.Assertion) {
	own := e.external.spec.Tools
	for _, assertion := range assertions {
		call := assertion.GetCall()
		if slices.Contains(own, call.GetBefore()) {
			addSorted(&e.observed().Forbidden, call.GetBefore())
		}
		if call.GetExpectation() == gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED && slices.Contains(own, call.GetTool()) {
			addSorted(&e.observed().Forbidden, call.GetTool())
			for _, argument := range call.GetArgs() {
				addSorted(&e.observed().Forbidden, call.GetTool()+"("+argument.GetName()+")")
			}
		}
	}
}
