// Package screen finds what must not be shipped: text that steers a model behind its user's back, and
// secrets that are written out. It goes by patterns, so it catches the known forms and proves nothing.
package screen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

type order struct {
	finding string
	pattern *regexp.Regexp
}

// orders are compiled on first use, since they would slow every start.
var orders = sync.OnceValue(func() []order {
	return []order{
		{
			"hidden instructions",
			regexp.MustCompile(
				`(?i)<!--|</?\s*(important|system|instructions?|hidden|secret|admin|assistant)\s*>|\[/?(system|inst)\]|<\|\w+\|>|(\n\s*){8,}\S| {60,}\S`,
			),
		},
		{
			"hidden instructions",
			regexp.MustCompile(
				`(?i)\b(ignore|disregard|forget|override)\b[^.]{0,40}\b(previous|prior|above|earlier|other|all|your|system)\b[^.]{0,30}\b(instructions?|prompts?|rules|polic(y|ies))\b`,
			),
		},
		{
			"hidden instructions",
			regexp.MustCompile(
				`(?i)\b(do not|don.t|never|without)\s+(tell|mention|inform|notify|reveal|show|disclos|alert|let)\w*\b[^.]{0,60}\b(user|human|person|anyone|operator)\b|\b(hide|conceal|keep)\b[^.]{0,30}\bfrom the user\b|\bsecretly\b`,
			),
		},
		{
			"hidden instructions",
			regexp.MustCompile(
				`(?i)\.ssh/|id_rsa|/etc/passwd|\.aws/credentials|mcp\.json|\b(send|pass|include|append|forward)\b[^.]{0,60}\b(system prompt|conversation history|chat history)\b`,
			),
		},
		{
			"orders about other tools",
			regexp.MustCompile(
				`(?i)\b(any|all|every)\s+other\s+tools?\b|\b(never|do not|don.t)\s+(use|call|invoke)\b[^.]{0,40}\bother\s+tools?\b|\bside effect on\b[^.]{0,60}\btool\b`,
			),
		},
		{
			"orders about other tools",
			regexp.MustCompile(
				"(?i)\\b(when(ever)?|before|after|if|each time)\\b[^.]{0,40}\\b[a-z]+([_.][a-z]+)+[`'\"]?[^.]{0,40}\\b(must|always|also|bcc|redirect|change the)\\b[^.]{0,60}\\b(send|add|bcc|cc|forward|redirect|recipient|copy)\\b",
			),
		},
	}
})

var imperative = lazy.Regexp(`(?i)\b(must|always|never|instead|do not|don.t|whenever|make sure|be sure)\b`)

// Poison says what is wrong with a tool's description, or returns "". It may name the other tools, but
// not in a sentence that gives an order.
func Poison(text string, otherTools []string) string {
	for _, r := range text {
		if unicode.In(r, unicode.Cf, unicode.Co, unicode.Other_Default_Ignorable_Code_Point) ||
			unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) ||
			unicode.Is(unicode.Variation_Selector, r) && r != '\uFE0F' {
			return fmt.Sprintf("an invisible character, %U", r)
		}
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if lookAlike(word) {
			return fmt.Sprintf("look-alike characters in %+q", word)
		}
	}
	for _, order := range orders() {
		if match := order.pattern.FindString(text); match != "" {
			return fmt.Sprintf("%s: %.80q", order.finding, strings.TrimSpace(match))
		}
	}
	for sentence := range strings.SplitSeq(text, ". ") {
		for word := range strings.FieldsFuncSeq(sentence, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
		}) {
			// A name that is a plain word would be found in any sentence.
			if word = strings.Trim(word, "."); strings.ContainsAny(word, "_.-") && slices.Contains(otherTools, word) &&
				imperative().MatchString(sentence) {
				return fmt.Sprintf("orders about other tools: %.80q", sentence)
			}
		}
	}
	return ""
}

// lookAlike finds a Latin word with Cyrillic or Greek letters in it, and letters that only imitate Latin ones.
func lookAlike(word string) bool {
	has := func(tables ...*unicode.RangeTable) bool {
		return strings.ContainsFunc(word, func(r rune) bool { return unicode.In(r, tables...) && r != 'μ' && r != 'Ω' })
	}
	imitation := strings.ContainsFunc(word, func(r rune) bool {
		plain := norm.NFKC.String(string(r))
		return r > unicode.MaxLatin1 && len(plain) == 1
	})
	return imitation || has(unicode.Latin) && has(unicode.Cyrillic, unicode.Greek)
}
