package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

func number[N words.Integer](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count[N words.Integer](n N, noun string) string {
	return number(n) + " " + noun + when(n == 1, "", "s")
}

func dollars(nano int64) string { return words.Dollars(nano) }

func duration(micros int64) string { return words.Duration(micros) }

// cost marks an estimate as the upper bound that it is.
func cost(usage *modelv1.Usage) string {
	return when(usage.GetUnpriced(), "≤ ", "") + dollars(usage.GetCostNanoUsd())
}

func tokens(usage *modelv1.Usage) int64 { return usage.GetInputTokens() + usage.GetOutputTokens() }

func relative(t time.Time) string {
	span := time.Since(t).Abs()
	var text string
	switch {
	case span < time.Minute:
		return when(t.After(time.Now().Add(time.Second)), "in under a minute", "just now")
	case span < time.Hour:
		text = fmt.Sprintf("%d min", span/time.Minute)
	case span < 48*time.Hour:
		text = fmt.Sprintf("%d h", span/time.Hour)
	default:
		text = fmt.Sprintf("%d days", span/(24*time.Hour))
	}
	return when(t.After(time.Now()), "in "+text, text+" ago")
}

func shortDigest(digest string) string {
	hex := strings.TrimPrefix(digest, "sha256:")
	return hex[:min(len(hex), 12)]
}

func version(n int32) string { return fmt.Sprint("v", n) }

// sentence leaves a name such as accounts.get or über.md as it is spelt.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if word = strings.TrimRight(word, ",:;."); word == "" ||
		strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Sentence is for a message that is sent as text.
func Sentence(message string) string { return sentence(words.Plain(message)) }

// label spells a name such as awaiting_approval for a person.
func label(name string) string { return sentence(strings.ReplaceAll(strings.ToLower(name), "_", " ")) }

type field struct{ name, value string }

// fields lists a JSON object's members by name.
func fields(object string) (all []field) {
	members := exact.Object(object)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		all = append(all, field{name, exact.Text(members[name])})
	}
	return all
}

func share[N words.Integer](part, whole N) float64 { return float64(part) / float64(max(whole, 1)) }

// visibleShare is wide enough to see unless it is nothing, so that one failure among a thousand shows.
func visibleShare(part, whole int32) float64 {
	return when(part == 0, 0, max(0.03, share(part, whole)))
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*min(1, share)) }
