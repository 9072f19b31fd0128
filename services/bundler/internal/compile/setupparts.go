package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// setupStatements change rows, and nothing about the twin or its journal.
var setupStatements = []string{"INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "SELECT", "CALL", "REFRESH"}

// setupParts gathers the rows and the SQL of a setup and its fixtures.
type setupParts struct {
	*compiler
	rows  []*setupRow
	sql   []*gatev1.SetupStep
	byKey map[string]*setupRow
	used  []string
}

// isKeyword tells sql and fixture from tables of those names, whose rows are mappings.
func isKeyword(entry yamldoc.Entry[[]node], keyword string) bool {
	return entry.Key.Value == keyword && len(entry.Value) > 0 &&
		!slices.ContainsFunc(entry.Value, func(n node) bool { return n.Kind != yamldoc.Scalar })
}

// add takes fixtures first, so that the setup's own rows can change theirs.
func (p *setupParts) add(entries project.Fixture) {
	for _, entry := range entries {
		for _, n := range entry.Value {
			if isKeyword(entry, "fixture") && !slices.Contains(p.used, n.Text) {
				p.used = append(p.used, n.Text)
				p.add(p.fixture(text{Pos: n.Pos, Value: n.Text}))
			}
		}
	}
	own := map[string]yamldoc.Pos{}
	for _, entry := range entries {
		switch {
		case isKeyword(entry, "sql"):
			p.addSQL(entry.Value)
		case !isKeyword(entry, "fixture"):
			p.addRows(entry, own)
		}
	}
}

// fixture reads each file once.
func (c *compiler) fixture(name text) project.Fixture {
	if _, read := c.schema.fixtures[name.Value]; read {
		return c.schema.fixtures[name.Value]
	}
	if fixture := c.project.Fixture(name.Value); fixture != nil {
		c.schema.fixtures[name.Value] = *fixture
	} else if !slices.Contains(c.project.Fixtures(), name.Value) {
		c.unknown("fixture", name, c.project.Fixtures())
	}
	return c.schema.fixtures[name.Value]
}

func (p *setupParts) addRows(entry yamldoc.Entry[[]node], own map[string]yamldoc.Pos) {
	table := p.schema.written(entry.Key)
	if table == nil {
		return
	}
	for _, n := range entry.Value {
		row := p.setupRow(table, n)
		key := row.key(table.GetPrimaryKey())
		if key == "" {
			p.rows = append(p.rows, row)
			continue
		}
		key = table.GetName() + key
		if first, repeated := own[key]; repeated {
			p.Add(n.Pos, "this row has the same primary key as the one on line %d", first.Line)
		}
		if own[key] = n.Pos; p.byKey[key] != nil {
			maps.Copy(p.byKey[key].values, row.values)
		} else {
			p.rows, p.byKey[key] = append(p.rows, row), row
		}
	}
}

func (p *setupParts) addSQL(scripts []node) {
	for _, script := range scripts {
		for _, statement := range sqltext.Split(script.Text) {
			if words := append(sqltext.Keywords(statement.SQL, 1), ""); !slices.Contains(setupStatements, words[0]) {
				p.Add(script.Pos, "setup's SQL can only change rows, not %s; put that in database.twin_schema", words[0])
			}
			p.sql = append(p.sql, &gatev1.SetupStep{Statement: &twinv1.Statement{Sql: statement.SQL}, Location: script.Location()})
		}
	}
}

// fixturesOf is a fingerprint of what a scenario takes from fixtures, or "" if it takes nothing.
func fixturesOf(s *gatev1.Scenario) (all string) {
	for _, step := range s.GetSetup() {
		if strings.HasPrefix(step.GetLocation().GetPath(), project.FixturesFolder+"/") {
			all = fingerprint(all + exact.String(step.GetStatement()))
		}
	}
	return all
}
