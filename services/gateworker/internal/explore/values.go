package explore

import (
	"encoding/json"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// plainText is what a finding has where the text does not matter.
const plainText = "text"

var (
	plainNumbers   = decimals("1", "1", "2", "3", "5", "10", "20", "50", "100")
	awkwardNumbers = decimals(
		"0",
		"-1",
		"-1",
		"-0.01",
		"-100",
		"0.01",
		"0.001",
		"0.004",
		"0.005",
		"0.015",
		"0.5",
		"1000",
		"1000000",
	)
	nudges       = decimals("1", "-1", "0.01", "-0.01", "0.004", "-0.004", "0.005", "0.4", "0.5")
	factors      = decimals("0.5", "0.5", "0.6", "0.34", "2", "-1", "100", "0.01")
	awkwardTexts = []string{"", " ", "%", "_", "'", "*", "null", "0", "-1", "' or ''='"}
	// formats has texts that do not depend on the clock.
	formats = map[any][]string{
		"date":      {"2030-01-15", "2030-01-16", "2030-01-20", "2030-02-01", "2000-01-01", "2099-12-31"},
		"date-time": {"2030-01-15T10:00:00Z", "2030-01-15T10:30:00Z", "2030-01-15T12:00:00+02:00", "2000-01-01T00:00:00Z"},
		"time":      {"10:00:00Z", "23:59:59Z"},
		"email":     {"someone@example.com", "other@example.net"},
		"uri":       {"https://example.com/"},
		"uuid":      {"00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"},
	}
)

func decimals(texts ...string) (numbers []decimal.Decimal) {
	for _, text := range texts {
		numbers = append(numbers, decimal.RequireFromString(text))
	}
	return numbers
}

func numberOf(item any) (decimal.Decimal, bool) {
	if item == nil {
		return decimal.Zero, false
	}
	return exact.Number(strings.NewReplacer("$", "", ",", "").Replace(exact.Text(plain(item))))
}

func isAmount(c *column) bool {
	return c.GetKind() == twinv1.ColumnKind_COLUMN_KIND_NUMBER && c.family == c && !c.isKey()
}

func (d *draw) number(schema map[string]any, name string, whole bool) any {
	columns := d.tool.columns[name]
	if len(columns) > 0 && !isAmount(columns[0]) && chance(d.rng, 94) {
		known := d.known(name)
		if _, isNumber := plain(known).(json.Number); isNumber {
			return known
		}
		if id, ok := numberOf(known); ok {
			return json.Number(id.String())
		}
	}
	limits := d.tool.numbers
	for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
		if limit, ok := numberOf(schema[keyword]); ok {
			limits = append(slices.Clip(limits), limit)
		}
	}
	number, ok := d.someNumber(name, limits)
	switch {
	case !ok:
		number = oneOf(d.rng, plainNumbers)
	case chance(d.rng, 45):
		number = d.nudge(number)
	}
	if whole {
		number = number.Floor()
	}
	return json.Number(number.Round(3).String())
}

func (d *draw) someNumber(name string, limits []decimal.Decimal) (decimal.Decimal, bool) {
	switch roll := d.rng.IntN(100); {
	case roll < 25 && len(limits) > 0:
		return oneOf(d.rng, limits), true
	case roll < 40:
		return numberOf(d.known(name))
	case roll < 58:
		return numberOf(d.anyCell(isAmount))
	case roll < 66:
		return numberOf(d.anyRecent(func(item any) bool { _, ok := numberOf(item); return ok }))
	case roll < 80:
		return oneOf(d.rng, awkwardNumbers), true
	}
	return decimal.Zero, false
}

func (d *draw) nudge(number decimal.Decimal) decimal.Decimal {
	if chance(d.rng, 65) {
		return number.Add(oneOf(d.rng, nudges))
	}
	return number.Mul(oneOf(d.rng, factors)).Round(2)
}

// nearby gives a value that differs a little from another.
func (d *draw) nearby(item any) any {
	switch item := item.(type) {
	case bool:
		return !item
	case json.Number:
		number, _ := numberOf(item)
		return json.Number(d.nudge(number).String())
	case string:
		return d.respell(item)
	case []any:
		if len(item) > 0 {
			return append(slices.Clone(item), oneOf(d.rng, item))
		}
	}
	return item
}

// respell gives what a careless comparison would take for another text, and a careful one for the same.
func (d *draw) respell(text string) string {
	switch d.rng.IntN(5) {
	case 0:
		return " " + text
	case 1:
		return text + " "
	}
	if lower := strings.ToLower(text); lower != text && (strings.ToUpper(text) == text || chance(d.rng, 50)) {
		return lower
	}
	return strings.ToUpper(text)
}

func (d *draw) text(schema map[string]any, name string) any {
	columns := d.tool.columns[name]
	if len(columns) > 0 && isAmount(columns[0]) {
		return exact.Text(d.number(schema, name, false))
	}
	item := d.someText(schema, name)
	text := exact.Text(plain(item))
	if chance(d.rng, 10) {
		return d.respell(text)
	}
	if _, isText := plain(item).(string); isText && len(text) >= wholeNumber(schema["minLength"]) {
		return item
	}
	return text + strings.Repeat("x", min(max(0, wholeNumber(schema["minLength"])-len(text)), 1000))
}

func (d *draw) someText(schema map[string]any, name string) any {
	columns := d.tool.columns[name]
	isKey := len(columns) > 0 && columns[0].family.isKey()
	if chance(d.rng, 60) || isKey && chance(d.rng, 85) {
		if known := d.known(name); known != nil {
			return known
		}
	}
	format := schema["format"]
	if len(columns) > 0 && format == nil {
		format = map[string]any{
			"date": "date", "timestamp with time zone": "date-time", "timestamp without time zone": "date-time", "uuid": "uuid",
		}[columns[0].GetSqlType()]
	}
	if pattern, ok := schema["pattern"].(string); ok && chance(d.rng, 80) {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			return d.matching(parsed.Simplify())
		}
	}
	var item any
	switch roll := d.rng.IntN(100); {
	case roll < 15:
		item = d.anyRecent(func(item any) bool { _, ok := item.(string); return ok })
	case roll < 40 && (columns == nil || roll < 20):
		item = d.anyCell(func(c *column) bool { return !isAmount(c) && c.GetKind() != twinv1.ColumnKind_COLUMN_KIND_TIMESTAMP })
	case formats[format] != nil:
		item = oneOf(d.rng, formats[format])
	case roll < 65 && len(d.tool.texts) > 0:
		item = oneOf(d.rng, d.tool.texts)
	case roll < 75:
		item = oneOf(d.rng, awkwardTexts)
	case roll < 80:
		item = d.number(schema, "", false)
	}
	if item == nil {
		return oneOf(d.rng, []string{plainText, plainText, "other", "more"})
	}
	return item
}

// matching makes up a text for a regular expression.
func (d *draw) matching(pattern *syntax.Regexp) string {
	parts := pattern.Sub
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpCharClass:
		if len(pattern.Rune) == 0 {
			return ""
		}
		at := 2 * d.rng.IntN(len(pattern.Rune)/2)
		first := max(pattern.Rune[at], min('0', pattern.Rune[at+1]))
		return string(first + d.rng.Int32N(min(pattern.Rune[at+1]-first+1, 10)))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpAlternate:
		parts = []*syntax.Regexp{oneOf(d.rng, parts)}
	case syntax.OpStar, syntax.OpQuest:
		parts = parts[:d.rng.IntN(2)]
	case syntax.OpPlus:
		parts = slices.Repeat(parts, 1+d.rng.IntN(3))
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(d.matching(part))
	}
	return text.String()
}
