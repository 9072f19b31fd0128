package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
)

// takeInventory lists what an agent's scenarios could exercise.
func (b *targetBuilder) takeInventory(agent bundle.Agent, scenarios []*gatev1.Scenario) {
	if b.Plan.GetInventory() == nil {
		b.Plan.Inventory = &gatev1.Inventory{}
	}
	inventory := b.Plan.GetInventory()
	if len(agent.Models) > 0 {
		inventory.Model, inventory.Price = agent.Models[0].Name, agent.Models[0].Request(agent.Sampling).GetPrice()
	}
	inventory.Tools = append(inventory.Tools, agent.AllTools()...)
	for _, name := range agent.Tools {
		tool := b.frozenTool(b.used[name])
		for _, table := range slices.Sorted(maps.Keys(tool.Writes())) {
			if b.schema.tables[table] != nil {
				inventory.WrittenTables = append(inventory.WrittenTables, table)
			}
		}
	}
	for _, p := range b.policies {
		if slices.ContainsFunc(p.Tools, func(name text) bool { return slices.Contains(agent.Tools, name.Value) }) {
			inventory.Policies = append(inventory.Policies, p.Name.Value)
		}
	}
	var vocabularies [][]string
	for _, s := range scenarios {
		vocabularies = append(vocabularies, search.Terms(wordsOf(s)))
	}
	for line := range strings.Lines(agent.Prompt) {
		terms := search.Terms(line)
		if line = strings.TrimSpace(line); len(terms) < 2 || strings.HasPrefix(line, "#") ||
			strings.HasPrefix(line, "Your goal: ") {
			continue
		}
		inventory.Instructions = append(
			inventory.Instructions,
			&gatev1.InstructionLine{Text: line, Mentioned: slices.ContainsFunc(vocabularies, func(words []string) bool {
				shared := len(slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return !slices.Contains(words, term) }))
				return shared >= 2 && 3*shared >= len(terms)
			})},
		)
	}
}

func wordsOf(s *gatev1.Scenario) string {
	words, assertions := []string{s.GetName()}, slices.Clone(s.GetAssertions())
	for _, turn := range s.GetTurns() {
		words, assertions = append(words, turn.GetUser(), turn.GetScript().GetReference().GetReply()),
			append(assertions, turn.GetAssertions()...)
	}
	for _, assertion := range assertions {
		words = append(words, assertion.GetLabel())
	}
	return strings.Join(words, " ")
}
