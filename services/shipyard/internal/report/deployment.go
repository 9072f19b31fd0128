package report

import (
	"cmp"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// A Deployment is a gate's report, and what became of its version.
type Deployment struct {
	Report *gatev1.Report
	*registryv1.GetVersionResponse
}

// JSON gives it its public shape.
func (d Deployment) JSON(took time.Duration) any {
	return reportjson.OfDeployment(d.Report, d.GetVersionResponse, took)
}

// Deployment writes the report, and then where the version stands.
func (p *Printer) Deployment(d Deployment, took time.Duration) {
	p.Text(d.Report, took)
	p.Standing(d.GetVersionResponse)
}

// Standing says what became of a version, and what is live.
func (p *Printer) Standing(now *registryv1.GetVersionResponse) {
	v := now.GetVersion()
	for _, warning := range v.GetWarnings() {
		p.Line("%s this version %s", yellow("Warning:"), warning)
	}
	for _, drift := range v.GetDrift() {
		p.Line("%s in the live database, %s", yellow("Drift:"), drift)
	}
	switch {
	case v.GetState() == registryv1.VersionState_VERSION_STATE_LIVE && v.GetSandbox():
		p.Line("%s v%d is %s, on a sandbox: the project names no live database.", v.GetName(), v.GetNumber(), green("LIVE"))
		return
	case v.GetState() == registryv1.VersionState_VERSION_STATE_LIVE:
		p.Line("%s v%d is %s.", v.GetName(), v.GetNumber(), green("LIVE"))
		return
	case v.GetState() == registryv1.VersionState_VERSION_STATE_HELD:
		p.Line("%s v%d is not live: %s. To make it live, run: shipyard promote %[1]s", v.GetName(), v.GetNumber(), v.GetReason())
	default:
		p.Line("%s v%d is not live: %s.", v.GetName(), v.GetNumber(), cmp.Or(v.GetReason(), "it has been replaced already"))
	}
	if now.GetLiveVersion() > 0 {
		p.Line("v%d keeps serving.", now.GetLiveVersion())
	}
}
