package compile

import (
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// addLanes puts the chosen scenarios in the suite, and in a lane for each model.
func (b *targetBuilder) addLanes(scenarios []*gatev1.Scenario, lane *gatev1.Lane, models []bundle.Model) {
	if b.request.GetCheck() {
		return
	}
	for _, s := range b.inOrder(scenarios) {
		if key := reportjson.CheckKey(b.Plan.GetName(), s.GetAgent(), s.GetName()); s.GetSkipped() == "" {
			b.Plan.Release.Checks[key] = b.fingerprints[position(s.GetLocation())] + b.allowedFingerprint(s.GetAgent()) + fixturesOf(s)
		}
		if b.names = append(b.names, s.GetName()); !b.chosen(s) {
			b.Plan.Partial = true
			continue
		}
		lane.Scenarios = append(
			lane.Scenarios,
			&gatev1.ScenarioResult{
				Name:        s.GetName(),
				Pack:        s.GetPack(),
				Skipped:     s.GetSkipped(),
				Index:       int32(len(b.Suite.GetScenarios())),
				Fingerprint: b.substance(s),
			},
		)
		b.Suite.Scenarios = append(b.Suite.Scenarios, s)
	}
	for i, model := range models {
		if len(lane.GetScenarios()) > 0 {
			each := proto.CloneOf(lane)
			each.Model, each.Fallback = model.Name, i > 0
			b.Plan.Lanes = append(b.Plan.Lanes, each)
		}
	}
}

// addToolLane adds tools' tests, which need no model and must all pass.
func (b *targetBuilder) addToolLane(tests []*gatev1.Scenario) {
	b.addLanes(tests, &gatev1.Lane{MinPassRate: "1", Runs: 1}, []bundle.Model{{}})
}

// inOrder brings forward those that the request wants first.
func (b *targetBuilder) inOrder(scenarios []*gatev1.Scenario) []*gatev1.Scenario {
	rank := map[string]int{}
	for _, name := range b.request.GetFirst() {
		rank[name] = -1
	}
	return slices.SortedStableFunc(
		slices.Values(scenarios),
		func(x, y *gatev1.Scenario) int { return rank[x.GetName()] - rank[y.GetName()] },
	)
}

func (b *targetBuilder) chosen(s *gatev1.Scenario) bool {
	if b.request.GetExplore() != nil {
		return s.GetSearch() != nil
	}
	if files := b.request.GetOnlyFiles(); len(files) > 0 && !slices.Contains(files, s.GetLocation().GetPath()) {
		for _, glob := range b.request.GetOnly() {
			b.matched[glob] = true
		}
		return false
	}
	chosen := len(b.request.GetOnly()) == 0 && (!b.request.GetToolsOnly() || s.GetCall() != nil)
	// To a glob, a slash in a name is a character like any other.
	flat := strings.NewReplacer("/", "\x00").Replace
	for _, glob := range b.request.GetOnly() {
		for _, name := range []string{s.GetName(), s.GetPack() + "/" + s.GetName()} {
			if ok, _ := path.Match(flat(glob), flat(name)); (ok || glob == name) &&
				(name == s.GetName() || strings.Contains(glob, "/")) {
				chosen, b.matched[glob] = true, true
			}
		}
	}
	return chosen
}

func (b *targetBuilder) checkSelection() {
	for _, glob := range b.request.GetOnly() {
		if !b.matched[glob] && !b.project.Incomplete {
			b.Add(yamldoc.Pos{}, "--only %q matches no scenario%s", glob, suggest.Hint(glob, b.names))
		}
	}
	attempts := 0
	for _, lane := range b.Plan.GetLanes() {
		attempts += len(lane.GetScenarios()) * int(lane.GetRuns())
	}
	if attempts > mostAttempts {
		b.Add(yamldoc.Pos{}, "the gate would make %d attempts, more than the limit of %d", attempts, mostAttempts)
	}
}
