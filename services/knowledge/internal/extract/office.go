package extract

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

// officeFile is a DOCX or PPTX: a zip of XML parts.
type officeFile struct {
	zip      *zip.Reader
	unzipped int64
	elements int
}

func openOffice(content []byte) (*officeFile, error) {
	if bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")) {
		return nil, errors.New(
			"it is encrypted, or in Office's old binary format; save a copy in the current one, without a password",
		)
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or not an Office file: %w", err)
	}
	return &officeFile{zip: archive}, nil
}

// element is an XML element, without its namespace.
type element struct {
	name       string
	attributes []xml.Attr
	text       []byte
	children   []*element
}

// part returns a parent of the part's root element, or an error that wraps fs.ErrNotExist.
func (f *officeFile) part(name string) (*element, error) {
	file, err := f.zip.Open(name)
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or not what its extension says: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// archive/zip refuses to read past the size that is stated here.
	if info.Size() < 0 || info.Size() > MaxUnzippedBytes-f.unzipped {
		return nil, fmt.Errorf("it unzips to more than %d MiB of XML, which is the limit", MaxUnzippedBytes>>20)
	}
	f.unzipped += info.Size()
	open := []*element{{}}
	for decoder := xml.NewDecoder(file); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, fmt.Errorf("it is damaged: %s: %w", name, err)
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if f.elements++; f.elements > MaxElements {
				return nil, fmt.Errorf("it has more than %d XML elements, which is the limit; split it", MaxElements)
			}
			child := &element{name: token.Name.Local, attributes: token.Attr}
			parent.children = append(parent.children, child)
			if open = append(open, child); len(open) > MaxNesting {
				return nil, errTooDeep
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if parent.name == "t" {
				parent.text = append(parent.text, token...)
			}
		}
	}
}

func (f *officeFile) optionalPart(name string) (*element, error) {
	part, err := f.part(name)
	if errors.Is(err, fs.ErrNotExist) {
		return &element{}, nil
	}
	return part, err
}

// at follows a path of names. Where the path ends early, it returns an empty element.
func (e *element) at(path ...string) *element {
	if len(path) == 0 {
		return e
	}
	for _, child := range e.children {
		if child.name == path[0] {
			return child.at(path[1:]...)
		}
	}
	return &element{}
}

// attribute prefers the one with a namespace, since a slide has both id and r:id.
func (e *element) attribute(name string) (value string) {
	for _, a := range e.attributes {
		if a.Name.Local == name && (value == "" || a.Name.Space != "") {
			value = a.Value
		}
	}
	return value
}

// plainText is what a reader sees, with tracked changes accepted.
func (e *element) plainText() string {
	var out strings.Builder
	e.write(&out, "\n\n")
	return out.String()
}

// isSuperscript knows Word's way to say so, and PowerPoint's.
func (e *element) isSuperscript() bool {
	baseline, _ := strconv.Atoi(strings.TrimSuffix(e.at("rPr").attribute("baseline"), "%"))
	return baseline > 0 || e.at("rPr", "vertAlign").attribute("val") == "superscript"
}

func (e *element) write(out *strings.Builder, afterParagraph string) {
	if text, ok := e.equation(); ok {
		out.WriteString(text)
		return
	}
	var after string
	switch e.name {
	case "r":
		if e.isSuperscript() {
			out.WriteString(raised((&element{children: e.children}).plainText()))
			return
		}
	case "gridBefore":
		after = emptyCells(e.attribute("val"), 0)
	case "del", "moveFrom", "Fallback", "pPr": // Fallback repeats its sibling, and pPr's tabs are tab stops.
		return
	case "t":
		after = string(e.text)
	case "tab":
		after = "\t"
	case "noBreakHyphen":
		after = "-"
	case "br", "cr", "tr", "tbl":
		after = "\n"
	case "tc":
		after, afterParagraph = "| "+emptyCells(e.at("tcPr", "gridSpan").attribute("val"), 1), " "
	case "p":
		after = afterParagraph
	}
	for _, child := range e.children {
		child.write(out, afterParagraph)
	}
	out.WriteString(after)
}
