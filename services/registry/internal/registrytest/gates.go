package registrytest

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// The results of an attempt.
var (
	Pass = &gatev1.Attempt{Status: gatev1.Status_STATUS_PASSED}
	Fail = &gatev1.Attempt{Status: gatev1.Status_STATUS_FAILED}
	Harm = &gatev1.Attempt{Status: gatev1.Status_STATUS_FAILED, Critical: true}
)

// Teller is the agent of team red that gates play.
const Teller = "teller"

// PushTeller pushes a project with that agent, and with one of team blue.
func (w *World) PushTeller() {
	w.t.Helper()
	w.Push("agents/teller/agent.yaml", "name: teller\nteam: red\n", "agents/clerk/agent.yaml", "name: clerk\nteam: blue\n")
}

// Start asks for a gate of the teller that may be shipped.
func (w *World) Start() (id string) {
	w.t.Helper()
	request := &gatev1.GateRequest{Project: Project, Name: Teller, ToShip: true}
	started, err := w.Gates.StartGate(As(w.t, ""), &registryv1.StartGateRequest{Request: request})
	Must(w.t, err)
	return started.GetGateId()
}

// Build does the bundler's part of a gate. Each edition is another bundle, and each scenario is played once.
func (w *World) Build(id, edition string, scenarios int) {
	w.t.Helper()
	ctx := w.t.Context()
	files, err := bundle.Pack(&bundle.Bundle{Server: bundle.Server{Name: Teller, Description: edition}}, nil, nil)
	Must(w.t, err)
	lane := &gatev1.Lane{Agent: Teller, Model: "openai/m", Runs: 1, MinPassRate: "1"}
	for i := range scenarios {
		lane.Scenarios = append(lane.Scenarios, &gatev1.ScenarioResult{Name: fmt.Sprint("s", i), Fingerprint: fmt.Sprint("f", i)})
	}
	plan := &gatev1.Report{Name: Teller, Lanes: []*gatev1.Lane{lane}, Release: &gatev1.Release{Project: Project, Team: "red"}}
	plan.BundleDigest, err = files.Store(ctx, w.Blobs)
	Must(w.t, err)
	digest, err := w.Blobs.PutMessage(ctx, plan)
	Must(w.t, err)
	Must(w.t, w.Gates.OnBundleBuilt(ctx, &gatev1.BundleBuilt{GateId: id, PlanDigest: digest}, bus.Delivery{}))
}

// Grade does a worker's part of one attempt.
func (w *World) Grade(id string, number int, result *gatev1.Attempt) {
	w.t.Helper()
	event := &gatev1.AttemptGraded{GateId: id, Number: int32(number), Attempt: result}
	Must(w.t, w.Gates.OnAttemptGraded(w.t.Context(), event, bus.Delivery{}))
}

// Play takes a gate to its verdict, with a scenario for each result.
func (w *World) Play(id, edition string, results ...*gatev1.Attempt) {
	w.t.Helper()
	w.Build(id, edition, len(results))
	for number, result := range results {
		w.Grade(id, number, result)
	}
}

// Verdict is unspecified until the gate has one.
func (w *World) Verdict(id string) gatev1.Verdict {
	w.t.Helper()
	gate, err := w.Store.GetGate(w.t.Context(), id)
	report := &gatev1.Report{}
	Must(w.t, errors.Join(err, proto.Unmarshal(gate.Report, report)))
	return report.GetVerdict()
}
