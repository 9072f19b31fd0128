package explore

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

const (
	mostRemembered = 40
	deepestValue   = 6
)

// A value is one that a play has met, in an argument, a result or a row that it wrote.
type value struct {
	// name is that of its argument, field or column, as plainName spells it.
	name string
	// column is nil unless it is from a row.
	column *column
	// item is a text, a number or a fromResult.
	item any
}

// random matches the values that differ each time: UUIDs, long hexadecimal ids and times.
var random = lazy.Regexp(`[0-9a-f]{8}|\d\d:\d\d:\d\d`)

// remember keeps what later calls can refer to.
func (p *play) remember(m move, step *gatev1.CallStep, changes []*twinv1.Change) {
	if step.GetOutcome() != gatev1.Outcome_OUTCOME_OK {
		return
	}
	for _, name := range m.tool.arguments {
		exact.Walk(m.args[name], func(leaf any) {
			if _, isObject := m.args[name].(map[string]any); leaf != nil && !isObject {
				p.recent = append(p.recent, value{name: plainName(name), item: leaf})
			}
		})
	}
	room := len(p.recent) + mostRemembered
	var visit func(result gjson.Result, name, path string)
	visit = func(result gjson.Result, name, path string) {
		if item := valueOf(result); item != nil {
			p.recent = append(p.recent, value{name: name, item: fromResult{m.id, strings.TrimPrefix(path, "@this."), nil, item}})
			return
		}
		result.ForEach(func(key, part gjson.Result) bool {
			if result.IsArray() {
				visit(part, name, path+"."+key.String())
			} else if result.IsObject() {
				visit(part, plainName(key.Str), path+"."+gjson.Escape(key.Str))
			}
			return len(p.recent) < room
		})
	}
	visit(gjson.Parse(step.GetResult()), "", "@this")
	for _, change := range changes[:min(len(changes), 4)] {
		t := p.data.byName[change.GetTable()]
		for i, cell := range change.GetAfter().GetCells() {
			// A model could guess a serial number, but not a random id that it was never told.
			if t != nil && len(change.GetColumns()) == len(t.columns) && cell.Text != nil && !random().MatchString(cell.GetText()) {
				p.recent = append(p.recent, value{t.columns[i].words, t.columns[i], cell.GetText()})
			}
		}
	}
}

// A draw makes up the arguments of one call.
type draw struct {
	*play
	tool *Tool
	// taken has the texts of the values so far, so that the next come from rows that go with them.
	taken []string
	// length is that of the last list, since lists often go in pairs.
	length, depth int
}

// change draws one argument anew.
func (d *draw) change(args map[string]any) {
	changed := oneOf(d.rng, d.tool.arguments)
	for _, name := range d.tool.arguments {
		if name != changed {
			d.take(args[name])
		}
	}
	properties, _ := d.tool.Schema["properties"].(map[string]any)
	if old := plain(args[changed]); old != nil && chance(d.rng, 35) {
		args[changed] = d.nearby(old)
	} else {
		args[changed] = d.value(properties[changed], changed)
	}
}

func plain(item any) any {
	if from, ok := item.(fromResult); ok {
		return from.last
	}
	return item
}

func (d *draw) take(item any) any {
	if _, isObject := item.(map[string]any); !isObject {
		exact.Walk(item, func(leaf any) { d.taken = append(d.taken, exact.Text(plain(leaf))) })
	}
	return item
}

// object draws the properties that stand for keys first, since the others depend on them.
func (d *draw) object(schema map[string]any) map[string]any {
	var names []string
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	for _, name := range required {
		if name, ok := name.(string); ok && properties[name] != nil {
			names = append(names, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !slices.Contains(names, name) && d.depth < deepestValue && chance(d.rng, 55) {
			names = append(names, name)
		}
	}
	rank := func(name string) int {
		if slices.ContainsFunc(d.tool.columns[name], (*column).isKey) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	object := map[string]any{}
	for _, name := range names {
		object[name] = d.value(properties[name], name)
	}
	return object
}

// concrete follows a schema's references, and picks one of its alternatives.
func (d *draw) concrete(given any) map[string]any {
	schema, _ := given.(map[string]any)
	for range deepestValue {
		var part any
		if path, ok := schema["$ref"].(string); ok {
			part = d.tool.Schema
			for _, key := range strings.Split(path, "/")[1:] {
				parent, _ := part.(map[string]any)
				part = parent[key]
			}
		}
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if choices, _ := schema[keyword].([]any); len(choices) > 0 {
				part = oneOf(d.rng, choices)
			}
		}
		inner, ok := part.(map[string]any)
		if !ok {
			break
		}
		schema = maps.Clone(schema)
		maps.DeleteFunc(schema, func(key string, _ any) bool { return key == "$ref" || strings.HasSuffix(key, "Of") })
		maps.Copy(schema, inner)
	}
	return schema
}

func (d *draw) value(given any, name string) any {
	schema := d.concrete(given)
	if fixed, ok := schema["const"]; ok {
		return fixed
	}
	if choices, _ := schema["enum"].([]any); len(choices) > 0 {
		return oneOf(d.rng, choices)
	}
	kind := schema["type"]
	if kinds, _ := kind.([]any); len(kinds) > 0 {
		kind = oneOf(d.rng, kinds)
	}
	d.depth++
	defer func() { d.depth-- }()
	switch {
	case kind == "null" || d.depth > 2*deepestValue:
		return nil
	case kind == "boolean":
		return chance(d.rng, 50)
	case kind == "object" || kind == nil && schema["properties"] != nil:
		return d.object(schema)
	case kind == "array":
		return d.list(schema, name)
	case kind == "integer" || kind == "number":
		return d.take(d.number(schema, name, kind == "integer"))
	}
	return d.take(d.text(schema, name))
}

func (d *draw) list(schema map[string]any, name string) []any {
	if d.length == 0 || chance(d.rng, 15) {
		d.length = oneOf(d.rng, []int{1, 1, 1, 1, 2, 2, 2, 3, 0})
	}
	length := max(d.length, wholeNumber(schema["minItems"]))
	items := []any{}
	for range min(length, 100) {
		if len(items) > 0 && chance(d.rng, 35) {
			items = append(items, items[0])
		} else {
			items = append(items, d.value(schema["items"], name))
		}
	}
	return items
}

func wholeNumber(item any) int {
	number, _ := item.(json.Number)
	whole, _ := strconv.Atoi(string(number))
	return whole
}

// known gives a value that the play has met or that some row has, for an argument of that name. It is nil if there is none.
func (d *draw) known(name string) any {
	columns, words := d.tool.columns[name], plainName(name)
	var met []any
	for _, v := range d.recent {
		if v.name == words && (v.column == nil || columns == nil) || slices.Contains(columns, v.column) ||
			v.column == nil && v.name != "" && strings.HasSuffix(words, " "+v.name) && d.isNew(v) {
			met = append(met, v.item)
		}
	}
	var item any
	if len(met) == 0 || chance(d.rng, 40) {
		item = d.fromRows(columns)
	}
	switch {
	case item != nil || len(met) == 0:
		return item
	case chance(d.rng, 60):
		return met[len(met)-1] // Most holes take several calls on one row.
	}
	return oneOf(d.rng, met)
}

func (d *draw) fromRows(columns []*column) any {
	rows := d.home
	if chance(d.rng, 18) {
		rows = d.away
	}
	if cell := d.cell(rows, columns); cell != nil && !chance(d.rng, 6) {
		return cell
	}
	everyone, _ := d.data.everyone(d.session, d.start) // The play read them as it began.
	return d.cell(everyone, columns)
}

// isNew reports whether a value is from the result of a call that wrote, as the id of a new row is.
func (d *draw) isNew(v value) bool {
	from, ok := v.item.(fromResult)
	at := slices.IndexFunc(d.moves, func(m move) bool { return m.id == from.move })
	return ok && at >= 0 && d.wrote[at]
}

// cell prefers the rows that have a value which this call has already taken. It is nil if the columns have no value.
func (d *draw) cell(n *neighbourhood, columns []*column) any {
	var all, related []string
	for _, c := range columns {
		for _, r := range n.rows[c.table] {
			if r[c.place] == "" {
				continue
			}
			if c.family == c || len(n.rows[c.family.table]) == 0 {
				all = append(all, r[c.place])
			}
			if !slices.Contains(d.taken, r[c.place]) && slices.ContainsFunc(d.taken, func(text string) bool {
				return text != "" && slices.Contains(r, text)
			}) {
				related = append(related, r[c.place])
			}
		}
	}
	switch {
	case len(related) > 0 && chance(d.rng, 60):
		return oneOf(d.rng, related)
	case len(all) > 0:
		return oneOf(d.rng, all)
	}
	return nil
}

// anyCell draws from the columns of some kind near the caller, for an argument whose name says nothing.
func (d *draw) anyCell(wanted func(*column) bool) any {
	var columns []*column
	for _, t := range d.data.tables {
		if len(d.home.rows[t]) > 0 {
			columns = append(columns, slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !wanted(c) })...)
		}
	}
	if len(columns) == 0 {
		return nil
	}
	if chance(d.rng, 20) {
		return d.cell(d.away, []*column{oneOf(d.rng, columns)})
	}
	return d.cell(d.home, columns)
}

// anyRecent is nil if the play has met no value that is wanted.
func (d *draw) anyRecent(wanted func(any) bool) any {
	for range min(len(d.recent), 8) {
		if v := oneOf(d.rng, d.recent); wanted(plain(v.item)) {
			return v.item
		}
	}
	return nil
}
