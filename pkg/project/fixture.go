package project

import (
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// FixturesFolder holds the setups that scenarios share.
const FixturesFolder = "fixtures"

// A Fixture is written as a scenario's setup is.
type Fixture = []yamldoc.Entry[[]node]

// Fixture reads one. It is nil if there is none of that name, or its file could not be read.
func (p *Project) Fixture(name string) *Fixture {
	if f := p.fixtures[name]; f != nil {
		return one[Fixture](p, []file{f}, f.GetPath())
	}
	return nil
}

// Fixtures lists their names.
func (p *Project) Fixtures() []string { return slices.Sorted(maps.Keys(p.fixtures)) }
