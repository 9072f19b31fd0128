package mask

import (
	"net/url"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const (
	// shortest keeps a value such as 1 from being hidden in every sentence. It is still hidden in its field.
	shortest = 3
	// shortestStart is how much of a value gives it away where a text is cut off.
	shortestStart  = 16
	longestGrouped = 64
	// shortestNumber keeps 12.50 from hiding every 125.
	shortestNumber = 5
)

var (
	grouped   = lazy.Regexp(`^[\dA-Za-z][\dA-Za-z -]*\d{3}[\dA-Za-z -]*$`)
	separator = strings.NewReplacer(" ", "", "-", "", "(", "", ")", "", ".", "", ",", "", "+", "")
	decimal   = lazy.Regexp(`^-?(\d+)(?:\.(\d*?)0*)?$`)
	phone     = lazy.Regexp(`^[+(][\d ().-]{8,24}$`)
)

// Values finds any of a set of texts, in any letter case, and as JSON or a URL spells them. A card or
// account number is found however it is grouped. The zero Values is empty.
type Values struct {
	// Both are in lower case, and grouped has no separators.
	plain, grouped []string
	sorted         bool
}

// A Span is a part of a text, by its byte offsets.
type Span struct{ Start, End int }

// Add adds a value, unless it is too short to be told from ordinary text.
func (v *Values) Add(text string) {
	if len(text) < shortest || text == Hidden || strings.TrimSpace(text) == "" {
		return
	}
	v.sorted = false
	v.addNumber(text)
	if len(text) <= longestGrouped && grouped().MatchString(text) {
		if v.grouped = append(v.grouped, Folded(text)); !strings.Contains(text, " ") {
			return
		}
	}
	quoted, query := exact.String(text), url.QueryEscape(text)
	for _, form := range slices.Compact([]string{text, quoted[1 : len(quoted)-1], query, url.PathEscape(text), strings.ReplaceAll(query, "+", "%20")}) {
		v.plain = append(v.plain, strings.ToLower(form))
	}
}

// addNumber adds the ways in which people write an amount or a phone number: with separators, without
// the zeros at its end, or without its country code.
func (v *Values) addNumber(text string) {
	var forms []string
	if parts := decimal().FindStringSubmatch(text); parts != nil && strings.Contains(text, ".") {
		forms = []string{parts[1] + parts[2], Folded(text)}
	} else if phone().MatchString(text) {
		digits := Folded(text)
		forms = []string{digits, digits[max(0, len(digits)-10):], digits[max(0, len(digits)-9):]}
	}
	for _, form := range forms {
		if len(form) >= shortestNumber {
			v.grouped = append(v.grouped, form)
		}
	}
}

// Folded is the same for all the spellings of a value that differ only in letter case and grouping.
func Folded(text string) string { return strings.ToLower(separator.Replace(text)) }

// Each gives every place where a value stands, within another or not, in the order of their starts.
func (v *Values) Each(text string, found func(Span)) {
	if len(v.plain)+len(v.grouped) == 0 {
		return
	}
	if !v.sorted {
		slices.Sort(v.plain)
		slices.Sort(v.grouped)
		v.plain, v.grouped, v.sorted = slices.Compact(v.plain), slices.Compact(v.grouped), true
	}
	for start := 0; start < len(text); start++ {
		// A value that is a part of the mask itself must not be found there.
		if strings.HasPrefix(text[start:], Hidden) {
			start += len(Hidden) - 1
		} else if utf8.RuneStart(text[start]) {
			match(v.plain, text, start, false, found)
			match(v.grouped, text, start, true, found)
		}
	}
}

// match narrows a sorted list to the values that the text goes on to spell.
func match(values []string, text string, start int, inGroups bool, found func(Span)) {
	var encoded [utf8.UTFMax]byte
	for at, depth := start, 0; at < len(text) && len(values) > 0; {
		for from := at; inGroups && depth > 0 && at < min(from+2, len(text)-1) && Folded(text[at:at+1]) == ""; {
			at++
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		for _, b := range utf8.AppendRune(encoded[:0], unicode.ToLower(r)) {
			values = values[sort.Search(len(values), func(i int) bool { return len(values[i]) > depth && values[i][depth] >= b }):]
			values = values[:sort.Search(len(values), func(i int) bool { return values[i][depth] > b })]
			depth++
		}
		if at += size; len(values) > 0 && (len(values[0]) == depth || depth >= shortestStart && cutOff(text[at:])) {
			found(Span{start, at})
		}
	}
}

func cutOff(rest string) bool {
	return rest == "" ||
		slices.ContainsFunc([]string{`"`, "\n", "…", "...", " ("}, func(end string) bool { return strings.HasPrefix(rest, end) })
}

// spans joins the places that overlap.
func (v *Values) spans(text string) (spans []Span) {
	v.Each(text, func(next Span) {
		if last := len(spans) - 1; last >= 0 && next.Start < spans[last].End {
			spans[last].End = max(spans[last].End, next.End)
		} else {
			spans = append(spans, next)
		}
	})
	return spans
}

// Replace rewrites some spans of a text, which are in order.
func Replace(text string, spans []Span, with func(string) string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	at := 0
	for _, span := range spans {
		out.WriteString(text[at:span.Start] + with(text[span.Start:span.End]))
		at = span.End
	}
	return out.String() + text[at:]
}
