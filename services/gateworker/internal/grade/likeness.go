package grade

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// deepestParent bounds how far new rows are followed through their keys, which may form a cycle.
const deepestParent = 4

var (
	timeText = lazy.Regexp(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?$`)
	uuidText = lazy.Regexp(`^(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`)
)

// A field is one value that an effect wrote: a column or an argument, or a leaf of its JSON.
type field struct {
	// name is a path such as lines.amount, and place says where in its lists the value is.
	name, place string
	value       any
	column      *twinv1.Column
}

// addLeaves looks into text that holds JSON too.
func addLeaves(fields []field, f field) []field {
	if text, _ := f.value.(string); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if parsed, err := exact.Parse(text); err == nil {
			f.value = parsed
		}
	}
	switch value := f.value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields = addLeaves(fields, field{strings.TrimPrefix(f.name+"."+key, "."), f.place, value[key], f.column})
		}
	case []any:
		if len(value) == 0 {
			return append(fields, field{f.name, f.place, "[]", f.column})
		}
		for i, item := range value {
			fields = addLeaves(fields, field{f.name, f.place + "/" + strconv.Itoa(i), item, f.column})
		}
	default:
		fields = append(fields, f)
	}
	return fields
}

// A likeness tells whether two effects are the same but for generated values, times and prose.
// What is prose, and what is generated, it learns from the reference.
type likeness struct {
	// same has the columns that an assertion of same_as_reference ignores or leaves unordered.
	same *gatev1.SameAsReference
	// choices has the values of the tools' enums, which are never prose.
	choices map[string]bool
	// aside has, by subject and name, the fields whose value may differ.
	aside map[[2]string]bool
	// exactDates is for same_as_reference, which compares the dates of rows too.
	exactDates bool
}

func (g *Grader) newLikeness(same *gatev1.SameAsReference, agent *view, reference []*view) *likeness {
	l := &likeness{same: same, choices: map[string]bool{}, aside: map[[2]string]bool{}}
	for _, tool := range g.Bundle.Tools {
		for _, f := range addLeaves(nil, field{value: exact.Object(string(tool.Input))}) {
			if strings.HasSuffix(f.name, ".enum") {
				l.choices[exact.Text(f.value)] = true
			}
		}
	}
	l.learnProse(agent, reference)
	return l
}

// learnGenerated sets aside the fields in which two plays of the reference differ.
func (l *likeness) learnGenerated(first, second []*effect) {
	for i := range min(len(first), len(second)) {
		a, b := l.fields(first[i]), l.fields(second[i])
		if first[i].subject() != second[i].subject() || len(a) != len(b) || rowOf(first[i]) != rowOf(second[i]) {
			continue
		}
		for j, f := range a {
			// Times and the keys of new rows are spelt alike anyway, in a way that keeps more of them.
			if f.name == b[j].name && f.value != b[j].value && !timeText().MatchString(exact.Text(f.value)) &&
				foreignKeyOf(first[i], f.name) == nil {
				l.aside[[2]string{first[i].subject(), f.name}] = true
			}
		}
	}
}

// fields lists what an effect wrote. Of an update, those are the columns that changed.
func (l *likeness) fields(e *effect) (fields []field) {
	if e.request != nil {
		sent := map[string]any{"method": e.request.GetMethod(), "url": e.request.GetUrl(), "body": bodyOf(e.request)}
		return addLeaves(nil, field{value: sent})
	}
	if e.call != nil {
		arguments := addLeaves(nil, field{value: exact.Object(e.call.GetArguments())})
		return filter(arguments, func(f field) bool { return f.value != nil })
	}
	if e.GetAfter() == nil {
		return nil
	}
	if !e.isRow() {
		text := e.GetAfter().GetCells()[0].GetText()
		value, err := exact.Parse(text)
		if err != nil {
			value = text
		}
		return addLeaves(nil, field{name: e.GetColumns()[0], value: value})
	}
	columns := e.GetColumns()
	if e.GetKind() == updated {
		columns = e.changedColumns()
	}
	for _, name := range columns {
		column := columnOf(e.table, name)
		if !leavesOut(l.same, e, name) && !isComputed(column) &&
			(e.GetKind() == updated || column.GetSequence() == "" || foreignKeyOf(e, name) != nil) {
			fields = addLeaves(fields, field{name: name, value: valueOf(l.same, e, e.GetAfter(), name), column: column})
		}
	}
	return fields
}

// rowOf names the row that was there before a change, if one was.
func rowOf(e *effect) string {
	if len(e.GetPrimaryKey()) > 0 {
		return keyOf(e, e.GetBefore(), e.GetPrimaryKey())
	}
	return joined(e.GetBefore().GetCells(), func(c *twinv1.Cell) *twinv1.Cell { return c })
}

func foreignKeyOf(e *effect, column string) *twinv1.ForeignKey {
	for _, key := range e.keys {
		if slices.Contains(key.GetColumns(), column) {
			return key
		}
	}
	return nil
}

// A speller spells the effects of one play, so that those which are alike are equal.
type speller struct {
	*likeness
	trace []*gatev1.Step
	index *keyIndex
	// newRows has the play's new rows that have a random key.
	newRows map[string]*effect
}

func (l *likeness) speller(v *view) *speller {
	s := &speller{l, v.Trace, newKeyIndex(v.effects), map[string]*effect{}}
	for _, e := range filter(v.effects, func(e *effect) bool { return e.GetKind() == inserted && len(e.GetPrimaryKey()) == 1 }) {
		if key := cell(e.Change, e.GetAfter(), e.GetPrimaryKey()[0]).GetText(); uuidText().MatchString(key) {
			s.newRows[key] = e
		}
	}
	return s
}

func (s *speller) spell(e *effect, depth int) string {
	parts := []string{e.GetKind().String(), e.subject(), strconv.FormatBool(e.undone), rowOf(e)}
	if e.GetKind() == command {
		parts = append(parts, spellCommand(e.Change, s.trace))
	}
	// The payload of a NOTIFY statement is not known, so the call that sent it stands for it.
	if e.GetKind() == notified && e.omitted == 0 && e.GetAfter().GetCells()[0].GetText() == "" {
		for _, call := range callsOf(e.Change, s.trace) {
			parts = append(parts, s.spell(&effect{call: call}, depth))
		}
	}
	for _, f := range s.fields(e) {
		// An update must not touch a column that the reference left alone, whatever it writes there.
		if !s.aside[[2]string{e.subject(), f.name}] {
			parts = append(parts, f.name+f.place+"="+s.spellValue(e, f, depth))
		} else if e.GetKind() == updated {
			parts = append(parts, f.column.GetName())
		}
	}
	return strings.Join(slices.Compact(parts), "\x00")
}

// spellValue stands a new row in for a key that points to it, since the key itself may be generated.
func (s *speller) spellValue(e *effect, f field, depth int) string {
	text, isText := f.value.(string)
	parent := s.newRows[text]
	if key := foreignKeyOf(e, f.name); key != nil {
		isNew := func(p *effect) bool { return p.GetKind() == inserted }
		parent = cmp.Or(append(filter(s.index.parents(e, e.GetAfter(), key), isNew), parent)...)
	}
	switch amount, isNumber := exact.Number(text); {
	case parent == e || parent != nil && depth == deepestParent:
		return "(new)"
	case parent != nil:
		return "(" + s.spell(parent, depth+1) + ")"
	case timeText().MatchString(text) && (!s.exactDates || len(text) > len(time.DateOnly)):
		return "(time)"
	case s.isSentence(f):
		return "(a sentence) " + strings.Join(codesIn(text), " ")
	case isText && isNumber && strings.Contains(text, "."):
		return amount.String()
	}
	return strings.Trim(exact.Canonical(f.value), `"`)
}
