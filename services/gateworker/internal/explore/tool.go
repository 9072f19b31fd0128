package explore

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// A Tool is one that the search may call.
type Tool struct {
	Name string
	// Schema is the input schema that a model is given.
	Schema   map[string]any
	ReadOnly bool
	// Watched means that some policy reads the run's calls, so even a call that changes nothing can matter.
	Watched bool
	// Code has its SQL or script, and the facts and conditions of its policies. SQL names arguments as @name.
	Code []string
	// Fits reports whether arguments would pass the schema.
	Fits func(args map[string]any) bool

	arguments []string
	// columns has, by argument, those that its values are likely to come from.
	columns map[string][]*column
	numbers []decimal.Decimal
	texts   []string
}

var (
	numberInCode = lazy.Regexp(`(?:^|[^\w$.])(\d{1,12}(?:\.\d{1,6})?)\b`)
	textInCode   = lazy.Regexp(`'([^'\n]{1,40})'|"([^"\n]{1,40})"`)
	nameInCode   = lazy.Regexp(`[A-Za-z_]\w*`)
)

// study finds the constants that decide what the tool does, and the columns that its arguments meet.
func (t *Tool) study(data *dataSet, suite *gatev1.Suite) {
	properties, _ := t.Schema["properties"].(map[string]any)
	t.arguments, t.columns = slices.Sorted(maps.Keys(properties)), map[string][]*column{}
	code, named := withDefinitions(t.Code, suite.GetSchemaText())
	for _, invariant := range suite.GetInvariants() {
		code = append(code, invariant.GetSql())
	}
	numbers, texts := map[string]bool{}, map[string]bool{}
	for _, text := range code {
		for _, match := range numberInCode().FindAllStringSubmatch(text, -1) {
			numbers[match[1]] = true
		}
		for _, match := range textInCode().FindAllStringSubmatch(text, -1) {
			texts[match[1]+match[2]] = true
		}
	}
	for _, text := range slices.Sorted(maps.Keys(numbers)) {
		if number, _ := exact.Number(text); number.GreaterThan(decimal.NewFromInt(1)) || !number.IsInteger() {
			t.numbers = append(t.numbers, number)
		}
	}
	t.texts = slices.Sorted(maps.Keys(texts))
	compared := comparedColumns(t.Code)
	eachName(t.Schema, func(name string) {
		t.columns[name] = data.columnsFor(name, compared[name], named)
	})
}

// eachName visits the names of a schema's properties, at any depth.
func eachName(schema any, visit func(string)) {
	switch schema := schema.(type) {
	case []any:
		for _, part := range schema {
			eachName(part, visit)
		}
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for name := range properties {
			visit(name)
		}
		for _, part := range schema {
			eachName(part, visit)
		}
	}
}

// withDefinitions adds the SQL of each table, view and function that some code names, and of those that they name.
func withDefinitions(code []string, definitions map[string]string) (all []string, named map[string]bool) {
	all, named = slices.Clone(code), map[string]bool{}
	for i := 0; i < len(all); i++ {
		for _, name := range nameInCode().FindAllString(all[i], -1) {
			for _, spelling := range []string{name, strings.ToLower(name)} {
				if !named[spelling] && definitions[spelling] != "" {
					all = append(all, definitions[spelling])
				}
				named[spelling] = true
			}
		}
	}
	return all, named
}

// comparedColumns finds, for each @name, the names that stand across a comparison from it.
func comparedColumns(code []string) map[string][]string {
	compared := map[string][]string{}
	for _, sql := range code {
		tokens := slices.Collect(sqltext.Tokens(sql))
		for i, token := range tokens {
			if token.Kind != sqltext.Param {
				continue
			}
			for _, step := range []int{-1, 1} {
				if name := across(tokens, i, step); name != "" {
					compared[token.Text[1:]] = append(compared[token.Text[1:]], name)
				}
			}
		}
	}
	return compared
}

// across walks from a token in one direction, past a comparison, to the first column's name.
func across(tokens []sqltext.Token, from, step int) string {
	const farthest = 8
	crossed := false
	for i := from + step; i > 0 && i < len(tokens) && (i-from)*step <= farthest; i += step {
		token := tokens[i]
		followedBy := func(text string) bool { return i+1 < len(tokens) && tokens[i+1].Is(text) }
		switch isName := token.Kind == sqltext.Word || token.Kind == sqltext.QuotedName; {
		case slices.ContainsFunc([]string{"=", "<", ">", "like", "ilike", "in"}, token.Is):
			crossed = true
		case !isName && !token.Is(","), followedBy("("), followedBy("."), tokens[i-1].Is(":"):
		case crossed && isName:
			return token.Value()
		default:
			return ""
		}
	}
	return ""
}

// wordsOf splits a name such as newItemIDs or order_id into lower-case words, each in the singular.
func wordsOf(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		if stem, ok := strings.CutSuffix(word, "ies"); ok {
			words[i] = stem + "y"
		} else {
			words[i] = strings.TrimSuffix(word, "s")
		}
	}
	return words
}

// plainName is the same for order_id, orderId and order_ids.
func plainName(name string) string { return strings.Join(wordsOf(name), " ") }
