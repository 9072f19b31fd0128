package reportjson

import (
	"time"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A Deployment is a gate's report, and what became of its version.
type Deployment struct {
	Gate
	Version     int32    `json:"version"`
	State       string   `json:"state"`
	StateReason string   `json:"state_reason,omitempty"`
	LiveVersion *int32   `json:"live_version"`
	Sandbox     bool     `json:"sandbox"`
	Warnings    []string `json:"warnings"`
	Drift       []string `json:"drift"`
}

// OfDeployment adds the version to the shape of a gate's report.
func OfDeployment(report *gatev1.Report, now *registryv1.GetVersionResponse, took time.Duration) Deployment {
	v := now.GetVersion()
	return Deployment{
		OfGate(report, took), v.GetNumber(), plainjson.Enum(v.GetState()), v.GetReason(), LiveVersion(now.GetLiveVersion()),
		v.GetSandbox(),
		append([]string{}, v.GetWarnings()...), append([]string{}, v.GetDrift()...),
	}
}

// LiveVersion is null in JSON if there is none.
func LiveVersion(number int32) *int32 {
	if number == 0 {
		return nil
	}
	return &number
}

// OfRun gives a run its public shape, with a trace like an attempt's.
func OfRun(response *registryv1.GetRunResponse) map[string]any {
	object := plainjson.Of(response)
	object["trace"] = each(response.GetTrace(), toStep)
	return object
}
