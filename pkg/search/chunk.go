// Package search cuts documents into chunks and searches them by keywords and vectors.
// Its frozen index is what a bundle holds and what the embedded store keeps on disk.
package search

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// DefaultChunkTokens leaves room for the heading in the 256 tokens that small embedding models read.
	DefaultChunkTokens = 200
	maxHeadingTokens   = 48
	headingSeparator   = " > "
)

// Section is the text under one heading, on one page.
type Section struct {
	Heading string // The path from the top heading down, such as "Fees > Overdrafts".
	Page    int    // From 1; 0 where the format has no pages.
	Text    string
}

// Chunk is the unit that is searched and cited.
type Chunk struct {
	Document string `json:"document"`
	Ordinal  int    `json:"chunk"` // From 0 within the document.
	Heading  string `json:"heading,omitempty"`
	Page     int    `json:"page,omitempty"`
	Text     string `json:"text"`
}

// Embeddable is the text that is embedded and indexed. It leaves out the document's name,
// so a renamed file needs no new vectors.
func (c Chunk) Embeddable() string {
	if c.Heading == "" {
		return c.Text
	}
	return c.Heading + "\n" + c.Text
}

// Split cuts sections into chunks of about chunkTokens at most, or the default for 0.
// No chunk spans two sections, and nothing but white space is dropped.
func Split(document string, sections []Section, chunkTokens int) []Chunk {
	if chunkTokens <= 0 {
		chunkTokens = DefaultChunkTokens
	}
	var chunks []Chunk
	for _, section := range sections {
		heading := shortened(tidy(section.Heading))
		var open table
		for rest := tidy(section.Text); rest != ""; {
			var text string
			text, rest = open.next(rest, chunkTokens)
			chunks = append(chunks, Chunk{document, len(chunks), heading, section.Page, text})
		}
	}
	return chunks
}

// shortened fits a heading path in its share of a chunk, by dropping headings from the top.
func shortened(path string) string {
	for {
		end := cut(path, maxHeadingTokens)
		_, lower, nested := strings.Cut(path, headingSeparator)
		if end == len(path) || !nested {
			return strings.TrimSpace(path[:end])
		}
		path = lower
	}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", " ")

func tidy(text string) string {
	return strings.TrimSpace(lineEnds.Replace(strings.ToValidUTF8(text, "\uFFFD")))
}

// The places where a chunk may end, from worst to best.
const (
	afterWord = iota + 1
	afterLine
	afterSentence
	afterParagraph
)

// cut returns where the first chunk of text ends: at the best break that leaves it at least a third full.
func cut(text string, tokens int) int {
	var spent float64
	var previous rune
	end, best := 0, 0
	for i, r := range text {
		if unicode.IsSpace(r) && spent*3 >= float64(tokens) {
			if quality := breakQuality(previous, r); quality >= best {
				end, best = i, quality
			}
		}
		if spent += tokenCost(r); spent > float64(tokens) && i > 0 {
			if end > 0 {
				return end
			}
			return i
		}
		previous = r
	}
	return len(text)
}

func breakQuality(previous, space rune) int {
	switch {
	case previous == '\n' && space == '\n':
		return afterParagraph
	case strings.ContainsRune(".!?。", previous):
		return afterSentence
	case space == '\n':
		return afterLine
	}
	return afterWord
}

// tokenCost estimates without a model's vocabulary. The values are exact in binary, so every
// machine cuts at the same place.
func tokenCost(r rune) float64 {
	switch {
	case unicode.IsSpace(r):
		return 0.0625
	case unicode.IsDigit(r):
		return 0.5
	case r < utf8.RuneSelf && unicode.IsLetter(r):
		return 0.25
	}
	return 1
}
