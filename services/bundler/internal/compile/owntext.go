package compile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// ownWords is how much of a document is used to look for it.
const ownWords = 60

// An ownText is a passage of a document, by which a search has to find it.
type ownText struct {
	document, query string
	// finds is the document, or one with the same passage if there are more such copies than a search returns.
	finds string
	// rank is where keywords alone put it, from 1.
	rank int
}

func bareWord(word string) string {
	return strings.ToLower(strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
}

// ownTexts picks each document's passage with the rarest words, since hundreds may share a footer or a template.
func ownTexts(index *search.Index) ([]ownText, error) {
	type tally struct{ documents, last int }
	documents, holders := index.Documents(), map[string]tally{}
	chunks := make([][]search.Chunk, len(documents))
	for i, document := range documents {
		var err error
		if chunks[i], err = index.Chunks(document); err != nil {
			return nil, err
		}
		for _, chunk := range chunks[i] {
			for word := range strings.FieldsSeq(chunk.Embeddable()) {
				if word = bareWord(word); word != "" && holders[word].last != i+1 {
					holders[word] = tally{holders[word].documents + 1, i + 1}
				}
			}
		}
	}
	texts := make([]ownText, len(documents))
	for i, document := range documents {
		best, most := []string(nil), -1.0
		for _, chunk := range chunks[i] {
			for passage := range slices.Chunk(strings.Fields(chunk.Embeddable()), ownWords) {
				var rarity float64
				for _, word := range passage {
					if n := holders[bareWord(word)].documents; n > 0 {
						rarity += 1 / float64(n*n)
					}
				}
				if rarity > most {
					best, most = passage, rarity
				}
			}
		}
		text := ownText{document: document, finds: document, query: fmt.Sprintf("%.1000s", strings.Join(best, " ")), rank: 1}
		hits, err := index.Search(search.Query{Text: text.query, TopK: mostExcerpts, Mode: search.Keywords})
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(hits, func(hit search.Hit) bool { return hit.Document == document }); at >= 0 {
			text.rank = at + 1
		} else if len(hits) > 0 && strings.Contains(strings.Join(strings.Fields(hits[0].Embeddable()), " "), text.query) {
			text.finds = hits[0].Document
		}
		texts[i] = text
	}
	return texts, nil
}
