package compile

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
)

func (c *compiler) invariants() []*gatev1.Invariant {
	var invariants []*gatev1.Invariant
	for _, source := range c.project.Config.Invariants {
		sql, description := c.schema.query(source.SQL)
		if description != nil && len(description.Fields) == 1 && description.Fields[0].DataTypeOID == pgtype.BoolOID {
			c.Add(source.SQL.Pos, "an invariant selects the rows that break it, not true or false")
		}
		if description != nil {
			c.schema.refuseCutOff(source.SQL.Pos, sql)
		}
		invariants = append(invariants, &gatev1.Invariant{Label: source.Label.Value, Sql: sql, Location: source.SQL.Location()})
	}
	return invariants
}

// checkRuleExists keeps a scenario from outliving the rule that it is there for.
func (c *compiler) checkRuleExists(a project.Assertion) {
	var names []string
	for _, source := range c.project.Config.Invariants {
		sql := strings.TrimRight(source.SQL.Value, "; \n")
		names = append(names, checks.InvariantName(&gatev1.Invariant{Label: source.Label.Value, Sql: sql}))
	}
	if len(c.project.Config.Database.Ownership) > 0 {
		names = append(names, checks.OwnRowsOnly, checks.OwnDataOnly)
	}
	if !slices.Contains(names, a.Invariant.Value) {
		c.unknown("invariant", a.Invariant, names)
	}
	if a.Critical != nil && !*a.Critical {
		c.Add(a.Node.Pos, "an invariant is always critical")
	}
}
