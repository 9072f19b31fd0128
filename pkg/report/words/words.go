// Package words has what every report for people needs, in a terminal or on a page.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// An Integer is anything that is counted.
type Integer interface{ ~int | ~int32 | ~int64 }

// Count spells a number with its noun.
func Count[N Integer](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Some lists the first few names, and counts the rest.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Clip shortens a text to so many characters, and marks the cut.
func Clip(text string, most int) string {
	for i := range text {
		if most--; most < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// Misleads is true of control characters and of those that reorder text, which are to be spelt out.
func Misleads(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Plain spells out control characters, and those that reorder text.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if Misleads(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
