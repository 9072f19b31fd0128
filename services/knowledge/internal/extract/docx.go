package extract

import (
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

func docx(content []byte) (Document, error) {
	file, err := openOffice(content)
	if err != nil {
		return Document{}, err
	}
	main, err := file.part("word/document.xml")
	if err != nil {
		return Document{}, err
	}
	part, err := file.optionalPart("word/styles.xml")
	if err != nil {
		return Document{}, err
	}
	styles := wordStyles{}
	for _, style := range part.at("styles").children {
		styles[style.attribute("styleId")] = style
	}
	styles.raise(main)
	var outline search.Outline
	styles.read(&outline, main.at("document", "body"))
	for _, notes := range [][2]string{{"word/footnotes.xml", "Footnotes"}, {"word/endnotes.xml", "Endnotes"}} {
		part, err := file.optionalPart(notes[0])
		if err != nil {
			return Document{}, err
		}
		if text := part.plainText(); strings.TrimSpace(text) != "" {
			outline.Heading(1, notes[1])
			outline.Text(text)
		}
	}
	return Document{Sections: outline.Sections()}, nil
}

type wordStyles map[string]*element

// raise gives each run the vertical alignment of its style, unless it has its own.
func (s wordStyles) raise(e *element) {
	for _, child := range e.children {
		s.raise(child)
	}
	if e.name != "rPr" {
		return
	}
	if style := s[e.at("rStyle").attribute("val")]; style != nil {
		e.children = append(e.children, style.at("rPr", "vertAlign"))
	}
}

func (s wordStyles) read(outline *search.Outline, parent *element) {
	for _, block := range parent.children {
		if block.name == "sdt" {
			s.read(outline, block.at("sdtContent"))
		} else if level := s.headingLevel(block); level > 0 {
			outline.Heading(level, block.plainText())
		} else {
			outline.Text(block.plainText())
		}
	}
}

// headingLevel is 0 for body text. It goes by outline level, because a style's id is in the author's language.
func (s wordStyles) headingLevel(paragraph *element) int {
	const bodyText, maxBases = 9, 16
	next := paragraph.at("pPr", "pStyle").attribute("val")
	for holder, bases := paragraph, 0; holder != nil && bases < maxBases; bases++ {
		if level, err := strconv.Atoi(holder.at("pPr", "outlineLvl").attribute("val")); err == nil {
			return (level + 1) % (bodyText + 1)
		}
		if holder = s[next]; holder != nil {
			next = holder.at("basedOn").attribute("val")
		}
	}
	return 0
}
