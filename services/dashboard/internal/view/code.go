package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/a-h/templ"
	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

const (
	// shortJSON fits on a line or two.
	shortJSON = 110
	// longestShown keeps one value from swamping a page. The API has all of it.
	longestShown = 20_000
)

func span(html *strings.Builder, class, text string) {
	html.WriteString(`<span class="` + class + `">` + templ.EscapeString(text) + `</span>`)
}

// colouredJSON changes only white space, so numbers and the order of keys stay as they were.
// Anything that is not JSON is shown as it is.
func colouredJSON(text string, alwaysIndent bool) templ.Component {
	var indented bytes.Buffer
	if len(text) > longestShown || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return templ.Raw(templ.EscapeString(when(alwaysIndent, text, words.Clip(text, longestShown))))
	}
	oneLine := len(text) <= shortJSON && !alwaysIndent
	var html strings.Builder
	for rest := indented.String(); rest != ""; {
		end := 1
		switch {
		case rest[0] == '"':
			for ; rest[end] != '"'; end++ {
				if rest[end] == '\\' {
					end++
				}
			}
			end++
			span(&html, when(strings.HasPrefix(rest[end:], ":"), "key", "string"), rest[:end])
		case rest[0] == '\n' && oneLine:
			end = len(rest) - len(strings.TrimLeft(rest, "\n "))
			if strings.HasSuffix(html.String(), ",") {
				html.WriteByte(' ')
			}
		case strings.IndexByte("{}[]:, \t\r\n", rest[0]) >= 0:
			html.WriteByte(rest[0])
		default:
			end = strings.IndexAny(rest+"\n", ",]} \t\r\n")
			span(&html, "literal", rest[:end])
		}
		rest = rest[end:]
	}
	return templ.Raw(html.String())
}

// spellInvisible escapes the characters of a JSON text that take no room, so that an approver sees all of a call.
func spellInvisible(text string) string {
	var spelt strings.Builder
	for _, r := range text {
		if !unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			spelt.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&spelt, `\u%04x`, unit)
		}
	}
	return spelt.String()
}

// asYAML spells an item's JSON the way its file would.
func asYAML(definition string) string {
	var document yaml.Node
	if yaml.Unmarshal([]byte(definition), &document) != nil {
		return definition
	}
	var unstyle func(*yaml.Node)
	unstyle = func(node *yaml.Node) {
		node.Style = 0
		for _, child := range node.Content {
			unstyle(child)
		}
	}
	unstyle(&document)
	text, err := yaml.Dump(&document, yaml.WithIndent(2), yaml.WithLineWidth(-1))
	return when(err == nil, string(text), definition)
}

// colouredDiff leaves out a unified diff's two lines of file names.
func colouredDiff(diff string) templ.Component {
	var html strings.Builder
	classes := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}
	for line := range strings.Lines(diff[max(0, strings.Index(diff, "@@")):]) {
		span(&html, "line "+classes[line[0]], line)
	}
	return templ.Raw(html.String())
}
