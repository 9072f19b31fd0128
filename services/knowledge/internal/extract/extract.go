// Package extract reads the text of a document, with its headings and pages.
package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// Version changes when the same file would give other sections, which makes stored ones stale.
const Version = "2"

// Limits on one document.
const (
	MaxFileBytes     = 64 << 20
	MaxTextBytes     = 32 << 20
	MaxUnzippedBytes = 256 << 20
	MaxElements      = 5_000_000
	MaxPages         = 5000
	MaxNesting       = 256
)

var (
	errEmpty     = errors.New("it has no text")
	errEncrypted = errors.New("it is encrypted; save a copy without a password")
	errTooLong   = fmt.Errorf("it has more than %d MiB of text, which is the limit; split it", MaxTextBytes>>20)
	errTooDeep   = fmt.Errorf("it nests more than %d levels deep, which is the limit", MaxNesting)
)

// Document is what a file says.
type Document struct {
	Sections []search.Section
	Pages    int
	// Warning says what was left out, as a clause about the file.
	Warning string
}

// Extractor is safe for concurrent use. Its zero value is ready.
type Extractor struct {
	// CacheDir keeps the compiled PDF reader between processes.
	CacheDir string
	pdfium   pdfiumPool
}

// Format is the part of a name that decides how its content is read.
func Format(name string) string { return strings.ToLower(path.Ext(name)) }

// Extract reads a file. An error is a clause about the file, such as "it has no text".
func (e *Extractor) Extract(ctx context.Context, name string, content []byte) (doc Document, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			doc, err = Document{}, fmt.Errorf("it could not be read: %v", cause)
		}
	}()
	switch {
	case len(content) == 0:
		return doc, errors.New("it is empty")
	case len(content) > MaxFileBytes:
		return doc, fmt.Errorf("it has %d bytes, and the limit is %d MiB", len(content), MaxFileBytes>>20)
	}
	switch Format(name) {
	case ".pdf":
		doc, err = e.pdf(ctx, content)
	case ".docx":
		doc, err = docx(content)
	case ".pptx":
		doc, err = pptx(content)
	case ".html", ".htm", ".xhtml":
		doc, err = htmlDocument(content)
	case ".csv", ".tsv":
		doc, err = decoded(content, csvSections)
	case ".xlsx":
		doc, err = xlsx(content)
	case ".json":
		doc, err = decoded(content, jsonSections)
	case ".md", ".markdown":
		doc, err = decoded(content, func(text string) ([]search.Section, error) { return search.Markdown(text), nil })
	case ".txt", ".text":
		doc, err = decoded(content, plain)
	default:
		err = fmt.Errorf(
			"its extension %q is not one of .pdf, .docx, .pptx, .xlsx, .csv, .tsv, .html, .md, .json and .txt",
			path.Ext(name),
		)
	}
	if err != nil {
		return Document{}, err
	}
	size := 0
	for _, section := range doc.Sections {
		size += len(section.Heading) + len(section.Text)
	}
	switch {
	case size == 0:
		return Document{}, errEmpty
	case size > MaxTextBytes:
		return Document{}, errTooLong
	}
	return doc, nil
}

func decoded(content []byte, parse func(string) ([]search.Section, error)) (Document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return Document{}, errors.New("it is not UTF-8 text, or UTF-16 with a byte-order mark; save it as UTF-8")
	}
	sections, err := parse(string(text))
	return Document{Sections: sections}, err
}

func plain(text string) ([]search.Section, error) {
	var outline search.Outline
	outline.Text(text)
	return outline.Sections(), nil
}

func checkPages(pages int) error {
	if pages > MaxPages {
		return fmt.Errorf("it has %d pages, and the limit is %d; split it", pages, MaxPages)
	}
	return nil
}
