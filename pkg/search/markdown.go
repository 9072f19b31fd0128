package search

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	gmtext "github.com/yuin/goldmark/text"
)

// Outline gathers a document's sections from its headings and text, in reading order.
type Outline struct {
	sections []Section
	path     []heading
	page     int
	text     strings.Builder
	bare     bool // The latest heading has no text yet.
}

type heading struct {
	level int
	title string
}

// Heading starts a section. Level 1 is the top. A title that is too long to cite is also kept as text.
func (o *Outline) Heading(level int, title string) {
	if title = strings.Join(strings.Fields(title), " "); title == "" {
		return
	}
	o.flush(len(o.path) > 0 && o.path[len(o.path)-1].level >= level)
	for len(o.path) > 0 && o.path[len(o.path)-1].level >= level {
		o.path = o.path[:len(o.path)-1]
	}
	short := strings.TrimSpace(title[:cut(title, maxHeadingTokens)])
	o.path, o.bare = append(o.path, heading{level, short}), true
	if short != title {
		o.Text(title + "\n\n")
	}
}

// Page starts a page, under no heading.
func (o *Outline) Page(number int) {
	o.flush(true)
	o.page, o.path = number, nil
}

// Text adds to the current section.
func (o *Outline) Text(text string) { o.text.WriteString(text) }

// Sections ends the document.
func (o *Outline) Sections() []Section {
	o.flush(true)
	return o.sections
}

// flush ends a section. A heading that closes with nothing under it becomes its own text,
// or its words would be lost.
func (o *Outline) flush(closing bool) {
	text := strings.TrimSpace(o.text.String())
	o.text.Reset()
	if text == "" && o.bare && closing {
		text = o.path[len(o.path)-1].title
	}
	if text == "" {
		return
	}
	titles := make([]string, len(o.path))
	for i, h := range o.path {
		titles[i] = h.title
	}
	o.sections, o.bare = append(o.sections, Section{strings.Join(titles, headingSeparator), o.page, text}), false
}

// Markdown cuts text at its headings. All else stays as it was written, comments and links too.
func Markdown(text string) []Section {
	source := []byte(tidy(strings.TrimPrefix(text, "\uFEFF")))
	var outline Outline
	done := 0
	for node := goldmark.DefaultParser().Parse(gmtext.NewReader(source)).FirstChild(); node != nil; node = node.NextSibling() {
		h, ok := node.(*ast.Heading)
		if !ok || h.Lines().Len() == 0 {
			continue
		}
		first, last := h.Lines().At(0), h.Lines().At(h.Lines().Len()-1)
		start, end := bytes.LastIndexByte(source[:first.Start], '\n')+1, nextLine(source, max(last.Start, last.Stop-1))
		if underlined := !bytes.Contains(source[start:first.Start], []byte("#")); underlined {
			end = nextLine(source, end)
		}
		outline.Text(string(source[min(done, start):start]))
		outline.Heading(h.Level, string(h.Lines().Value(source)))
		done = end
	}
	outline.Text(string(source[done:]))
	return outline.Sections()
}

func nextLine(source []byte, from int) int {
	if i := bytes.IndexByte(source[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	return len(source)
}
