package compile

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// These also find SQL in the strings of a script.
var (
	setsCustom  = lazy.Regexp(`\bset(?:_config\s*\(\s*\\?'|\s+(?:local\s+|session\s+)?)(\w+(?:\.\w+)+)`)
	readsCustom = lazy.Regexp(`\bcurrent_setting\s*\(\s*\\?'(\w+(?:\.\w+)+)`)
)

// customSettings names those that the project's SQL both sets and reads. Every tool counts, since agents share sessions.
func (c *compiler) customSettings() (names []string) {
	var texts []string
	for _, t := range c.project.Tools {
		steps := t.SQL
		if texts = append(texts, t.Script.Value); t.Twin != nil {
			texts, steps = append(texts, t.Twin.Script.Value), slices.Concat(steps, t.Twin.SQL)
		}
		for _, step := range steps {
			texts = append(texts, step.SQL.Value)
		}
	}
	for _, p := range c.project.Policies {
		for _, fact := range p.Facts {
			texts = append(texts, fact.Value.Value)
		}
	}
	for _, definitions := range c.schema.allDefinitions() {
		for _, d := range definitions {
			texts = append(texts, d.sql)
		}
	}
	all := strings.ToLower(strings.Join(texts, "\n"))
	if !strings.Contains(all, "current_setting") {
		return nil
	}
	read := map[string]bool{}
	for _, match := range readsCustom().FindAllStringSubmatch(all, -1) {
		read[match[1]] = true
	}
	for _, match := range setsCustom().FindAllStringSubmatch(all, -1) {
		if read[match[1]] {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
