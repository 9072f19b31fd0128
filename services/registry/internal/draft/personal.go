package draft

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/exact"
)

var (
	personField   = regexp.MustCompile(`(?i)(^|_)(name|surname|owner|holder|member|customer|patient|user_?name|first_?name|last_?name|full_?name)$`)
	personalField = regexp.MustCompile(`(?i)address|street|city|post_?code|zip|phone|mobile|ssn|social|tax_?id|passport|iban|card_?n|account_?n|routing|licen[cs]e|secret|password|token`)
	birthField    = regexp.MustCompile(`(?i)birth|(^|_)dob$`)
	emailText     = regexp.MustCompile(`[\pL\pN._%+-]+@[\pL\pN-]+(\.[\pL\pN-]+)+`)
	numberText    = regexp.MustCompile(`\+\d[\d ().-]{6,}\d|\(\d{3}\) ?\d{3}-\d{4}|\b\d{3}[ .-]\d{2,3}[ .-]\d{4}\b|\b\d{4}( \d{4}){3}\b|\b\d{9,19}\b`)
	word          = regexp.MustCompile(`[\pL\pN]+`)
	digit         = regexp.MustCompile(`\d`)
	madeUpNames   = []string{"Avery", "Quill", "Rowan", "Fenn", "Marlo", "Thorne", "Ellis", "Vane", "Sasha", "Brook"}
)

// A disguise gives each personal value one made-up value, wherever it appears. It goes by fields' names
// and values' shapes, so it cannot know a name that appears only in prose.
type disguise struct {
	// values are replaced as they are, and names word by word in any case.
	values, names map[string]string
}

func (d disguise) learn(field string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			d.learn(key, value[key])
		}
	case []any:
		for _, item := range value {
			d.learn(field, item)
		}
	case string:
		d.learnText(field, value)
	}
}

func (d disguise) learnText(field, text string) {
	add := func(value, madeUp string) { d.values[value] = cmp.Or(d.values[value], madeUp) }
	digits := func(value string) string {
		n, place := len(d.values)+1, 0
		return digit.ReplaceAllStringFunc(value, func(string) string {
			place++
			return fmt.Sprint((5 + place*n + n/10*place*place) % 10)
		})
	}
	for _, email := range emailText.FindAllString(text, -1) {
		add(email, fmt.Sprintf("person%d@example.com", len(d.values)+1))
	}
	for _, number := range numberText.FindAllString(text, -1) {
		add(number, digits(number))
	}
	switch {
	case len(text) < 2 || d.values[text] != "":
	case birthField.MatchString(field):
		add(text, fmt.Sprintf("19%d-01-01", 70+len(d.values)%30))
	case personalField.MatchString(field) && !strings.ContainsFunc(text, func(r rune) bool { return r >= 'A' }):
		add(text, digits(text))
	case personalField.MatchString(field):
		add(text, fmt.Sprint("Example ", len(d.values)+1))
	case personField.MatchString(field):
		for _, name := range word.FindAllString(text, -1) {
			if n, key := len(d.names), strings.ToLower(name); len(name) > 1 && !digit.MatchString(name) && d.names[key] == "" {
				d.names[key] = madeUpNames[n%len(madeUpNames)] + strings.Repeat("e", n/len(madeUpNames))
			}
		}
	}
}

// apply returns what disguises any JSON value.
func (d disguise) apply() func(any) any {
	// In one pass, with whole values before words, so that nothing made up is replaced again.
	var patterns []string
	for _, value := range slices.SortedFunc(maps.Keys(d.values), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		patterns = append(patterns, regexp.QuoteMeta(value))
	}
	pattern := regexp.MustCompile(strings.Join(append(patterns, word.String()), "|"))
	return func(value any) any {
		return exact.Map(value, func(leaf any) any {
			if text, ok := leaf.(string); ok {
				return pattern.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(d.values[found], d.names[strings.ToLower(found)], found) })
			}
			return leaf
		})
	}
}
