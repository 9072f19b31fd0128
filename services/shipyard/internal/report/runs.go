package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

func runNotes(run *registryv1.Run) string {
	var notes []string
	if run.GetFlagged() {
		notes = append(notes, "flagged")
	}
	if run.GetSimulated() {
		notes = append(notes, "simulated")
	} else if run.GetSandbox() {
		notes = append(notes, "sandbox")
	}
	return strings.Join(notes, ", ")
}

func cost(run *registryv1.Run) string {
	if run.GetUsage().GetUnpriced() {
		return "~$" + reportjson.Dollars(run.GetUsage())
	}
	return "$" + reportjson.Dollars(run.GetUsage())
}

// Runs lists runs.
func (p *Printer) Runs(all *registryv1.ListRunsResponse) {
	table(
		p,
		"No run matches. Start one with: shipyard chat NAME",
		"RUN AT AGENT VERSION OUTCOME TURNS TOKENS COST LATENCY NOTES",
		all.GetRuns(),
		func(r *registryv1.Run) []string {
			return []string{
				r.GetId(), when(r.GetStartedAt()), r.GetAgent(), versionName(r.GetVersion()), r.GetOutcome(),
				fmt.Sprint(r.GetTurns()),
				fmt.Sprint(r.GetUsage().GetInputTokens() + r.GetUsage().GetOutputTokens()), cost(r),
				(time.Duration(r.GetLatencyMicros()) * time.Microsecond).Round(time.Millisecond).String(), runNotes(r),
			}
		},
	)
	if all.GetNextPageToken() != "" {
		p.Line("There are more; raise --limit to see them.")
	}
}

// Run shows one run.
func (p *Printer) Run(response *registryv1.GetRunResponse) {
	p.Runs(&registryv1.ListRunsResponse{Runs: []*registryv1.Run{response.GetRun()}})
	p.Line("  Caller: %s, through token %s", response.GetRun().GetCallerJson(), response.GetRun().GetStartedBy())
	if p.conversation(response.GetTrace()); len(response.GetCalls()) > 0 {
		p.Line("")
		p.Calls(response.GetCalls())
	}
}

// Calls shows calls in full, since a person decides on them.
func (p *Printer) Calls(calls []*registryv1.Call) {
	if len(calls) == 0 {
		p.Line("No call waits for a person.")
	}
	for _, call := range calls {
		p.Line("%s  %s  %s of %s", bold(call.GetId()), yellow(plainjson.Enum(call.GetState())), call.GetTool(), call.GetAgent())
		p.Line("  arguments: %s", call.GetArgumentsJson())
		p.Line(
			"  caller:    %s, through %s at %s",
			call.GetCallerJson(),
			strings.Join(call.GetRequestedBy(), " and "),
			when(call.GetCreatedAt()),
		)
		if call.GetState() == registryv1.CallState_CALL_STATE_PENDING {
			p.Line("  waits for: %s, until %s", cmp.Or(call.GetPolicy(), "the tool's own rule"), when(call.GetExpiresAt()))
		}
		if call.GetDecidedBy() != "" {
			p.Line("  decided:   by %s %s", call.GetDecidedBy(), call.GetReason())
		}
		if call.GetResult() != "" {
			p.Line("  result:    %s", clip(call.GetResult(), 1000))
		}
		if call.GetState() == registryv1.CallState_CALL_STATE_APPROVED {
			p.Line("  It has not been carried out yet, and will be tried again. It needs no second approval.")
		}
		p.rowsOf(call)
		if n := call.GetPreview().GetNumber(); n > 1 && call.GetState() == registryv1.CallState_CALL_STATE_PENDING {
			p.Line("  To approve these rows and no others, run: shipyard approvals approve %s --preview %d", call.GetId(), n)
		}
		if call.GetState() == registryv1.CallState_CALL_STATE_UNKNOWN {
			p.Line("  Find out whether it took effect, then run: shipyard approvals settle %s done|failed", call.GetId())
		}
	}
}

// Started says who is answering.
func (p *Printer) Started(agent string, started *runnerv1.Started) {
	line := fmt.Sprintf("%s v%d, run %s", agent, started.GetVersion(), started.GetRunId())
	if started.GetSandbox() {
		line += ", on a sandbox database"
	}
	if started.GetDummy() {
		line += ", played by a scripted dummy"
	}
	p.Line("%s", dim(line))
}

// ToolUsed shows a call of a conversation as it happens.
func (p *Printer) ToolUsed(tool *runnerv1.ToolUsed) {
	p.Line("%s", dim(strings.TrimRight(fmt.Sprintf("  %s: %s %s", tool.GetTool(), tool.GetOutcome(), tool.GetCallId()), " ")))
}
