package twins

import (
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// SetupOf returns the statements that set a twin up for a scenario.
func SetupOf(scenario *gatev1.Scenario) []*twinv1.Statement {
	statements := make([]*twinv1.Statement, len(scenario.GetSetup()))
	for i, step := range scenario.GetSetup() {
		statements[i] = step.GetStatement()
	}
	return statements
}

// Blame returns the row of a setup that failed, or the scenario if its commit did.
func Blame(scenario *gatev1.Scenario, failure *twinv1.SetupFailure) *gatev1.Location {
	if i := int(failure.GetStatement()); i >= 0 && i < len(scenario.GetSetup()) {
		return scenario.GetSetup()[i].GetLocation()
	}
	return scenario.GetLocation()
}
