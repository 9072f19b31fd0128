package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/reportjson"
)

// table lines its columns up. With no rows it says what to do instead.
func table[Row any](p *Printer, empty, heading string, rows []Row, cells func(Row) []string) {
	if len(rows) == 0 {
		p.Line("%s", empty)
		return
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, row := range rows {
		line := cells(row)
		for i, cell := range line {
			line[i] = plain(cell)
		}
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
	_ = w.Flush() // It writes to memory.
	for line := range strings.Lines(text.String()) {
		p.write(strings.TrimRight(line, " \n") + "\n")
	}
}

func when(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.DateTime) }

func versionName(number int32) string {
	if number == 0 {
		return "-"
	}
	return fmt.Sprint("v", number)
}

func agentNotes(agent *registryv1.Agent) (notes []string) {
	if agent.GetRefusal() != "" {
		notes = append(notes, "not served: "+agent.GetRefusal())
	}
	if agent.GetSandbox() {
		notes = append(notes, "sandbox")
	}
	if items := agent.GetOutOfDate(); len(items) > 0 {
		notes = append(notes, "out of date: "+strings.Join(items, ", "))
	}
	for _, drift := range agent.GetDrift() {
		notes = append(notes, "drift: "+drift)
	}
	return notes
}

// Agents lists agents.
func (p *Printer) Agents(agents []*registryv1.Agent) {
	table(p, "No agent has been deployed. In a project's folder, run: shipyard deploy NAME", "PROJECT AGENT TEAM LIVE LATEST NOTES", agents, func(a *registryv1.Agent) []string {
		latest := strings.TrimSpace(versionName(a.GetLatest().GetNumber()) + " " + cmp.Or(plainjson.Enum(a.GetLatest().GetVerdict()), plainjson.Enum(a.GetLatest().GetState())))
		notes := agentNotes(a)
		if v := a.GetLatest(); v.GetVerdict() == gatev1.Verdict_VERDICT_PASSED && v.GetNumber() != a.GetLiveVersion() {
			notes = append(notes, versionName(v.GetNumber())+" is "+plainjson.Enum(v.GetState()))
		}
		return []string{a.GetProject(), a.GetName(), cmp.Or(a.GetTeam(), "-"), versionName(a.GetLiveVersion()), latest, strings.Join(notes, "; ")}
	})
}

// Versions lists an agent's history.
func (p *Printer) Versions(all *registryv1.ListVersionsResponse) {
	table(p, "It has not been deployed.", "VERSION STATE VERDICT MODEL BY AT NOTES", all.GetVersions(), func(v *registryv1.Version) []string {
		notes := strings.TrimPrefix(strings.Join(append([]string{v.GetReason()}, v.GetWarnings()...), "; "), "; ")
		return []string{
			versionName(v.GetNumber()), strings.Replace(plainjson.Enum(v.GetState()), "live", "LIVE", 1), cmp.Or(plainjson.Enum(v.GetVerdict()), "-"),
			strings.Join(v.GetModels(), ", "), v.GetCreatedBy(), when(v.GetCreatedAt()), clip(notes, 200),
		}
	})
	for _, note := range agentNotes(all.GetAgent()) {
		p.Line("%s: %s", versionName(all.GetAgent().GetLiveVersion()), yellow(note))
	}
}

// Differences shows a diff between versions.
func (p *Printer) Differences(differences []*registryv1.Difference) {
	if len(differences) == 0 {
		p.Line("The two versions do not differ.")
	}
	for _, difference := range differences {
		p.Line("%s %s", bold(difference.GetChange()), bold(difference.GetItem()))
		for line := range strings.Lines(difference.GetDiff()) {
			colour := map[byte]func(string) style{'+': green, '-': red}[line[0]]
			if colour == nil {
				colour = dim
			}
			p.Line("  %s", colour(strings.TrimSuffix(line, "\n")))
		}
	}
}

func runNotes(run *registryv1.Run) string {
	if run.GetSimulated() {
		return "simulated"
	}
	if run.GetSandbox() {
		return "sandbox"
	}
	return ""
}

func cost(run *registryv1.Run) string {
	if run.GetUsage().GetUnpriced() {
		return "~$" + reportjson.Dollars(run.GetUsage())
	}
	return "$" + reportjson.Dollars(run.GetUsage())
}

// Runs lists runs.
func (p *Printer) Runs(all *registryv1.ListRunsResponse) {
	table(p, "No run matches. Start one with: shipyard chat NAME", "RUN AT AGENT VERSION OUTCOME TURNS TOKENS COST LATENCY NOTES", all.GetRuns(), func(r *registryv1.Run) []string {
		return []string{
			r.GetId(), when(r.GetStartedAt()), r.GetAgent(), versionName(r.GetVersion()), r.GetOutcome(), fmt.Sprint(r.GetTurns()),
			fmt.Sprint(r.GetUsage().GetInputTokens() + r.GetUsage().GetOutputTokens()), cost(r),
			(time.Duration(r.GetLatencyMicros()) * time.Microsecond).Round(time.Millisecond).String(), runNotes(r),
		}
	})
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
		p.Line("  caller:    %s, through %s at %s", call.GetCallerJson(), strings.Join(call.GetRequestedBy(), " and "), when(call.GetCreatedAt()))
		if call.GetState() == registryv1.CallState_CALL_STATE_PENDING {
			p.Line("  waits for: %s, until %s", cmp.Or(call.GetPolicy(), "the tool's own rule"), when(call.GetExpiresAt()))
		}
		if call.GetDecidedBy() != "" {
			p.Line("  decided:   by %s %s", call.GetDecidedBy(), call.GetReason())
		}
		if call.GetResult() != "" {
			p.Line("  result:    %s", clip(call.GetResult(), 1000))
		}
		if call.GetState() == registryv1.CallState_CALL_STATE_UNKNOWN {
			p.Line("  Find out whether it took effect, then run: shipyard approvals settle %s done|failed", call.GetId())
		}
	}
}

// Tokens lists tokens.
func (p *Printer) Tokens(tokens []*registryv1.Token) {
	table(p, "There are no tokens.", "ID NAME ROLES PROJECT TEAM CALLER STATE", tokens, func(t *registryv1.Token) []string {
		caller, state := cmp.Or(t.GetCallerJson(), "-"), "in use"
		if t.GetSpeaksForCallers() {
			caller = "any"
		}
		if t.GetRevokedAt() != nil {
			state = "revoked " + when(t.GetRevokedAt())
		}
		return []string{t.GetId(), t.GetName(), strings.Join(t.GetRoles(), ","), cmp.Or(t.GetProject(), "any"), cmp.Or(t.GetTeam(), "any"), caller, state}
	})
}

// Audit lists entries.
func (p *Printer) Audit(entries []*registryv1.AuditRecorded) {
	table(p, "No entry matches.", "# AT WHO ACTION SUBJECT DETAIL", entries, func(e *registryv1.AuditRecorded) []string {
		return []string{fmt.Sprint(e.GetSequence()), when(e.GetTime()), e.GetActor(), e.GetAction(), e.GetSubject(), e.GetDetailJson()}
	})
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
