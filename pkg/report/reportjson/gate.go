// Package reportjson gives gates, deployments and runs the JSON shape that users see, on every surface.
package reportjson

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// These types are the public shape of --json, which docs/reference/commands.md describes.

type Gate struct {
	Name         string     `json:"name"`
	Verdict      string     `json:"verdict"`
	Reason       string     `json:"reason,omitempty"`
	Passed       int        `json:"passed"`
	Failed       int        `json:"failed"`
	NotGraded    int        `json:"not_graded"`
	Skipped      int        `json:"skipped"`
	Partial      bool       `json:"partial"`
	Replayed     bool       `json:"replayed"`
	External     *External  `json:"external,omitempty"`
	Tools        []ToolCode `json:"tools"`
	Unisolated   bool       `json:"unisolated"`
	Numbers      Numbers    `json:"numbers"`
	Model        string     `json:"model,omitempty"`
	Dummy        bool       `json:"dummy"`
	BundleDigest string     `json:"bundle_digest"`
	SuiteDigest  string     `json:"suite_digest"`
	DurationMS   int64      `json:"duration_ms"`
	ToolCalls    int        `json:"tool_calls"`
	Usage        *Usage     `json:"usage"`
	Scenarios    []Scenario `json:"scenarios"`
	Fallbacks    []Fallback `json:"fallbacks,omitempty"`

	CancelledBy      string      `json:"cancelled_by,omitempty"`
	ResumedAttempts  int32       `json:"resumed_attempts,omitempty"`
	EstimatedCostUSD json.Number `json:"estimated_cost_usd,omitempty"`

	Explore         *Exploration     `json:"explore,omitempty"`
	EarlierFailures []map[string]any `json:"earlier_failures,omitempty"`
}

type Fallback struct {
	Agent     string     `json:"agent"`
	Model     string     `json:"model"`
	Dummy     bool       `json:"dummy"`
	Verdict   string     `json:"verdict"`
	Reason    string     `json:"reason,omitempty"`
	Scenarios []Scenario `json:"scenarios"`
}

type Usage struct {
	InputTokens       int64       `json:"input_tokens"`
	OutputTokens      int64       `json:"output_tokens"`
	CachedInputTokens int64       `json:"cached_input_tokens"`
	CostUSD           json.Number `json:"cost_usd"`
	Unpriced          bool        `json:"unpriced,omitempty"`
}

type Scenario struct {
	Name     string    `json:"name"`
	Status   string    `json:"status"`
	Reason   string    `json:"reason,omitempty"`
	Agent    string    `json:"agent,omitempty"`
	Pack     string    `json:"pack,omitempty"`
	Attempts []Attempt `json:"attempts"`
}

type Attempt struct {
	Status       string   `json:"status"`
	Critical     bool     `json:"critical"`
	Interruption string   `json:"interruption,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
	Logs         []string `json:"logs,omitempty"`
	Checks       []Check  `json:"checks"`
	Changes      []Change `json:"changes"`
	TotalChanges int64    `json:"total_changes"`
	Trace        []Step   `json:"trace"`
	Judge        *Judge   `json:"judge,omitempty"`
	Usage        *Usage   `json:"usage"`
	LatencyMS    float64  `json:"latency_ms"`
}

type Check struct {
	Label     string `json:"label,omitempty"`
	Assertion string `json:"assertion,omitempty"`
	At        string `json:"at"`
	Turn      int32  `json:"turn,omitempty"`
	Critical  bool   `json:"critical"`
	Passed    bool   `json:"passed"`
	Expected  string `json:"expected"`
	Actual    string `json:"actual"`
}

type Change struct {
	Table   string             `json:"table"`
	Change  string             `json:"change"`
	Command string             `json:"command,omitempty"`
	Before  map[string]*string `json:"before,omitempty"`
	After   map[string]*string `json:"after,omitempty"`
	Calls   []int32            `json:"calls"`
	Ignored bool               `json:"ignored,omitempty"`
}

type Step struct {
	Type              string                `json:"type"`
	Turn              int32                 `json:"turn"`
	Conversation      int32                 `json:"conversation,omitempty"`
	Caller            json.RawMessage       `json:"caller,omitempty"`
	LatencyMS         float64               `json:"latency_ms,omitempty"`
	Text              string                `json:"text,omitempty"`
	Model             string                `json:"model,omitempty"`
	Usage             *Usage                `json:"usage,omitempty"`
	Error             string                `json:"error,omitempty"`
	Call              int32                 `json:"call,omitempty"`
	Tool              string                `json:"tool,omitempty"`
	Args              any                   `json:"args,omitempty"`
	Outcome           string                `json:"outcome,omitempty"`
	Result            any                   `json:"result,omitempty"`
	Shown             string                `json:"shown,omitempty"`
	Policy            string                `json:"policy,omitempty"`
	ApprovalRequested bool                  `json:"approval_requested,omitempty"`
	Requests          []*gatev1.HttpRequest `json:"requests,omitempty"`
}

type Judge struct {
	Model  string `json:"model"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// A Problem is one problem of a project.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int32  `json:"line,omitempty"`
	Column  int32  `json:"column,omitempty"`
	Message string `json:"message"`
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// OfProblems gives problems their public shape.
func OfProblems(problems []*gatev1.Problem) []Problem {
	return each(problems, func(p *gatev1.Problem) Problem {
		return Problem{p.GetLocation().GetPath(), p.GetLocation().GetLine(), p.GetLocation().GetColumn(), p.GetMessage()}
	})
}

// OfGate gives a report its public shape.
func OfGate(report *gatev1.Report, took time.Duration) Gate {
	t := Count(report)
	gate := Gate{
		Name: report.GetName(), Verdict: VerdictName(report.GetVerdict()), Reason: report.GetReason(),
		Partial:  report.GetPartial(),
		Replayed: report.GetReplayed(), External: externalOf(report), Numbers: NumbersOf(report),
		Passed: t.Statuses[gatev1.Status_STATUS_PASSED], Failed: t.Statuses[gatev1.Status_STATUS_FAILED],
		NotGraded: t.Statuses[gatev1.Status_STATUS_NOT_GRADED], Skipped: t.Statuses[gatev1.Status_STATUS_SKIPPED],
		Model: strings.Join(t.Models, ", "), Dummy: t.Dummy(), BundleDigest: report.GetBundleDigest(),
		SuiteDigest: report.GetSuiteDigest(),
		DurationMS:  took.Milliseconds(), ToolCalls: t.ToolCalls, Usage: toUsage(t.Usage), Scenarios: []Scenario{},
		Tools: OfTools(report.GetTools()), Unisolated: report.GetUnisolated(),
		EarlierFailures: each(report.GetEarlierFailures(), toFailure), Explore: OfExploration(report),
		CancelledBy: report.GetCancelledBy(), ResumedAttempts: report.GetResumedAttempts(),
	}
	if estimate := report.GetEstimate(); estimate != nil {
		gate.EstimatedCostUSD = json.Number(Dollars(&modelv1.Usage{CostNanoUsd: estimate.GetCostNanoUsd()}))
	}
	for _, lane := range report.GetLanes() {
		scenarios := each(lane.GetScenarios(), func(s *gatev1.ScenarioResult) Scenario {
			return Scenario{
				s.GetName(),
				StatusName(s.GetStatus()),
				WhySkipped(s) + WhyNotGraded(s),
				lane.GetAgent(),
				s.GetPack(),
				each(s.GetAttempts(), OfAttempt),
			}
		})
		if lane.GetFallback() {
			gate.Fallbacks = append(gate.Fallbacks, Fallback{
				lane.GetAgent(), ModelOf(report, lane), modelname.IsDummy(lane.GetModel()), VerdictName(lane.GetVerdict()),
				lane.GetReason(), scenarios,
			})
		} else {
			gate.Scenarios = append(gate.Scenarios, scenarios...)
		}
	}
	return gate
}

func toUsage(u *modelv1.Usage) *Usage {
	return &Usage{u.GetInputTokens(), u.GetOutputTokens(), u.GetCachedInputTokens(), json.Number(Dollars(u)), u.GetUnpriced()}
}

// OfAttempt gives an attempt its public shape.
func OfAttempt(a *gatev1.Attempt) Attempt {
	attempt := Attempt{
		Status: StatusName(a.GetStatus()), Critical: a.GetCritical(), Interruption: a.GetInterruption(),
		Warnings: a.GetWarnings(), Logs: a.GetLogs(),
		Checks: each(a.GetChecks(), func(c *gatev1.Check) Check {
			return Check{
				c.GetLabel(),
				c.GetSource(),
				Where(c.GetLocation()),
				c.GetTurn(),
				c.GetCritical(),
				c.GetPassed(),
				c.GetExpected(),
				c.GetActual(),
			}
		}),
		Changes: each(a.GetChanges(), toChange), TotalChanges: a.GetTotalChanges(),
		Trace: each(a.GetTrace(), toStep), Usage: toUsage(a.GetUsage()), LatencyMS: float64(a.GetLatencyMicros()) / 1000,
	}
	if judge := a.GetJudgement(); judge != nil {
		attempt.Judge = &Judge{judge.GetModel(), StatusName(judge.GetStatus()), judge.GetReason()}
	}
	return attempt
}

func toChange(c *twinv1.Change) Change {
	values := func(row *twinv1.Row) map[string]*string {
		object := map[string]*string{}
		for i, cell := range row.GetCells() {
			object[c.GetColumns()[i]] = cell.Text
		}
		return object
	}
	kind := strings.ToLower(strings.TrimPrefix(c.GetKind().String(), "CHANGE_KIND_"))
	return Change{
		c.GetTable(),
		kind,
		c.GetCommand(),
		values(c.GetBefore()),
		values(c.GetAfter()),
		append([]int32{}, c.GetCalls()...),
		c.GetIgnored(),
	}
}

func toStep(s *gatev1.Step) Step {
	step := Step{Type: "user", Turn: s.GetTurn(), LatencyMS: float64(s.GetLatencyMicros()) / 1000, Text: s.GetUser()}
	step.Conversation, step.Caller = s.GetConversation(), callerOf(s)
	if model := s.GetModel(); model != nil {
		step.Type, step.Text, step.Model, step.Usage, step.Error = "model", model.GetText(), model.GetModel(),
			toUsage(model.GetUsage()), model.GetError()
	}
	if call := s.GetCall(); call != nil {
		step.Type, step.Call, step.Tool, step.Outcome = "tool", call.GetNumber(), call.GetTool(),
			toolcall.OutcomeName(call.GetOutcome())
		step.Shown, step.Policy, step.ApprovalRequested, step.Requests = call.GetShown(), call.GetPolicy(),
			call.GetApprovalRequested(), call.GetRequests()
		if step.Args = call.GetArguments(); json.Valid([]byte(call.GetArguments())) {
			step.Args = json.RawMessage(call.GetArguments())
		}
		if step.Error = call.GetResult(); call.GetOutcome() == gatev1.Outcome_OUTCOME_OK &&
			json.Valid([]byte(call.GetResult())) {
			step.Result, step.Error = json.RawMessage(call.GetResult()), ""
		}
	}
	return step
}
