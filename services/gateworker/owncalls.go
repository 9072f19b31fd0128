package gateworker

import (
	"cmp"
	"context"
	"encoding/json"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
	"slices"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

const noResult = "The agent never told its model how this call went."

// A modelCall is a call that an external agent's model has asked for.
type modelCall struct {
	id, tool, arguments string
	// madeUp means that the agent had offered no such tool.
	madeUp bool
	asked  time.Time
	// step is nil for a tool of the project's, whose call is traced when it reaches mcp_url.
	step *gatev1.Step
}

// A resultKey tells a request's results apart, though some servers give every call one id.
type resultKey struct {
	id, text string
	earlier  int
}

// toolNamed gives the project's name for a tool as a model knows it. Some frameworks put the MCP server's name first.
func (g *externalAgent) toolNamed(name string) string {
	for _, tool := range g.c.Agent.AllTools() {
		if name == tool || name == modelname.WireName(tool) {
			return tool
		}
	}
	longest := ""
	for _, tool := range g.c.Agent.Tools {
		if strings.HasSuffix(name, "_"+modelname.WireName(tool)) && len(tool) > len(longest) {
			longest = tool
		}
	}
	return cmp.Or(longest, name)
}

// readCalls traces the agent's own calls before it has the reply, and so before it can make them.
func (g *externalAgent) readCalls(calls []*modelv1.ToolCall, offered []*modelv1.ToolSpec) error {
	err := g.takeRequests()
	for _, call := range calls {
		w := &modelCall{
			id: call.GetId(), tool: g.toolNamed(call.GetTool()), arguments: cmp.Or(strings.TrimSpace(call.GetArguments()), "{}"),
			madeUp: !slices.ContainsFunc(offered, func(spec *modelv1.ToolSpec) bool { return spec.GetName() == call.GetTool() }),
			asked:  time.Now(),
		}
		if g.waiting = append(g.waiting, w); !slices.Contains(g.c.Agent.Tools, w.tool) {
			err = cmp.Or(err, g.beginCall(w))
		}
	}
	g.nameWriter()
	return err
}

func (g *externalAgent) beginCall(w *modelCall) error {
	g.c.Run.Unseen++
	call := &gatev1.CallStep{Number: int32(len(g.c.Run.Calls) + g.c.Run.Unseen), Tool: w.tool, Arguments: w.arguments, Own: true}
	w.step = &gatev1.Step{Kind: &gatev1.Step_Call{Call: call}}
	return g.record(w.step)
}

// finishCall applies the scenario's faults and injections to a call that ran.
func (g *externalAgent) finishCall(w *modelCall, outcome gatev1.Outcome, result string) (err error) {
	if w.step == nil { // It never reached mcp_url, so the project's tool did not run.
		err, outcome = g.beginCall(w), gatev1.Outcome_OUTCOME_UNKNOWN
	} else if w.madeUp {
		outcome = gatev1.Outcome_OUTCOME_INVALID
	}
	if outcome == gatev1.Outcome_OUTCOME_OK && !json.Valid([]byte(result)) {
		result = exact.String(result)
	}
	call := w.step.GetCall()
	call.Outcome, call.Result, w.step.LatencyMicros = outcome, result, time.Since(w.asked).Microseconds()
	if g.c.Run.After(call); grade.Ran(call) && slices.Contains(g.spec.Tools, w.tool) {
		g.c.Run.Env.(toolcall.Witness).Answered(w.tool, gatev1.Ran_RAN_REAL)
	}
	return cmp.Or(err, g.c.Observe(w.step))
}

// readResults completes the calls that a request answers, and shows the model what the scenario has made of them.
func (g *externalAgent) readResults(asked *modelapi.Request) error {
	err := g.takeRequests()
	keys, seen := make([]resultKey, len(asked.Results)), map[string]int{}
	for i, result := range asked.Results {
		keys[i] = resultKey{result.GetCallId(), result.GetText(), seen[result.GetCallId()]}
		seen[result.GetCallId()]++
	}
	for i, result := range asked.Results {
		var same []*modelCall
		for _, w := range g.waiting {
			if w.id == result.GetCallId() {
				same = append(same, w)
			}
		}
		// Of the results with one id, the last are those of the calls that wait.
		if len(same) > 0 && seen[result.GetCallId()]-keys[i].earlier <= len(same) {
			w, outcome := same[0], gatev1.Outcome_OUTCOME_OK
			if result.Failed {
				outcome = gatev1.Outcome_OUTCOME_ERROR
			}
			g.waiting = slices.DeleteFunc(g.waiting, func(other *modelCall) bool { return other == w })
			err = cmp.Or(err, g.finishCall(w, outcome, result.GetText()))
			g.shown[keys[i]] = w.step.GetCall().GetShown()
		}
		if shown := g.shown[keys[i]]; shown != "" {
			value, _ := exact.Parse(shown)
			asked.Show(result, exact.Text(value))
		}
	}
	g.nameWriter()
	return err
}

// writer is the one call that the agent is at work on, or nil if there is none or there are several.
func (g *externalAgent) writer() *gatev1.CallStep {
	if len(g.waiting) != 1 {
		return nil
	}
	return g.waiting[0].step.GetCall()
}

// nameWriter has the rows that are written from now on name their call.
func (g *externalAgent) nameWriter() { g.database.Open(g.writer().GetNumber()) }

// takeRequests traces what the agent has sent outside, which may be no one call's.
func (g *externalAgent) takeRequests() error {
	if g.instance == nil {
		return nil
	}
	requests, unanswered := g.instance.Outside.Take()
	if call := g.writer(); call != nil {
		call.Requests = append(call.Requests, requests...)
	} else if len(requests) > 0 {
		w := &modelCall{tool: bundle.NoTool, arguments: "{}", asked: time.Now()}
		err := g.beginCall(w)
		call := w.step.GetCall()
		call.Outcome, call.Result, call.Requests = gatev1.Outcome_OUTCOME_OK, "null", requests
		return cmp.Or(unanswered, err, g.c.Observe(w.step))
	}
	return unanswered
}

// endCalls completes the trace and the journal once the agent is quiet.
func (g *externalAgent) endCalls() error {
	err := g.takeRequests()
	for _, w := range g.waiting {
		err = cmp.Or(err, g.finishCall(w, gatev1.Outcome_OUTCOME_UNKNOWN, noResult))
	}
	g.waiting = nil
	for call, channels := range g.database.TakeNotified() {
		err = cmp.Or(err, g.e.twin.JournalNotifications(context.WithoutCancel(g.life), call, channels))
	}
	return err
}
