package extract

import (
	"path"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// pptx reads each slide as a page, under its title.
func pptx(content []byte) (Document, error) {
	file, err := openOffice(content)
	if err != nil {
		return Document{}, err
	}
	deck, err := file.part("ppt/presentation.xml")
	if err != nil {
		return Document{}, err
	}
	links, err := file.part("ppt/_rels/presentation.xml.rels")
	if err != nil {
		return Document{}, err
	}
	parts := map[string]string{}
	for _, link := range links.at("Relationships").children {
		target, absolute := strings.CutPrefix(link.attribute("Target"), "/")
		if !absolute {
			target = path.Join("ppt", target)
		}
		parts[link.attribute("Id")] = target
	}
	slides := deck.at("presentation", "sldIdLst").children
	if err := checkPages(len(slides)); err != nil {
		return Document{}, err
	}
	var outline search.Outline
	for i, entry := range slides {
		slide, err := file.part(parts[entry.attribute("id")])
		if err != nil {
			return Document{}, err
		}
		var title, body strings.Builder
		for _, shape := range slide.at("sld", "cSld", "spTree").children {
			switch shape.at("nvSpPr", "nvPr", "ph").attribute("type") {
			case "title", "ctrTitle":
				title.WriteString(shape.plainText())
			default:
				body.WriteString(shape.plainText())
			}
		}
		outline.Page(i + 1)
		outline.Heading(1, title.String())
		outline.Text(body.String())
	}
	return Document{Sections: outline.Sections(), Pages: len(slides)}, nil
}
