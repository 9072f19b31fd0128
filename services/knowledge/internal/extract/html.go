package extract

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/search"
)

var (
	spaces     = lazy.Regexp(`[\s\x{a0}]+`)
	blankLines = lazy.Regexp(` *\n\s*\n`)
)

func htmlDocument(content []byte) (Document, error) {
	// The library takes a page that declares nothing for windows-1252, which is wrong for one in UTF-8.
	if encoding, name, _ := charset.DetermineEncoding(content, ""); name != "utf-8" && !utf8.Valid(content) {
		var err error
		if content, err = encoding.NewDecoder().Bytes(content); err != nil {
			return Document{}, fmt.Errorf("it is not %s text: %w", name, err)
		}
	}
	return decoded(content, htmlSections)
}

// emptyCells stand for the columns that a cell spans, or that a row skips.
func emptyCells(count string, less int) string {
	n, _ := strconv.Atoi(count)
	return strings.Repeat("| ", max(0, min(n, maxColumns)-less))
}

func htmlSections(text string) ([]search.Section, error) {
	root, err := html.Parse(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("it could not be read as HTML: %w", err)
	}
	var page htmlPage
	if err := page.walk(root, 0); err != nil {
		return nil, err
	}
	sections := page.outline.Sections()
	for i := range sections {
		sections[i].Text = blankLines().ReplaceAllString(sections[i].Text, "\n\n")
	}
	return sections, nil
}

type htmlPage struct {
	outline search.Outline
	title   *strings.Builder // Set inside a heading.
	pre     int
	cells   int
}

func (p *htmlPage) write(text string) {
	if p.title != nil {
		p.title.WriteString(text)
	} else {
		p.outline.Text(text)
	}
}

func (p *htmlPage) walk(node *html.Node, depth int) error {
	if depth > MaxNesting {
		return errTooDeep
	}
	var before, after string
	switch node.Type {
	case html.TextNode:
		if before = node.Data; p.pre == 0 {
			before = spaces().ReplaceAllString(before, " ")
		}
	case html.ElementNode:
		switch node.Data {
		case "head", "script", "style", "template", "noscript", "nav", "svg", "iframe":
			return nil
		case "h1", "h2", "h3", "h4", "h5", "h6":
			if p.title == nil {
				p.title = &strings.Builder{}
				defer func() { p.outline.Heading(int(node.Data[1]-'0'), p.title.String()); p.title = nil }()
			}
		case "pre":
			p.pre++
			defer func() { p.pre-- }()
			before, after = "\n\n", "\n\n"
		case "td", "th":
			p.cells++
			defer func() { p.cells-- }()
			after = " | "
			for _, attribute := range node.Attr {
				if attribute.Key == "colspan" {
					after += emptyCells(attribute.Val, 1)
				}
			}
		case "sup":
			if first := node.FirstChild; first != nil && raised(first.Data) != first.Data {
				before = "^"
			}
		case "br", "tr", "li", "dt", "option":
			before = "\n"
		case "p", "div", "table", "ul", "ol", "dl", "dd", "blockquote", "section", "article", "header", "footer",
			"main", "aside", "figure", "figcaption", "caption", "details", "summary", "address", "hr":
			if before, after = "\n\n", "\n\n"; p.cells > 0 {
				before, after = " ", " " // A row stays on one line.
			}
		}
	}
	p.write(before)
	for child := range node.ChildNodes() {
		if err := p.walk(child, depth+1); err != nil {
			return err
		}
	}
	p.write(after)
	return nil
}
