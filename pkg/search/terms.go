package search

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// BM25's usual constants.
const (
	k1 = 1.2
	b  = 0.75
)

// A question's function words are rare in manuals, so BM25 alone would take them for its subject.
var functionWords = strings.Fields(`a an and are as at be by can could did do does for from how i if in is it its
	me my of on or should that the their there this to was we were what when where which who why will with would you your`)

// words lowers text, drops its accents and cuts it at all but letters and digits.
// Where a script has no spaces, each character is a word.
func words(text string) []string {
	var found []string
	var word []rune
	flush := func() {
		if len(word) > 0 {
			found, word = append(found, string(word)), word[:0]
		}
	}
	for _, r := range norm.NFKD.String(text) {
		switch {
		case r >= 0x300 && r <= 0x36f:
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			flush()
			found = append(found, string(r))
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r):
			word = append(word, unicode.ToLower(r))
		default:
			flush()
		}
	}
	flush()
	return found
}

// Stemmer counts terms. It remembers each word's stem, so it is for one goroutine.
type Stemmer map[string]string

func (s Stemmer) stem(word string) string {
	stem, known := s[word]
	if !known {
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		stem = env.Current()
		s[word] = stem
	}
	return stem
}

// Count returns how often each term occurs in a chunk, and the chunk's length in words.
func (s Stemmer) Count(c Chunk) (counts map[string]int, length int) {
	all := words(c.Embeddable())
	counts = make(map[string]int, len(all))
	for _, word := range all {
		counts[s.stem(word)]++
	}
	return counts, len(all)
}

// Terms returns the distinct stems that a query asks for.
func Terms(query string) []string {
	terms := words(query)
	content := slices.DeleteFunc(slices.Clone(terms), func(w string) bool { return slices.Contains(functionWords, w) })
	if len(content) > 0 {
		terms = content
	}
	stemmer := Stemmer{}
	for i, word := range terms {
		terms[i] = stemmer.stem(word)
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// TermWeights is BM25's inverse document frequency for each term, scaled to sum to 1.
// holding[i] of all the chunks hold term i.
func TermWeights(holding []int, chunks int) []float64 {
	weights := make([]float64, len(holding))
	var sum float64
	for i, n := range holding {
		weights[i] = math.Log(1 + (float64(max(chunks-n, 0))+0.5)/(float64(n)+0.5))
		sum += weights[i]
	}
	for i := range weights {
		weights[i] /= sum
	}
	return weights
}

// Saturation is BM25's term frequency, scaled to stay under 1.
func Saturation(count, length int, meanLength float64) float64 {
	return float64(count) / (float64(count) + k1*(1-b+b*float64(length)/max(meanLength, 1)))
}
