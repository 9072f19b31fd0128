package compile

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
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
