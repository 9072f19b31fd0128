package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// allowances compiles a list of may_change, or database.ignore.
func (c *compiler) allowances(sources []project.Allowance) []*gatev1.Allowance {
	var compiled []*gatev1.Allowance
	for _, a := range sources {
		kind := "table"
		if a.Node.Kind != yamldoc.Scalar {
			kind = c.oneOf(a.Node, "an entry", "table", "tool", "notify", "sequence", "ddl")
		}
		if kind == "" {
			continue
		}
		name := map[string]text{"table": a.Table, "tool": a.Tool, "notify": a.Notify, "sequence": a.Sequence, "ddl": a.DDL}[kind]
		allowance := &gatev1.Allowance{
			Kind: gatev1.AllowanceKind(gatev1.AllowanceKind_value["ALLOWANCE_KIND_"+strings.ToUpper(kind)]),
			Name: name.Value, Source: a.Node.Flow(),
		}
		c.checkAllowanceKeys(a, kind)
		switch kind {
		case "table":
			c.allowRows(allowance, a)
		case "tool":
			matching(c, "tool", name, slices.Collect(maps.Keys(c.scenarioTools())))
		case "sequence", "ddl":
			allowance.Name = strings.TrimPrefix(name.Value, "public.")
		}
		compiled = append(compiled, allowance)
	}
	return compiled
}

// checkAllowanceKeys refuses an empty restriction, which would allow more than it seems to.
func (c *compiler) checkAllowanceKeys(a project.Allowance, kind string) {
	for key, length := range map[string]int{"columns": len(a.Columns), "where": len(a.Where), "change": len(a.Change)} {
		switch value := a.Node.Get(key); {
		case value == nil:
		case kind != "table":
			c.Add(value.Pos, "%s does not go with %s", key, kind)
		case length == 0:
			c.Add(value.Pos, "%s is empty; leave it out to allow any", key)
		}
	}
}

func (c *compiler) allowRows(allowance *gatev1.Allowance, a project.Allowance) {
	allowance.Columns, allowance.Changes = yamldoc.Values(a.Columns), yamldoc.Values(a.Change)
	for _, change := range a.Change {
		if c.checkChangeKind(change); len(a.Columns) > 0 && change.Value != "updated" {
			c.Add(change.Pos, "columns limits an update; allow %s rows in an entry of their own", change.Value)
		}
	}
	if !c.schema.loaded() {
		return
	}
	var tables []*twinv1.Table
	if !strings.ContainsAny(a.Table.Value, "*?") {
		if tables = append(tables, c.schema.written(a.Table)); tables[0] == nil {
			return
		}
		allowance.Name = tables[0].GetName()
	} else {
		allowance.Name = strings.TrimPrefix(a.Table.Value, "public.")
		for _, name := range matching(c, "table", text{Pos: a.Table.Pos, Value: allowance.GetName()}, slices.Sorted(maps.Keys(c.schema.tables))) {
			tables = append(tables, c.schema.tables[name])
		}
	}
	for _, glob := range a.Columns {
		var columns []string
		for _, table := range tables {
			columns = append(columns, columnNames(table)...)
		}
		matching(c, "column", glob, columns)
	}
	if len(a.Where) > 0 && len(tables) > 0 {
		allowance.Where = c.filters(tables, a)
	}
}

// filters compiles an entry's where for each of the tables that has its columns.
func (c *compiler) filters(tables []*twinv1.Table, a project.Allowance) (filters []*gatev1.RowFilter) {
	fitting := slices.DeleteFunc(slices.Clone(tables), func(table *twinv1.Table) bool {
		return slices.ContainsFunc(a.Where, func(entry yamldoc.Entry[node]) bool { return findColumn(table, entry.Key.Value) == nil })
	})
	if len(fitting) == 0 {
		fitting = tables[:1] // Compiling it names the unknown column.
	}
	for _, table := range fitting {
		sql := &sqlBuilder{compiler: c}
		condition, used := sql.where(table, a.Where)
		if filter := sql.filter(table, condition, used); filter != nil {
			c.checkComparable(filter.GetQuery(), used, a.Node.Pos, "")
			filters = append(filters, filter)
		}
	}
	return filters
}

// matching returns the names that a glob matches, and reports it if there are none.
func matching(c *compiler, kind string, glob text, names []string) []string {
	matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !match.Match(name, glob.Value) })
	if len(matched) == 0 && !c.project.Incomplete {
		c.unknown(kind, glob, names)
	}
	return matched
}

// allowedFingerprint stands for what the project and an agent allow in every scenario. It is empty if that is nothing.
func (b *targetBuilder) allowedFingerprint(agent string) string {
	var lists [2]string
	for i, list := range [2][]*gatev1.Allowance{b.Suite.GetIgnore(), b.Suite.GetMayChange()[agent].GetEntries()} {
		for _, allowance := range list {
			lists[i] += allowance.GetSource()
		}
	}
	if lists == [2]string{} {
		return ""
	}
	return fingerprint(lists[0] + "\n" + lists[1])
}
