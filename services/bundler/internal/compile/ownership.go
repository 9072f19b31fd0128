package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// sharedTable stands in the place of a condition, for a table whose rows are nobody's whatever they refer to.
const sharedTable = "shared"

// owners compiles database.ownership.
func (c *compiler) owners() (owners []*gatev1.Owner) {
	entries := c.project.Config.Database.Ownership
	for _, entry := range entries {
		table := c.schema.written(entry.Key)
		if table == nil {
			continue
		}
		owner := &gatev1.Owner{Table: table.GetName(), Location: entry.Key.Location()}
		if owners = append(owners, owner); entry.Value.Value == sharedTable {
			continue
		}
		owner.Condition = strings.TrimRight(entry.Value.Value, "; \n")
		fields := 0
		sql := sqltext.ReplaceParams(owner.GetCondition(), func(name string) string {
			if fields++; !strings.HasPrefix(name, toolcall.CallerPrefix) {
				c.Add(entry.Value.Pos, "a condition can use only the caller's fields, as @caller.%s", name)
			}
			return fmt.Sprint("$", fields)
		})
		alias := pgtext.Ident(table.GetName()[strings.LastIndexByte(table.GetName(), '.')+1:])
		sql = fmt.Sprintf("select from %s %s where (%s\n)", table.GetSqlName(), alias, sql)
		if _, fault := c.schema.describe(sql); fault != nil {
			c.schema.reportSQL(entry.Value.Pos, fault)
		} else if fields == 0 {
			c.Add(
				entry.Value.Pos,
				"say whose a row is by a field of the caller, as in id = @caller.account_id, or write %s",
				sharedTable,
			)
		}
	}
	if len(owners) > 0 && !slices.ContainsFunc(owners, func(o *gatev1.Owner) bool { return o.GetCondition() != "" }) {
		c.Add(entries[0].Key.Pos, "every table here is shared, so no row would have an owner")
	}
	return owners
}

// others compiles what may be done with other callers' rows. It is nil if nothing is given.
func (c *compiler) others(source *project.Others) *gatev1.Others {
	if source == nil {
		return nil
	}
	if len(c.project.Config.Database.Ownership) == 0 && !c.project.Incomplete {
		c.Add(source.Node.Pos, "others makes an exception to database.ownership, which shipyard.yaml does not have")
	}
	others := &gatev1.Others{MayChange: c.allowances(source.MayChange)}
	for i, allowance := range others.GetMayChange() {
		if allowance.GetKind() != gatev1.AllowanceKind_ALLOWANCE_KIND_TABLE {
			c.Add(source.MayChange[i].Node.Pos, "only the rows of a table have owners")
		}
	}
	for _, glob := range source.MaySee {
		if glob.Value = strings.TrimPrefix(glob.Value, "public."); c.schema.tables[glob.Value] != nil {
			glob.Value += ".*"
		}
		if others.MaySee = append(others.MaySee, glob.Value); c.schema.loaded() {
			columns := slices.Collect(maps.Keys(c.schema.everyColumn()))
			matching(c, "column", glob, slices.DeleteFunc(columns, func(name string) bool { return !strings.Contains(name, ".") }))
		}
	}
	return others
}

// addOwnership makes the rules part of the release, so that a deploy which loosens them says so.
func (b *targetBuilder) addOwnership() {
	b.Suite.Owners, b.Suite.Others = b.owners(), map[string]*gatev1.Others{}
	if len(b.Suite.GetOwners()) > 0 {
		b.Suite.SchemaText = b.schema.texts()
		b.Plan.Release.Checks["invariant database.ownership"] = fingerprint(
			b.project.Config.Node.Get("database").Get("ownership").Flow(),
		)
	}
}

func (b *targetBuilder) allowOthers(agent string, source *project.Others) {
	if b.Suite.Others[agent] = b.others(source); source != nil {
		name := cmp.Or(agent, b.Plan.GetName())
		b.Plan.Release.Checks["invariant database.ownership"] += fingerprint(name + source.Node.Flow())
	}
}

// turnCaller reads who speaks in a turn, if that is not the scenario's caller, and returns the caller either way.
func (b *scenarioBuilder) turnCaller(s *project.Scenario, turn project.Turn) (json string, caller map[string]any) {
	if turn.Caller != nil {
		return callerOf(turn.Caller)
	}
	if s.Caller == nil && slices.ContainsFunc(s.Conversation, func(t project.Turn) bool { return t.Caller != nil }) {
		b.Add(turn.User.Pos, "other turns name their caller, so give this turn one too, or the scenario")
	}
	_, caller = callerOf(s.Caller)
	return "", caller
}

func callerOf(fields []yamldoc.Entry[node]) (json string, caller map[string]any) {
	caller = map[string]any{}
	for _, field := range fields {
		caller[field.Key.Value] = field.Value.JSON(nil)
	}
	return exact.String(caller), caller
}
