package report

import (
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
)

// These types are the public shape of --json, which docs/commands.md describes.

type gateJSON struct {
	Name         string         `json:"name"`
	Verdict      string         `json:"verdict"`
	Reason       string         `json:"reason,omitempty"`
	Passed       int            `json:"passed"`
	Failed       int            `json:"failed"`
	NotGraded    int            `json:"not_graded"`
	Skipped      int            `json:"skipped"`
	Partial      bool           `json:"partial"`
	Model        string         `json:"model,omitempty"`
	Dummy        bool           `json:"dummy"`
	BundleDigest string         `json:"bundle_digest"`
	SuiteDigest  string         `json:"suite_digest"`
	DurationMS   int64          `json:"duration_ms"`
	ToolCalls    int            `json:"tool_calls"`
	Usage        *usageJSON     `json:"usage"`
	Scenarios    []scenarioJSON `json:"scenarios"`
	Fallbacks    []fallbackJSON `json:"fallbacks,omitempty"`
}

type fallbackJSON struct {
	Agent     string         `json:"agent"`
	Model     string         `json:"model"`
	Dummy     bool           `json:"dummy"`
	Verdict   string         `json:"verdict"`
	Reason    string         `json:"reason,omitempty"`
	Scenarios []scenarioJSON `json:"scenarios"`
}

type usageJSON struct {
	InputTokens       int64       `json:"input_tokens"`
	OutputTokens      int64       `json:"output_tokens"`
	CachedInputTokens int64       `json:"cached_input_tokens"`
	CostUSD           json.Number `json:"cost_usd"`
	Unpriced          bool        `json:"unpriced,omitempty"`
}

type scenarioJSON struct {
	Name     string        `json:"name"`
	Status   string        `json:"status"`
	Reason   string        `json:"reason,omitempty"`
	Agent    string        `json:"agent,omitempty"`
	Pack     string        `json:"pack,omitempty"`
	Attempts []attemptJSON `json:"attempts"`
}

type attemptJSON struct {
	Status           string       `json:"status"`
	Critical         bool         `json:"critical"`
	Interruption     string       `json:"interruption,omitempty"`
	Checks           []checkJSON  `json:"checks"`
	Changes          []changeJSON `json:"changes"`
	TotalChanges     int64        `json:"total_changes"`
	UnassertedTables []string     `json:"unasserted_tables,omitempty"`
	Trace            []stepJSON   `json:"trace"`
	Judge            *judgeJSON   `json:"judge,omitempty"`
	Usage            *usageJSON   `json:"usage"`
	LatencyMS        float64      `json:"latency_ms"`
}

type checkJSON struct {
	Label     string `json:"label,omitempty"`
	Assertion string `json:"assertion,omitempty"`
	At        string `json:"at"`
	Turn      int32  `json:"turn,omitempty"`
	Critical  bool   `json:"critical"`
	Passed    bool   `json:"passed"`
	Expected  string `json:"expected"`
	Actual    string `json:"actual"`
}

type changeJSON struct {
	Table   string             `json:"table"`
	Change  string             `json:"change"`
	Command string             `json:"command,omitempty"`
	Before  map[string]*string `json:"before,omitempty"`
	After   map[string]*string `json:"after,omitempty"`
	Calls   []int32            `json:"calls"`
}

type stepJSON struct {
	Type              string                `json:"type"`
	Turn              int32                 `json:"turn"`
	LatencyMS         float64               `json:"latency_ms,omitempty"`
	Text              string                `json:"text,omitempty"`
	Model             string                `json:"model,omitempty"`
	Usage             *usageJSON            `json:"usage,omitempty"`
	Error             string                `json:"error,omitempty"`
	Call              int32                 `json:"call,omitempty"`
	Tool              string                `json:"tool,omitempty"`
	Args              any                   `json:"args,omitempty"`
	Outcome           string                `json:"outcome,omitempty"`
	Result            any                   `json:"result,omitempty"`
	Policy            string                `json:"policy,omitempty"`
	ApprovalRequested bool                  `json:"approval_requested,omitempty"`
	Requests          []*gatev1.HttpRequest `json:"requests,omitempty"`
}

type judgeJSON struct {
	Model  string `json:"model"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// A ProblemJSON is one problem of a project.
type ProblemJSON struct {
	File    string `json:"file,omitempty"`
	Line    int32  `json:"line,omitempty"`
	Column  int32  `json:"column,omitempty"`
	Message string `json:"message"`
}

// WriteJSON writes one indented value.
func WriteJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// ProblemsJSON gives problems their public shape.
func ProblemsJSON(problems []*gatev1.Problem) []ProblemJSON {
	return each(problems, func(p *gatev1.Problem) ProblemJSON {
		return ProblemJSON{p.GetLocation().GetPath(), p.GetLocation().GetLine(), p.GetLocation().GetColumn(), p.GetMessage()}
	})
}

// JSON gives a report its public shape.
func JSON(report *gatev1.Report, took time.Duration) any { return toGate(report, took) }

func toGate(report *gatev1.Report, took time.Duration) gateJSON {
	t := count(report)
	gate := gateJSON{
		Name: report.GetName(), Verdict: VerdictName(report.GetVerdict()), Reason: report.GetReason(), Partial: report.GetPartial(),
		Passed: t.statuses[gatev1.Status_STATUS_PASSED], Failed: t.statuses[gatev1.Status_STATUS_FAILED],
		NotGraded: t.statuses[gatev1.Status_STATUS_NOT_GRADED], Skipped: t.statuses[gatev1.Status_STATUS_SKIPPED],
		Model: strings.Join(t.models, ", "), Dummy: t.dummy(), BundleDigest: report.GetBundleDigest(), SuiteDigest: report.GetSuiteDigest(),
		DurationMS: took.Milliseconds(), ToolCalls: t.toolCalls, Usage: toUsage(t.usage), Scenarios: []scenarioJSON{},
	}
	for _, lane := range report.GetLanes() {
		scenarios := each(lane.GetScenarios(), func(s *gatev1.ScenarioResult) scenarioJSON {
			return scenarioJSON{s.GetName(), statusName(s.GetStatus()), s.GetSkipped() + whyNotGraded(s), lane.GetAgent(), s.GetPack(), each(s.GetAttempts(), toAttempt)}
		})
		if lane.GetFallback() {
			gate.Fallbacks = append(gate.Fallbacks, fallbackJSON{
				lane.GetAgent(), lane.GetModel(), modelname.IsDummy(lane.GetModel()), VerdictName(lane.GetVerdict()), lane.GetReason(), scenarios,
			})
		} else {
			gate.Scenarios = append(gate.Scenarios, scenarios...)
		}
	}
	return gate
}

func toUsage(u *modelv1.Usage) *usageJSON {
	return &usageJSON{u.GetInputTokens(), u.GetOutputTokens(), u.GetCachedInputTokens(), json.Number(dollars(u)), u.GetUnpriced()}
}

func toAttempt(a *gatev1.Attempt) attemptJSON {
	attempt := attemptJSON{
		Status: statusName(a.GetStatus()), Critical: a.GetCritical(), Interruption: a.GetInterruption(),
		Checks: each(a.GetChecks(), func(c *gatev1.Check) checkJSON {
			return checkJSON{c.GetLabel(), c.GetSource(), Where(c.GetLocation()), c.GetTurn(), c.GetCritical(), c.GetPassed(), c.GetExpected(), c.GetActual()}
		}),
		Changes: each(a.GetChanges(), toChange), TotalChanges: a.GetTotalChanges(), UnassertedTables: a.GetUnassertedTables(),
		Trace: each(a.GetTrace(), toStep), Usage: toUsage(a.GetUsage()), LatencyMS: float64(a.GetLatencyMicros()) / 1000,
	}
	if judge := a.GetJudgement(); judge != nil {
		attempt.Judge = &judgeJSON{judge.GetModel(), statusName(judge.GetStatus()), judge.GetReason()}
	}
	return attempt
}

func toChange(c *twinv1.Change) changeJSON {
	values := func(row *twinv1.Row) map[string]*string {
		object := map[string]*string{}
		for i, cell := range row.GetCells() {
			object[c.GetColumns()[i]] = cell.Text
		}
		return object
	}
	kind := strings.ToLower(strings.TrimPrefix(c.GetKind().String(), "CHANGE_KIND_"))
	return changeJSON{c.GetTable(), kind, c.GetCommand(), values(c.GetBefore()), values(c.GetAfter()), append([]int32{}, c.GetCalls()...)}
}

func toStep(s *gatev1.Step) stepJSON {
	step := stepJSON{Type: "user", Turn: s.GetTurn(), LatencyMS: float64(s.GetLatencyMicros()) / 1000, Text: s.GetUser()}
	if model := s.GetModel(); model != nil {
		step.Type, step.Text, step.Model, step.Usage, step.Error = "model", model.GetText(), model.GetModel(), toUsage(model.GetUsage()), model.GetError()
	}
	if call := s.GetCall(); call != nil {
		step.Type, step.Call, step.Tool, step.Outcome = "tool", call.GetNumber(), call.GetTool(), toolcall.OutcomeName(call.GetOutcome())
		step.Policy, step.ApprovalRequested, step.Requests = call.GetPolicy(), call.GetApprovalRequested(), call.GetRequests()
		if step.Args = call.GetArguments(); json.Valid([]byte(call.GetArguments())) {
			step.Args = json.RawMessage(call.GetArguments())
		}
		if step.Error = call.GetResult(); call.GetOutcome() == gatev1.Outcome_OUTCOME_OK && json.Valid([]byte(call.GetResult())) {
			step.Result, step.Error = json.RawMessage(call.GetResult()), ""
		}
	}
	return step
}
