package compile

import (
	"cmp"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
)

// followSensitive freezes where the schema and the tools take the sensitive columns, and tells the
// suite which columns of its invariants come from them.
func (b *targetBuilder) followSensitive() {
	database, s := &b.Bundle.Database, b.schema
	if len(database.Sensitive) == 0 || !s.loaded() {
		return
	}
	var statements []string
	for _, t := range b.Bundle.Tools {
		for _, step := range slices.Concat(t.SQL, cmp.Or(t.Twin, &bundle.Body{}).SQL) {
			statements = append(statements, step.SQL)
		}
	}
	database.SensitiveSources, s.err = lineage.Discover(s.ctx, s.conn, database.Sensitive, statements)
	tracer := lineage.New(database.Sensitive, database.SensitiveSources)
	for _, invariant := range b.Suite.GetInvariants() {
		sql := invariant.GetSql()
		traced := tracer.Trace(sql)
		if !traced.Reads {
			continue
		}
		var names []string
		if description, _ := s.describe(sql); description != nil {
			for _, field := range description.Fields {
				names = append(names, field.Name)
			}
		}
		for i, taint := range traced.Fields(names) {
			if taint.Any() && !slices.Contains(b.Suite.GetSensitiveFields(), names[i]) {
				b.Suite.SensitiveFields = append(b.Suite.SensitiveFields, names[i])
			}
		}
	}
}
