package rows

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const currency = `(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|CNY|BRL|MXN|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč)`

var (
	amount = lazy.Regexp(
		`^(\(?) ?([-+]?) ?` + currency + `? ?([-+(]?)([.,]?\d(?:[\d.,' ]*\d)?)([eE][-+]?\d+)?(\)?) ?` + currency + `?([-)]?)$`,
	)
	// Groups of three, or the Indian 12,34,567.
	grouped      = lazy.Regexp(`^[1-9]\d{0,2}(?:(?:_\d\d)*_\d{3}|(?:_\d{3})+)$`)
	typographic  = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", "'", "−", "-", "–", "-")
	groupMarks   = strings.NewReplacer(".", "_", ",", "_", "'", "_", " ", "_")
	errNotNumber = errors.New("is not a number")
)

type numberStyle struct {
	whole bool
	// semicolons separate the cells, as they do where the comma is the decimal mark.
	semicolons bool
}

func (n numberStyle) spell(text string, settle settler) (string, habit, error) {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if allDigits(whole) && !hasPoint {
		return text, 0, nil
	}
	if allDigits(whole) && allDigits(fraction) && len(fraction) != 3 {
		return withoutZeroFraction(text, n.whole), decimalPoint, nil
	}
	match := amount().FindStringSubmatch(typographic.Replace(text))
	if match == nil {
		return text, 0, nil // NaN and the like are for the server to read, or to refuse.
	}
	sign, digits, exponent := "", match[4], match[5]
	switch match[1] + match[2] + match[3] + match[6] + match[7] {
	case "-", "()":
		sign = "-"
	case "", "+":
	default:
		return "", 0, errNotNumber
	}
	at, proven, err := n.decimalMark(digits, exponent != "", settle)
	if err != nil {
		return "", 0, err
	}
	whole, fraction = groupMarks.Replace(digits[:at]), strings.Replace(digits[at:], ",", ".", 1)
	if strings.Contains(whole, "_") && !grouped().MatchString(whole) || fraction != "" && !allDigits(fraction[1:]) {
		return "", 0, errNotNumber
	}
	return withoutZeroFraction(sign+strings.ReplaceAll(whole, "_", "")+fraction+exponent, n.whole), proven, nil
}

// decimalMark returns where the fraction starts, which is the end if there is none.
func (n numberStyle) decimalMark(digits string, hasExponent bool, settle settler) (int, habit, error) {
	at := strings.LastIndexAny(digits, ".,")
	if at < 0 {
		return len(digits), 0, nil
	}
	asDecimal, asGroup := decimalPoint, decimalComma
	if digits[at] == ',' {
		asDecimal, asGroup = asGroup, asDecimal
	}
	before, after := digits[:at], digits[at+1:]
	switch {
	case strings.IndexByte(before, digits[at]) >= 0:
		return len(digits), asGroup, nil
	case hasExponent, len(after) != 3, len(before) > 3, !allDigits(before), before[0] == '0':
		return at, asDecimal, nil
	}
	// 1,234 or 1.234.
	shown := settle(asDecimal, asGroup)
	switch {
	case shown == asGroup, shown == 0 && n.whole && asDecimal == decimalComma && (after != "000" || !n.semicolons):
		return len(digits), 0, nil
	case shown == asDecimal, shown == 0 && asDecimal == decimalPoint && !n.semicolons:
		return at, 0, nil
	case shown == 0 && n.whole && after != "000":
		return len(digits), 0, nil
	}
	return 0, 0, fmt.Errorf("could be %s%s or %s.%s0; write it as one of these", before, after, before, after)
}

// withoutZeroFraction lets 5.00 into an integer column, where Postgres would refuse it.
func withoutZeroFraction(number string, whole bool) string {
	if before, after, found := strings.Cut(number, "."); whole && found && before != "" && strings.Trim(after, "0") == "" {
		return before
	}
	return number
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
