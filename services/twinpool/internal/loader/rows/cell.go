package rows

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// A habit is a way of writing that one value can prove, and that settles others.
type habit uint8

const (
	decimalPoint habit = 1 << iota
	decimalComma
	dayFirst
	monthFirst
)

// A settler returns which of two habits the file shows: one, both or neither.
type settler func(a, b habit) habit

// A spelling turns a value into the form that Postgres reads, and reports what the value proves.
type spelling func(text string, settle settler) (string, habit, error)

func (r *reader) spelling(column Column) spelling {
	switch column.GetKind() {
	case twinv1.ColumnKind_COLUMN_KIND_NUMBER:
		return numberStyle{whole: isInteger(column), semicolons: r.separator == ';'}.spell
	case twinv1.ColumnKind_COLUMN_KIND_DATE, twinv1.ColumnKind_COLUMN_KIND_TIMESTAMP:
		return spellDate
	default:
		return nil
	}
}

func isInteger(column Column) bool {
	name := column.GetSqlType()
	return name == "integer" || name == "bigint" || name == "smallint"
}

func (r *reader) cell(line, i int, f field) (Cell, error) {
	column := r.Columns[i]
	kind := column.GetKind()
	switch {
	case column.GetGenerated(), f.form == missing && column.HasDefault:
		return Cell{State: Default}, nil
	case f.form == missing, f.form == jsonValue && f.text == "null":
		return Cell{State: Null}, nil
	case f.form == jsonValue && kind == twinv1.ColumnKind_COLUMN_KIND_JSON:
		return Cell{Value, f.text}, nil
	case f.form == jsonValue && f.text[0] != '"' && kind == twinv1.ColumnKind_COLUMN_KIND_NUMBER:
		return Cell{Value, withoutZeroFraction(f.text, isInteger(column))}, nil
	case f.form != blank && kind == twinv1.ColumnKind_COLUMN_KIND_TEXT:
		return Cell{Value, f.content()}, nil
	}
	text := strings.TrimSpace(f.content())
	isNull := text == `\N` || strings.EqualFold(text, "null") &&
		kind != twinv1.ColumnKind_COLUMN_KIND_OTHER && (kind != twinv1.ColumnKind_COLUMN_KIND_JSON || text != "null")
	switch {
	case text == "" || isNull:
		return nothing(column), nil
	case kind == twinv1.ColumnKind_COLUMN_KIND_ARRAY:
		if tooDeep([]byte(text)) {
			return Cell{}, deepFailure(line)
		}
		if elements, ok := arrayElements([]byte(text), strings.HasPrefix(column.GetSqlType(), "json")); ok {
			text = pgtext.ArrayLiteral(elements)
		}
		return Cell{Value, text}, nil
	}
	spell := r.spelling(column)
	if spell == nil {
		return Cell{Value, text}, nil
	}
	var surveyErr error
	spelt, _, err := spell(text, func(a, b habit) habit {
		surveyErr = errors.Join(surveyErr, r.survey())
		return r.settle(i, a|b)
	})
	if err != nil && surveyErr == nil {
		return Cell{}, source.Failf(line, "%.60q in column %q %v", text, column.GetName(), err)
	}
	return Cell{Value, spelt}, surveyErr
}

// content is the text of a cell or JSON string, and any other JSON as it was written.
func (f field) content() string {
	if f.form != jsonValue || f.text[0] != '"' {
		return f.text
	}
	if !strings.Contains(f.text, `\`) {
		return f.text[1 : len(f.text)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(f.text), &text) // The decoder has checked it.
	return text
}

// nothing is what an empty cell means: NULL where that is allowed.
func nothing(column Column) Cell {
	switch {
	case column.GetNotNull() && column.HasDefault:
		return Cell{State: Default}
	case column.GetNotNull() && column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_TEXT:
		return Cell{State: Value}
	}
	return Cell{State: Null}
}

func arrayElements(text []byte, ofJSON bool) ([]any, bool) {
	var raw []json.RawMessage
	if len(text) == 0 || text[0] != '[' || json.Unmarshal(text, &raw) != nil {
		return nil, false
	}
	elements := make([]any, len(raw))
	for i, element := range raw {
		switch {
		case string(element) == "null":
		case ofJSON:
			elements[i] = string(element)
		case element[0] == '[':
			elements[i], _ = arrayElements(element, false)
		default:
			elements[i] = field{jsonValue, string(element)}.content()
		}
	}
	return elements, true
}

// survey reads the whole file for its habits, the first time that a value depends on them.
func (r *reader) survey() error {
	if r.habits != nil {
		return nil
	}
	r.habits = make([]habit, len(r.Columns))
	return r.records(func(_ int, fields []field) error {
		for i, f := range fields {
			if spell := r.spelling(r.Columns[i]); spell != nil && (f.form == typed || f.form == jsonValue && f.text[0] == '"') {
				_, proven, _ := spell(strings.TrimSpace(f.content()), func(_, _ habit) habit { return 0 })
				r.habits[i] |= proven
			}
		}
		return nil
	})
}

// settle returns those of the choices that the column shows, or else that the file does.
func (r *reader) settle(column int, choices habit) habit {
	shown := r.habits[column] & choices
	if shown == 0 {
		for _, other := range r.habits {
			shown |= other & choices
		}
	}
	return shown
}
