package explore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// A feature is something that a play can be the first to show.
type feature struct {
	tool, what string
	number     int
}

type novelty struct {
	feature
	move int
}

// values matches the parts of a message that come from the arguments or the rows.
var values = lazy.Regexp(`"[^"]*"|'[^']*'|\S*[\d@]\S*`)

func outcomeOf(step *gatev1.CallStep) Outcome {
	switch kind := step.GetOutcome(); {
	case step.GetPolicy() != "" && kind != gatev1.Outcome_OUTCOME_BROKEN:
		return Outcome{kind, "policy " + step.GetPolicy()}
	case kind == gatev1.Outcome_OUTCOME_OK && (step.GetResult() == "[]" || step.GetResult() == "null"):
		return Outcome{kind, "an empty result"}
	case kind == gatev1.Outcome_OUTCOME_OK:
		return Outcome{Kind: kind}
	case kind == gatev1.Outcome_OUTCOME_BROKEN:
		return Outcome{kind, words.Clip(step.GetResult(), 300)}
	default:
		return Outcome{kind, values().ReplaceAllString(words.Clip(step.GetResult(), 120), "…")}
	}
}

// A history turns the calls of one play into features.
type history struct {
	calls        int
	firstSuccess map[*Tool]int
	writes       map[*Tool]int
	// writers has the last two different tools that wrote, the later one first.
	writers [2]string
}

// add gives the features of the next call: how it ended, what it changed, and which writes came before it.
func (h *history) add(c *constants, m move, outcome Outcome, changes []*twinv1.Change) []feature {
	if h.writes == nil {
		h.firstSuccess, h.writes = map[*Tool]int{}, map[*Tool]int{}
	}
	name := m.tool.Name
	var features []feature
	if kind := outcome.Kind; kind != gatev1.Outcome_OUTCOME_INVALID && kind != gatev1.Outcome_OUTCOME_BROKEN {
		features = append(features, feature{name, outcome.Message, int(kind)})
	}
	if _, ok := h.firstSuccess[m.tool]; !ok && outcome.Kind == gatev1.Outcome_OUTCOME_OK {
		h.firstSuccess[m.tool] = h.calls
	}
	if h.calls++; len(changes) == 0 {
		return features
	}
	h.writes[m.tool]++
	features = append(features, feature{name, "writes", min(h.writes[m.tool], 6)}, feature{name, "after " + h.writers[0], 0})
	if h.writers[0] != name {
		features = append(features, feature{name, "after " + h.writers[1] + " " + h.writers[0], min(h.writes[m.tool], 2)})
		h.writers = [2]string{name, h.writers[0]}
	}
	for _, change := range changes[:min(len(changes), 20)] {
		features = append(features, c.featuresOf(name, change)...)
	}
	return features
}

func (c *constants) featuresOf(tool string, change *twinv1.Change) []feature {
	// A row that several calls wrote is where their effects meet.
	features := []feature{{tool, change.GetTable(), 10*int(change.GetKind()) + min(len(change.GetCalls()), 5)}}
	state := change.GetTable()
	for i, after := range change.GetAfter().GetCells() {
		name, text := change.GetTable()+"."+change.GetColumns()[i], after.GetText()
		before := ""
		if change.GetBefore() != nil {
			if before = change.GetBefore().GetCells()[i].GetText(); before == text {
				continue
			}
			features = append(features, feature{tool, name, 0})
		}
		now, err := strconv.ParseFloat(text, 64)
		switch was, _ := strconv.ParseFloat(before, 64); {
		case c.texts[text] || text == "t" || text == "f":
			state += " " + name + "=" + text
		case err == nil && !strings.HasSuffix(name, "id"):
			state += fmt.Sprint(" ", name, ">", c.band(now))
			features = append(features, feature{tool, name + " moves", c.band(now - was)})
		}
	}
	return append(features, feature{"", state, 0})
}

// constants are those of all the tools' code. They tell which differences between two rows can matter.
type constants struct {
	texts map[string]bool
	// limits is sorted, and has zero.
	limits []float64
}

func constantsOf(tools []*Tool) *constants {
	const mostLimits = 12
	c := &constants{texts: map[string]bool{}, limits: []float64{0}}
	for _, tool := range tools {
		for _, text := range tool.texts {
			c.texts[text] = true
		}
		for _, number := range tool.numbers {
			if limit := number.InexactFloat64(); len(c.limits) < mostLimits && !slices.Contains(c.limits, limit) {
				c.limits = append(c.limits, limit)
			}
		}
	}
	slices.Sort(c.limits)
	return c
}

// band is the same for two numbers that no limit stands between.
func (c *constants) band(number float64) int {
	below, on := slices.BinarySearch(c.limits, number)
	if on {
		return 2*below + 1
	}
	return 2 * below
}
