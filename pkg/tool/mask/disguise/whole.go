package disguise

import (
	"strings"
	"unicode"
)

// Field spells a column's or a key's name as Learn expects it: fullName as full_name.
func Field(name string) string { return strings.ToLower(wordStart().ReplaceAllString(name, "${1}_$2")) }

// IsName is true for a field that holds a person's name.
func IsName(field string) bool { return personField().MatchString(field) }

// IsBirth is true for a field that says when or where someone was born.
func IsBirth(field string) bool { return birthField().MatchString(field) }

// IsPersonal is true for a field such as an address, a phone number or a password.
func IsPersonal(field string) bool { return personalField().MatchString(field) && !isAbout(field) }

// Known returns the made-up value for a whole text, or "" if any word of it would remain.
func (d Disguise) Known(text string) string {
	if madeUp := d.values[strings.ToLower(text)]; madeUp != "" {
		return madeUp
	}
	whole := true
	madeUp := word().ReplaceAllStringFunc(text, func(name string) string {
		whole = whole && d.names[strings.ToLower(name)] != ""
		return d.names[strings.ToLower(name)]
	})
	if !whole || madeUp == text {
		return ""
	}
	return madeUp
}

// Secret sets the made-up value for a text, unless that is too short to be told from ordinary text.
func (d Disguise) Secret(text, madeUp string) {
	if len(text) >= shortestNumber || d.Known(text) != "" {
		d.values[strings.ToLower(text)] = madeUp
	}
}

// Scramble draws other letters and digits, and keeps the length and the punctuation. Hexadecimal
// stays hexadecimal. The same text always gives the same result, and two texts give two.
func (d Disguise) Scramble(text string) string {
	const tries = 1000
	letters := int32(26)
	if strings.Trim(strings.ToLower(text), "0123456789abcdef-") == "" && len(text) > shortestNumber {
		letters = 6
	}
	for try := 0; d.scrambled[text] == "" && try <= tries; try++ {
		first := true
		madeUp := strings.Map(func(r rune) rune {
			atStart := first
			first = first && r == '-'
			switch {
			case unicode.IsNumber(r) && atStart && len(text) > shortestNumber:
				return '1' // The number then fits the type that it came from.
			case unicode.IsNumber(r) && atStart:
				return '1' + d.random.Int32N(9)
			case unicode.IsNumber(r):
				return '0' + d.random.Int32N(10)
			case unicode.IsUpper(r):
				return 'A' + d.random.Int32N(letters)
			case unicode.IsLetter(r) || r > unicode.MaxASCII:
				return 'a' + d.random.Int32N(letters)
			}
			return r
		}, text)
		if madeUp != text && !d.taken[madeUp] || try == tries {
			d.scrambled[text], d.taken[madeUp] = madeUp, true
		}
	}
	return d.scrambled[text]
}
