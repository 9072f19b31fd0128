// Package disguise replaces personal values with made-up ones, for scenarios and samples.
package disguise

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	personField = lazy.Regexp(
		`(^|_)((sur|nick|user|first|last|full|middle|given|family)?name|owner|(card)?holder|member|customer|patient|payee|payer|beneficiary|recipient|guardian|spouse|contact)$`,
	)
	personalField = lazy.Regexp(
		`address|street|(^|_)(city|zip|ssn)|post(al)?_?code|phone|mobile|social|tax_?id|national_?id|passport|iban|(card|account)_?(no|num|number)$|routing|licen[cs]e|secret|password|token($|_)`,
	)
	birthField = lazy.Regexp(`birth|(^|_)dob$`)
	// aboutField holds a fact about a personal value, such as phone_type, whose column would refuse a made-up one.
	aboutField = lazy.Regexp(`(^|_)(id|at|on|type|kind|status|verified|expiry|count)$`)
	identity   = lazy.Regexp(`(tax|national|passport|licen[cs]e)_id$`)
	wordStart  = lazy.Regexp(`([a-z\d])([A-Z])|[ -]`)
	emailText  = lazy.Regexp(`[\pL\pN._%+-]+@[\pL\pN-]+(\.[\pL\pN-]+)+`)
	numberText = lazy.Regexp(
		`\+\d[\d ().-]{6,}\d|\(\d{3}\) ?\d{3}[ .-]\d{4}|\b\d{4}([ -]\d{4}){3}\b|\b\d{3}[ .-]\d{2,3}[ .-]\d{4}\b|\b\d{9,19}\b`,
	)
	word        = lazy.Regexp(`[\pL\pN]+`)
	digit       = lazy.Regexp(`\d`)
	madeUpNames = []string{"Avery", "Quill", "Rowan", "Fenn", "Marlo", "Thorne", "Ellis", "Vane", "Sasha", "Brook"}
)

// shortestNumber keeps a house number from being replaced in every amount.
const shortestNumber = 4

// A Disguise gives each personal value one made-up value, wherever it appears and in any case. It goes by
// fields' names and values' shapes, so it cannot know a name that appears only in prose.
type Disguise struct {
	// values are replaced whole, names word by word, and digits however they are grouped.
	values, names, digits map[string]string
	scrambled             map[string]string
	// taken has the digits that were seen or made up, so that two numbers stay two.
	taken  map[string]bool
	random *rand.Rand
}

// New returns a Disguise that knows no value yet.
func New() Disguise {
	return Disguise{
		values: map[string]string{}, names: map[string]string{}, digits: map[string]string{},
		scrambled: map[string]string{}, taken: map[string]bool{},
		random: rand.New(rand.NewPCG(1, 1)), //nolint:gosec // No draw depends on a value, and a draft should repeat.
	}
}

// Learn finds the personal values in a JSON value, which stands under the given field.
func (d Disguise) Learn(field string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			d.Learn(partOf(field, Field(key)), value[key])
		}
	case []any:
		for _, item := range value {
			if _, isRow := item.(map[string]any); isRow && !strings.HasSuffix(field, "addresses") {
				d.Learn("", item)
			} else {
				d.Learn(field, item)
			}
		}
	case json.Number:
		if IsPersonal(field) {
			d.learnText(field, value.String())
		}
	case string:
		d.learnText(field, value)
	}
}

func isAbout(field string) bool {
	return aboutField().MatchString(field) && !identity().MatchString(field)
}

// partOf takes a part of an address or of a name, such as line1 or first, for the whole.
func partOf(whole, part string) string {
	if !isAbout(part) && part != "country" && part != "state" && !personField().MatchString(part) &&
		(personalField().MatchString(whole) || strings.HasSuffix(whole, "name")) {
		return whole
	}
	return part
}

// otherDigits keeps a number's grouping.
func (d Disguise) otherDigits(number string) string {
	actual := strings.Join(digit().FindAllString(number, -1), "")
	for d.taken[actual] = true; d.digits[actual] == ""; {
		madeUp := fmt.Sprint(1 + d.random.IntN(8))
		for len(madeUp) < len(actual) {
			madeUp += fmt.Sprint(d.random.IntN(10))
		}
		if !d.taken[madeUp] || len(d.taken) > 5000 {
			d.digits[actual], d.taken[madeUp] = madeUp, true
		}
	}
	place := 0
	return digit().ReplaceAllStringFunc(number, func(string) string {
		place++
		return d.digits[actual][place-1 : place]
	})
}

func (d Disguise) learnText(field, text string) {
	add := func(value, madeUp string) {
		d.values[strings.ToLower(value)] = cmp.Or(d.values[strings.ToLower(value)], madeUp)
	}
	for _, email := range emailText().FindAllString(text, -1) {
		add(email, fmt.Sprintf("person%d@example.com", len(d.values)+1))
	}
	for _, number := range numberText().FindAllString(text, -1) {
		add(number, d.otherDigits(number))
	}
	switch {
	case len(text) < 2 || d.values[strings.ToLower(text)] != "":
	case birthField().MatchString(field):
		add(text, fmt.Sprintf("19%d-01-01", 70+len(d.values)%30))
	case isAbout(field):
	case personalField().MatchString(field) && !strings.ContainsFunc(text, unicode.IsLetter):
		if len(digit().FindAllString(text, -1)) >= shortestNumber {
			add(text, d.otherDigits(text))
		}
	case personalField().MatchString(field):
		add(text, fmt.Sprint("Example ", len(d.values)+1))
	case personField().MatchString(field):
		for _, name := range word().FindAllString(text, -1) {
			// An owner with digits is an id, and a user name with digits is still a name.
			isName := !digit().MatchString(name) ||
				strings.HasSuffix(field, "name") && strings.ContainsFunc(name, unicode.IsLetter)
			if n, key := len(d.names), strings.ToLower(name); len(name) > 1 && isName && d.names[key] == "" {
				d.names[key] = madeUpNames[n%len(madeUpNames)] + letters(n/len(madeUpNames))
			}
		}
	}
}

// letters spells 1 as a and 27 as aa, so that the thousandth name still fits its column.
func letters(n int) (text string) {
	for ; n > 0; n = (n - 1) / 26 {
		text += string('a' + rune((n-1)%26))
	}
	return text
}

var endsInWord = lazy.Regexp(`\w$`)

// Apply returns what disguises any JSON value.
func (d Disguise) Apply() func(any) any {
	// In one pass, with whole values before words, so that nothing made up is replaced again.
	var patterns []string
	for _, value := range slices.SortedFunc(maps.Keys(d.values), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		patterns = append(patterns, endsInWord().ReplaceAllString(regexp.QuoteMeta(value), `$0\b`))
	}
	pattern := regexp.MustCompile("(?i)" + strings.Join(append(patterns, word().String()), "|"))
	return func(value any) any {
		return exact.Map(value, func(leaf any) any {
			switch leaf := leaf.(type) {
			case string:
				return pattern.ReplaceAllStringFunc(leaf, func(found string) string {
					return cmp.Or(d.values[strings.ToLower(found)], d.names[strings.ToLower(found)], found)
				})
			case json.Number:
				if madeUp := d.digits[leaf.String()]; madeUp != "" {
					return json.Number(madeUp)
				}
			}
			return leaf
		})
	}
}
