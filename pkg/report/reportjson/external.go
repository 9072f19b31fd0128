package reportjson

import "github.com/shipyard-dev/shipyard/pkg/pb/gatev1"

// ExternalNote goes with every verdict on an external agent.
const ExternalNote = "Shipyard did not run the agent's own side, and saw only its replies and what it did to the twin."

// External is on the report of an agent that runs outside Shipyard.
type External struct {
	CodeDigest string `json:"code_digest"`
	Note       string `json:"note"`
}

func externalOf(report *gatev1.Report) *External {
	if report.GetCodeDigest() == "" {
		return nil
	}
	return &External{report.GetCodeDigest(), ExternalNote}
}
