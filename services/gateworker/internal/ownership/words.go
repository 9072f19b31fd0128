package ownership

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const (
	// mostWords of a long value stand for all of it.
	mostWords = 12
	// A value with no letter could be a count or a part of a date, unless it is this long.
	fewestDigitsAlone, fewestDigitsInText = 4, 7
	fewestLetters                         = 3
)

// dateOrAmount matches text that two people can have in common by chance.
var dateOrAmount = lazy.Regexp(`^(\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?|[-+$€£]?[\d,]+\.\d{1,4}|\d\d:\d\d(:\d\d)?)$`)

// A word is a run of letters and digits, by its offsets. In a script without spaces, each letter is one.
type word struct{ start, end int }

func wordsOf(text string) (words []word) {
	joins := false
	for at, r := range text {
		end := at + utf8.RuneLen(r)
		switch alone := r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai); {
		case r == utf8.RuneError || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r):
			joins = false
		case joins && !alone:
			words[len(words)-1].end = end
		default:
			words, joins = append(words, word{at, end}), !alone
		}
	}
	return words
}

// folded is the same for texts that differ only in letter case and punctuation. One holds the words of
// another exactly if its folded form holds the other's.
func folded(text string) string {
	var b strings.Builder
	for _, w := range wordsOf(text) {
		b.WriteString(" " + strings.ToLower(text[w.start:w.end]))
	}
	return b.String() + " "
}

// A key is the FNV-1a hash of some words, in lower case.
type key uint64

const noWords key = 14695981039346656037

func (k key) then(word string) key {
	const prime = 1099511628211
	for _, r := range word {
		k = (k ^ key(unicode.ToLower(r))) * prime
	}
	return (k ^ ' ') * prime
}

// keyOf reports false for a value that says nothing of whose it is. Alone means that it counts only as a
// whole text, because inside a sentence it could be an ordinary word or number.
func keyOf(value string) (k key, alone, telling bool) {
	words := wordsOf(value)
	letters, digits := 0, 0
	for _, r := range value {
		if unicode.IsLetter(r) {
			letters += min(utf8.RuneLen(r), 2)
		} else if unicode.IsDigit(r) {
			digits++
		}
	}
	if letters == 0 && digits < fewestDigitsAlone || letters+digits < fewestLetters ||
		letters <= 2 && dateOrAmount().MatchString(value) {
		return 0, false, false
	}
	k = noWords
	for _, w := range words[:min(len(words), mostWords)] {
		k = k.then(value[w.start:w.end])
	}
	plainWord := len(words) == 1 && digits == 0 && !isCapitalised(value[words[0].start:])
	return k, plainWord || letters == 0 && digits < fewestDigitsInText, true
}

func isCapitalised(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsUpper(first)
}

// eachText visits the strings of a JSON document, with those of its keys that are no field names. A string
// that is itself a document is visited as one.
func eachText(document gjson.Result, visit func(string)) {
	switch {
	case document.Type == gjson.JSON:
		document.ForEach(func(key, value gjson.Result) bool {
			if strings.ContainsAny(key.Str, "0123456789@ ") {
				visit(key.Str)
			}
			eachText(value, visit)
			return true
		})
	case document.Type != gjson.String:
	case (strings.HasPrefix(document.Str, "{") || strings.HasPrefix(document.Str, "[")) && gjson.Valid(document.Str):
		eachText(gjson.Parse(document.Str), visit)
	default:
		visit(document.Str)
	}
}

// textsIn takes anything but JSON for one text.
func textsIn(document string) (texts []string) {
	if !gjson.Valid(document) {
		return []string{document}
	}
	eachText(gjson.Parse(document), func(text string) { texts = append(texts, text) })
	return texts
}

// foldedTexts keeps the texts apart, so that no value is found across two of them.
func foldedTexts(texts []string) string {
	var b strings.Builder
	for _, text := range texts {
		b.WriteString(folded(text) + "|")
	}
	return b.String()
}
