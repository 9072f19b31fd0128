package reportjson

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// ExternalNote goes with every verdict on an external agent.
const ExternalNote = "The agent is the team's own program, and what it does by itself passes through no policy."

// External is on the report of an agent that runs outside Shipyard.
type External struct {
	CodeDigest string `json:"code_digest"`
	// Models are those that it asked through Shipyard.
	Models []string `json:"models"`
	Note   string   `json:"note"`
}

func externalOf(report *gatev1.Report) *External {
	if report.GetCodeDigest() == "" {
		return nil
	}
	return &External{report.GetCodeDigest(), append([]string{}, report.GetObserved().GetModels()...), ExternalNote}
}

// ModelOf names the model that played a lane. For an external agent that is the one it was seen to ask.
func ModelOf(report *gatev1.Report, lane *gatev1.Lane) string {
	switch asked := report.GetObserved().GetModels(); {
	case lane.GetAgent() == "" || modelname.IsDummy(lane.GetModel()):
	case report.GetModelUnknown():
		return "unknown"
	case lane.GetModel() == bundle.OwnModel && len(asked) > 0:
		return strings.Join(asked, ", ")
	}
	return lane.GetModel()
}
