package grade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// mostNamedRows is how many keys a suggested where lists.
const mostNamedRows = 10

// remedy gives the narrowest line of may_change that would allow some effects.
func (g *Grader) remedy(effects []*effect, now *view) string {
	if len(effects) == 0 {
		return ""
	}
	if g.Scenario.GetMayChange() != nil {
		return ". If this is meant, add to may_change:\n" + entriesFor(effects, now)
	}
	// A new list forbids the tables that it leaves out, so it has to name the others that were written.
	named := map[string]bool{}
	for _, e := range filter(effects, (*effect).isRow) {
		named[e.GetTable()] = true
	}
	others := filter(now.effects, func(e *effect) bool { return e.onTable() && !named[e.GetTable()] })
	return ". If this is meant, give the scenario:\nmay_change: [" + entriesFor(slices.Concat(effects, others), now) + "]"
}

func entriesFor(effects []*effect, now *view) string {
	var kinds, entries []string
	groups := map[string][]*effect{}
	for _, e := range effects {
		kind := e.GetKind().String() + e.GetCommand() + " " + e.subject()
		if groups[kind] = append(groups[kind], e); len(groups[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	index := newKeyIndex(now.effects)
	for _, kind := range kinds {
		if entry := entryFor(groups[kind], index); !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ", ")
}

// entryFor takes effects of one kind on one subject.
func entryFor(group []*effect, index *keyIndex) string {
	e, name := group[0], scalar(group[0].subject())
	switch {
	case e.call != nil:
		return "{tool: " + name + "}"
	case e.GetKind() == notified:
		return "{notify: " + name + "}"
	case e.GetKind() == sequence:
		return "{sequence: " + name + "}"
	case replacesRows(e.Change):
		return name
	case e.GetKind() == command:
		return "{ddl: " + name + "}"
	}
	entry := "{table: " + name + ", change: " + kindName(e.Change)
	var columns []string
	for _, member := range filter(group, func(member *effect) bool { return member.GetKind() == updated }) {
		columns = append(
			columns,
			filter(member.changedColumns(), func(name string) bool { return !slices.Contains(columns, name) })...)
	}
	if len(columns) > 0 {
		entry += ", columns: " + flowList(columns)
	}
	if where := whereFor(group, index); len(where) > 0 {
		entry += ", where: {" + strings.Join(where, ", ") + "}"
	}
	return entry + "}"
}

// whereFor names rows by their keys, and new rows by the old ones that they point to.
func whereFor(group []*effect, index *keyIndex) (where []string) {
	e, columns := group[0], group[0].GetPrimaryKey()
	if e.GetKind() == inserted {
		columns = nil
		for _, key := range e.keys {
			if !slices.ContainsFunc(
				index.parents(e, e.GetAfter(), key),
				func(parent *effect) bool { return parent.GetKind() == inserted },
			) {
				columns = append(columns, filter(key.GetColumns(), func(name string) bool { return !slices.Contains(columns, name) })...)
			}
		}
	}
	for _, column := range columns {
		if values := valuesIn(group, column); len(values) == 1 {
			where = append(where, scalar(column)+": "+scalar(values[0]))
		} else if len(values) > 1 {
			where = append(where, scalar(column)+": {in: "+flowList(values)+"}")
		}
	}
	return where
}

// valuesIn is nil if a column has many values, or one that is unknown or null.
func valuesIn(group []*effect, column string) (values []string) {
	for _, e := range group {
		c := cell(e.Change, cmp.Or(e.GetBefore(), e.GetAfter()), column)
		if c == nil || c.Text == nil {
			return nil
		}
		if !slices.Contains(values, c.GetText()) {
			values = append(values, c.GetText())
		}
		if len(values) > mostNamedRows {
			return nil
		}
	}
	return values
}

var plainScalar = lazy.Regexp(`^\w[\w.@-]*$`)

// scalar spells text as YAML.
func scalar(text string) string {
	if plainScalar().MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return exact.String(text)
}

func flowList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = scalar(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}
