package dbsample

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask/disguise"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/starter"
)

var (
	// A column of codes, such as a status, stays if its values look like codes.
	codeColumn = lazy.Regexp(
		`(^|_)(status|state|type|kind|role|tier|level|currency|country|locale|language|unit|sku)(_code)?$|^iso_`,
	)
	codeText = lazy.Regexp(`^[A-Za-z][\w.:-]{0,31}$`)
	uuidText = lazy.Regexp(`^(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`)
	// These say something about a person even as a flag, an enum or a number.
	privateColumn = lazy.Regexp(
		`(^|_)(gender|sex|race|ethnicity|religion|diagnosis|salary|lat|latitude|lng|lon|longitude|tel|fax|msisdn|born|bday)(_|$)`,
	)
	numberColumn = lazy.Regexp(`(^|_)(no|nr|num|number)$`)
	// blanks are for NOT NULL columns whose type does not take empty text.
	blanks = map[string]string{
		"json": "{}", "jsonb": "{}", "bytea": `\x`, "inet": "192.0.2.1", "cidr": "192.0.2.0/24",
		"macaddr": "00:00:00:00:00:00", "point": "(0,0)", "geometry": "POINT EMPTY", "geography": "POINT EMPTY",
	}
)

// longNumber is the length from which a number such as member_no may identify someone.
const longNumber = 7

// The treatments of a column.
const (
	unjudged = iota
	harmless
	personal
	asked
)

type replacer struct {
	disguise.Disguise
	Request
	hide func() func(any) any
	// sensitive has the columns that the project marks, and those that they refer to.
	sensitive map[*column]bool
	// private has the personal values that are too long to stand in another column by chance.
	private map[string]bool
}

// origin is the column that a foreign key gets its values from. The two must be treated alike.
func (c *column) origin() *column {
	for seen := []*column{c}; c.parent != nil && !slices.Contains(seen, c.parent); seen = append(seen, c) {
		c = c.parent
	}
	return c
}

func (c *column) isJSON() bool { return c.Type == "json" || c.Type == "jsonb" }

func (r *replacer) treatment(c *column) int {
	field, category := disguise.Field(c.Name), cmp.Or(c.Element, c.Category)
	isText := c.Category == "S"
	// These are Postgres's letters for flags, dates, enums, numbers, ranges, intervals and bits.
	isPlain := strings.Contains("BDENRTV", category) && c.Category != "G" ||
		strings.TrimPrefix(c.Type, "_") == "uuid"
	mayBeSecret := !strings.Contains("BDE", category)
	switch {
	case slices.Contains(r.Keep, c.String()):
		return asked
	case r.sensitive[c],
		privateColumn().MatchString(field),
		// The id of a session or a token is often the secret itself.
		category != "N" && field == "id" && starter.LooksSecret(c.table.Name, "key"),
		category != "B" && disguise.IsBirth(field),
		mayBeSecret && (starter.LooksSecret(c.table.Name, c.Name) || disguise.IsPersonal(field)),
		isText && disguise.IsName(field):
		return personal
	case isPlain:
		return harmless
	}
	return unjudged
}

func replace(tables []*table, request Request) *Sample {
	r := &replacer{Disguise: disguise.New(), Request: request, sensitive: map[*column]bool{}, private: map[string]bool{}}
	for _, t := range tables {
		for _, c := range t.Columns {
			if slices.ContainsFunc(r.Sensitive, func(name string) bool { return strings.HasSuffix("."+name, "."+c.Name) }) {
				r.sensitive[c.origin()] = true
			}
		}
	}
	r.hide = sync.OnceValue(r.Apply)
	each := func(visit func(c *column, treatment, row int, text string)) {
		for _, t := range tables {
			for i, c := range t.Columns {
				treatment := r.treatment(c.origin())
				for n, row := range t.rows {
					if row[i] != nil && !c.Generated {
						visit(c, treatment, n, *row[i])
					}
				}
			}
		}
	}
	each(func(c *column, treatment, _ int, text string) { r.learn(c.origin(), treatment, text) })
	// A made-up value must fit the narrowest column that it stands in.
	each(func(c *column, treatment, _ int, text string) {
		if treatment != asked && c.Length > 0 && utf8.RuneCountInString(r.Known(text)) > c.Length {
			r.Secret(text, r.Scramble(text))
		}
	})
	sample := &Sample{Rows: map[string][]map[string]any{}}
	for _, t := range tables {
		for range t.rows {
			row := map[string]any{}
			for _, c := range t.Columns {
				if !c.Generated {
					row[c.Name] = nil
				}
			}
			sample.Rows[t.Name] = append(sample.Rows[t.Name], row)
		}
	}
	replaced, blanked, kept := map[string]bool{}, map[string]bool{}, map[string]bool{}
	each(func(c *column, treatment, row int, text string) {
		value, judged := r.value(c.origin(), treatment, text)
		switch same := value != nil && *value == text; {
		case text == "":
		case same && (c.Category == "S" || treatment == asked):
			kept[c.String()] = true
		case same:
		case judged:
			replaced[c.String()] = true
		default:
			blanked[c.String()] = true
		}
		if value != nil {
			sample.Rows[c.table.Name][row][c.Name] = c.typed(*value)
		}
	})
	sorted := func(set map[string]bool) []string { return append([]string{}, slices.Sorted(maps.Keys(set))...) }
	sample.Replaced, sample.Blanked, sample.Kept = sorted(replaced), sorted(blanked), sorted(kept)
	return sample
}

func (r *replacer) learn(c *column, treatment int, text string) {
	if treatment == personal && len(text) >= longNumber {
		r.private[text] = true
	}
	switch {
	case c.isJSON():
		value, _ := exact.Parse(text)
		r.Learn("", value)
	case treatment == personal && c.Category == "S":
		if r.Learn(disguise.Field(c.Name), text); r.Known(text) == "" {
			r.Secret(text, r.Scramble(text))
		}
	case treatment == personal && c.Type == "uuid":
		r.Secret(text, r.Scramble(text))
	case treatment == personal && c.Category == "N":
		if r.Learn(disguise.Field(c.Name), json.Number(text)); r.Known(text) == "" {
			r.Secret(text, r.Scramble(text))
		}
	case treatment != harmless && !uuidText().MatchString(text):
		r.Learn("", text)
	}
}

// value returns what is written, or nil for NULL, and whether the column's meaning was known.
func (r *replacer) value(c *column, treatment int, text string) (_ *string, judged bool) {
	field := disguise.Field(c.Name)
	switch {
	case text == "":
		return &text, true
	case treatment == asked && c.isJSON():
		value, _ := exact.Parse(text)
		return new(exact.String(r.hide()(value))), true
	case treatment == asked && (c.Category == "S" || c.Element == "S"):
		return new(exact.Text(r.hide()(text))), true
	case treatment == harmless && c.Category == "N" && numberColumn().MatchString(field) && len(text) >= longNumber,
		treatment == harmless && (c.Category == "N" || c.Type == "uuid") && r.private[text]:
		return new(cmp.Or(r.Known(text), r.Scramble(text))), true
	case treatment == asked, treatment == harmless:
		return &text, true
	case c.Category != "S":
		return r.other(c, text), treatment == personal
	}
	// A value that a check names is a part of the schema, and the column would refuse any other.
	isListed := strings.Contains(c.Rules, "'"+strings.ReplaceAll(text, "'", "''")+"'")
	switch known := r.Known(text); {
	case isListed && treatment == personal:
		return new(strings.Split(c.Rules, "'")[1]), true
	case isListed:
		return &text, true
	case known != "" || treatment == personal:
		return new(cmp.Or(known, r.Scramble(text))), true
	case codeColumn().MatchString(field) && codeText().MatchString(text),
		(field == "id" || strings.HasSuffix(field, "_id")) && uuidText().MatchString(text):
		return &text, true
	case c.Unique || c.Rules != "":
		return new(r.Scramble(text)), false
	}
	return new(""), false
}

// other replaces a value that is not text.
func (r *replacer) other(c *column, text string) *string {
	switch {
	case c.Category == "N" || c.Type == "uuid":
		return new(cmp.Or(r.Known(text), r.Scramble(text)))
	case c.Type == "bytea" && c.Unique:
		return new(`\x` + r.Scramble(text[2:]))
	case c.Category == "D" && c.Type != "time" && c.Type != "timetz":
		r.Learn("birth", text)
		return new(r.Known(text))
	case c.Category == "A":
		return new("{}")
	case !c.NotNull && !c.isJSON():
		return nil
	case c.isJSON() && strings.HasPrefix(text, "["):
		return new("[]")
	case c.Category == "B":
		return new("false")
	}
	return new(cmp.Or(c.Label, blanks[c.Type]))
}

// typed gives a value as a seed and a fixture spell it.
func (c *column) typed(text string) any {
	if c.isJSON() || c.Category == "N" || c.Category == "B" {
		if value, err := exact.Parse(text); err == nil && value != nil {
			return value
		}
	}
	return text
}
