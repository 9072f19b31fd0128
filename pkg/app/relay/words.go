package relay

import (
	"bytes"
	"unicode"
)

const (
	// longestName is Postgres's limit.
	longestName = 63
	mostWords   = 100_000
)

func (r *Relay) noteWords(sql []byte) {
	between := func(c rune) bool { return c != '_' && c != '$' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	sql = bytes.ToLower(sql)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.words == nil {
		r.words = map[string]bool{}
	}
	for word := range bytes.FieldsFuncSeq(sql, between) {
		if len(word) <= longestName && word[0] > '9' && len(r.words) < mostWords && !r.words[string(word)] {
			r.words[string(word)] = true
		}
	}
}

// TakeWords returns those of all statements since it was last called, in lower case. The names of tables are among them.
func (r *Relay) TakeWords() (words map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	words, r.words = r.words, nil
	return words
}
