package view

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// A tone is a colour with its icon, so that colour alone never carries a meaning.
type tone string

const (
	good  tone = "good"
	bad   tone = "bad"
	warn  tone = "warn"
	busy  tone = "busy"
	plain tone = "plain"
)

// A mark is a state as a person reads it.
type mark struct {
	tone tone
	text string
}

// toneOf goes by the name of a state, in any of the API's enums.
func toneOf(name string) tone {
	switch strings.ToLower(name) {
	case "passed", "live", "ok", "done", "answered", "running", "ingested", "unchanged":
		return good
	case "failed", "blocked", "rejected", "refused", "denied", "error", "invalid", "broken":
		return bad
	case "not_graded", "inconclusive", "unknown", "pending", "awaiting_approval", "held":
		return warn
	case "gating", "starting", "approved", "executing":
		return busy
	}
	return plain
}

func named(name string) mark { return mark{toneOf(name), label(name)} }

// enum spells a value whose name has a prefix such as CALL_STATE_.
func enum(value interface{ String() string }) mark {
	name := value.String()
	if _, rest, found := strings.Cut(name, "_STATE_"); found {
		return named(rest)
	}
	_, rest, _ := strings.Cut(name, "_")
	return named(rest)
}

func statusMark(status gatev1.Status) mark {
	if status == gatev1.Status_STATUS_UNSPECIFIED {
		return mark{busy, "Waiting"}
	}
	return enum(status)
}

// runMark is for one run of a scenario, which cannot be waiting once its gate is over.
func runMark(gate *registryv1.Gate, status gatev1.Status) mark {
	return statusMark(
		when(gate.GetFinished() && status == gatev1.Status_STATUS_UNSPECIFIED, gatev1.Status_STATUS_NOT_GRADED, status),
	)
}

func verdictMark(verdict gatev1.Verdict) mark {
	name := reportjson.VerdictName(verdict)
	return mark{toneOf(name), name}
}

func gateMark(gate *registryv1.Gate) mark {
	switch {
	case !gate.GetFinished():
		return mark{busy, "Running"}
	case gate.GetVerdict() == gatev1.Verdict_VERDICT_UNSPECIFIED:
		return mark{bad, "Invalid"}
	case gate.GetCheck():
		return mark{plain, "A check's plays"}
	}
	return verdictMark(gate.GetVerdict())
}

func stateMark(state registryv1.VersionState) mark {
	if state == registryv1.VersionState_VERSION_STATE_LIVE {
		return mark{good, "LIVE"}
	}
	return enum(state)
}

func outcomeMark(outcome string) mark {
	return when(outcome == "running", mark{busy, "Running"}, named(outcome))
}

func (t trace) callMark(call *gatev1.CallStep) mark {
	switch call.GetOutcome() {
	case gatev1.Outcome_OUTCOME_OK:
		return mark{good, when(call.GetApprovalRequested(), t.approved, "OK")}
	case gatev1.Outcome_OUTCOME_UNSPECIFIED:
		return mark{busy, "Under way"}
	}
	return enum(call.GetOutcome())
}

func containerMark(state registryv1.ContainerState) mark {
	return when(state == registryv1.ContainerState_CONTAINER_STATE_ABSENT, mark{plain, "Not running"}, enum(state))
}

// serverMark does not call a server plainly running while some of its tools are away.
func serverMark(server *registryv1.Container) mark {
	if server.GetState() == registryv1.ContainerState_CONTAINER_STATE_RUNNING && len(server.GetUnavailable()) > 0 {
		return mark{warn, "Degraded"}
	}
	return containerMark(server.GetState())
}

func riskMeaning(level string) string {
	switch level {
	case "L0":
		return "No I/O"
	case "L1":
		return "Searches, or reads"
	case "L2":
		return "Reads data"
	case "L3":
		return "Writes data, or reaches listed hosts"
	case "L4":
		return "Reaches any host"
	}
	return "Destructive"
}
