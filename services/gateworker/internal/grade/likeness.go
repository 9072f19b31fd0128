package grade

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// deepestParent bounds how far new rows are followed through their keys, which may form a cycle.
const deepestParent = 4

var (
	timeText = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?$`)
	uuidText = regexp.MustCompile(`^(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`)
	// A code is one word that a program may act on, such as a status, an id or an address.
	codeText = regexp.MustCompile(`^[a-z][a-z\d_-]*$|^\S*[\d@/]\S*$`)
	// A sentence has a word in lower case after its first, which a name or an account number does not.
	sentenceText = regexp.MustCompile(`\S\s+\PL*[\p{Ll}\p{Lo}]`)
	proseField   = regexp.MustCompile(
		`(?i)(^|[._])(reason|note|comment|description|summary|body|message|subject|memo|title|text|detail|explanation|remark|content)s?$`,
	)
	thingField = regexp.MustCompile(
		`(?i)(^|[._])(ids?|name|to|from|payee|recipient|owner|account|address\d?|street|city|country|e?mail|phone|status|state|role|type|kind|code|plan|tier|currency|password)$|(?-i:[a-z]I[dD]s?)$`,
	)
)

// A field is one value that an effect wrote: a column or an argument, or a leaf of its JSON.
type field struct {
	// name is a path such as lines.amount, and place says where in its lists the value is.
	name, place string
	value       any
	column      *twinv1.Column
}

func addLeaves(fields []field, f field) []field {
	switch value := f.value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields = addLeaves(fields, field{strings.TrimPrefix(f.name+"."+key, "."), f.place, value[key], f.column})
		}
	case []any:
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
	// aside says, for each field that the reference wrote, whether its value may differ.
	aside map[[2]string]bool
}

func (g *Grader) newLikeness(same *gatev1.SameAsReference, reference []*view) *likeness {
	l := &likeness{same: same, choices: map[string]bool{}, aside: map[[2]string]bool{}}
	for _, tool := range g.Bundle.Tools {
		for _, f := range addLeaves(nil, field{value: exact.Object(string(tool.Input))}) {
			if strings.HasSuffix(f.name, ".enum") {
				l.choices[exact.Text(f.value)] = true
			}
		}
	}
	for _, v := range reference {
		for _, e := range v.effects {
			for _, f := range l.fields(e) {
				key := [2]string{e.subject(), f.name}
				l.aside[key] = l.aside[key] || l.isProse(f)
			}
		}
	}
	return l
}

func (l *likeness) isProse(f field) bool {
	text, isText := f.value.(string)
	switch kind := f.column.GetKind(); {
	case f.column != nil && kind != twinv1.ColumnKind_COLUMN_KIND_TEXT && kind != twinv1.ColumnKind_COLUMN_KIND_JSON:
		return false
	case f.value != nil && !isText || l.choices[text]:
		return false
	case proseField.MatchString(f.name):
		return !codeText.MatchString(text)
	}
	return !thingField.MatchString(f.name) && sentenceText.MatchString(text)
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
			if f.name == b[j].name && f.value != b[j].value && !timeText.MatchString(exact.Text(f.value)) &&
				foreignKeyOf(first[i], f.name) == nil {
				l.aside[[2]string{first[i].subject(), f.name}] = true
			}
		}
	}
}

// fields lists what an effect wrote. Of an update, those are the columns that changed.
func (l *likeness) fields(e *effect) (fields []field) {
	if e.call != nil {
		// An option that is off says no more than one that is left out.
		return filter(
			addLeaves(nil, field{value: exact.Object(e.call.GetArguments())}),
			func(f field) bool { return f.value != nil && f.value != false },
		)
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
		if !leavesOut(l.same, e, name) && !column.GetGenerated() &&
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
	for _, key := range e.table.GetForeignKeys() {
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
		if key := cell(e.Change, e.GetAfter(), e.GetPrimaryKey()[0]).GetText(); uuidText.MatchString(key) {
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
	for _, f := range s.fields(e) {
		aside, known := s.aside[[2]string{e.subject(), f.name}]
		// The reference may have left out an optional note, but an update must not touch a column that it left alone.
		if aside || !known && e.GetKind() != updated && proseField.MatchString(f.name) && s.isProse(f) {
			continue
		}
		parts = append(parts, f.name+f.place+"="+s.spellValue(e, f, depth))
	}
	return strings.Join(parts, "\x00")
}

// spellValue stands a new row in for a key that points to it, since the key itself may be generated.
func (s *speller) spellValue(e *effect, f field, depth int) string {
	text, isText := f.value.(string)
	parent := s.newRows[text]
	if key := foreignKeyOf(e, f.name); key != nil {
		parent = cmp.Or(
			append(filter(s.index.parents(e, e.GetAfter(), key), func(p *effect) bool { return p.GetKind() == inserted }), parent)...)
	}
	switch amount, isNumber := exact.Number(text); {
	case parent == e || parent != nil && depth == deepestParent:
		return "(new)"
	case parent != nil:
		return "(" + s.spell(parent, depth+1) + ")"
	case timeText.MatchString(text):
		return "(time)"
	case isText && isNumber && strings.Contains(text, "."):
		return amount.String()
	}
	return strings.Trim(exact.Canonical(f.value), `"`)
}
