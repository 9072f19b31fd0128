package extract

import (
	"cmp"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	oneTerm = lazy.Regexp(`^([\pN.,]*|\pL*)$`)
	// notPower is raised text that cannot be taken for a part of what stands before it.
	notPower = lazy.Regexp(`^(st|nd|rd|th|[^\pL\pN]*)$`)
)

// raised marks a superscript, so that $25 with the note mark 1 does not read as $251.
func raised(text string) string {
	if notPower().MatchString(strings.TrimSpace(text)) {
		return text
	}
	return "^" + text
}

func grouped(text string) string {
	if oneTerm().MatchString(text) {
		return text
	}
	return "(" + text + ")"
}

// equation spells a structure of an Office equation on one line. It is false for other elements.
func (e *element) equation() (string, bool) {
	part := func(mark, name string) string {
		if text := e.at(name).plainText(); text != "" {
			return mark + grouped(text)
		}
		return ""
	}
	sign := func(name, usual string) string { return cmp.Or(e.at(e.name+"Pr", name).attribute("val"), usual) }
	each := func(name, separator string) string {
		var texts []string
		for _, child := range e.children {
			if child.name == name {
				texts = append(texts, child.plainText())
			}
		}
		return strings.Join(texts, separator)
	}
	switch e.name {
	case "f":
		return "(" + part("", "num") + part("/", "den") + ")", true
	case "sSup", "sSub", "sSubSup":
		return each("e", "") + part("_", "sub") + part("^", "sup") + " ", true
	case "sPre":
		return part("_", "sub") + part("^", "sup") + " " + each("e", ""), true
	case "limLow", "limUpp":
		return each("e", "") + part(" ", "lim") + " ", true
	case "rad":
		return part(" ^", "deg") + "√(" + each("e", "") + ")", true
	case "nary":
		return sign("chr", "∫") + part("_", "sub") + part("^", "sup") + " " + each("e", ""), true
	case "d":
		return sign("begChr", "(") + each("e", sign("sepChr", "|")) + sign("endChr", ")"), true
	case "m":
		return each("mr", "; "), true
	case "mr", "eqArr":
		return each("e", ", "), true
	}
	return "", false
}
