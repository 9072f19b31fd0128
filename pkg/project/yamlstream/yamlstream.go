// Package yamlstream splits a YAML file into documents, so that all who read a file accept the same syntax.
package yamlstream

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// Text returns a file as UTF-8, without a byte-order mark.
func Text(content []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // Neither decoder fails.
	return text
}

// Digest names a file's Text, whatever its line ends.
func Digest(content []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.ReplaceAll(Text(content), []byte("\r\n"), []byte("\n"))))
}

// Documents yields the value of each document of a Text, and stops after an error. Aliases and merge
// keys are not expanded, and keys may repeat.
func Documents(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		text, masked := maskPairs(text)
		text, marked := markStart(text)
		p, err := newParser(text)
		for err == nil {
			var document yaml.Node
			if err = p.next(&document); err != nil || len(document.Content) == 0 {
				continue
			}
			if masked {
				unmaskPairs(&document)
			}
			unmarkStart(&document, marked)
			if !yield(document.Content[0], nil) {
				return
			}
		}
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && marked > 0 && syntax.Mark.Line == marked {
			syntax.Mark.Column -= len(documentStart)
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

const documentStart = "--- "

// bracketFirst matches a file that starts as JSON does, after any comments and one line of dashes.
var bracketFirst = lazy.Regexp(`\A((?: *(?:#[^\r\n]*)?\r?\n)*)(?:---( *\r?\n(?: *(?:#[^\r\n]*)?\r?\n)*))?( *[\[{])`)

// markStart puts documentStart before the bracket that opens a large file, and returns that line or 0.
// The bracket then cannot be a key, so the parser holds one item at a time and not the whole file.
func markStart(text []byte) (_ []byte, line int) {
	if len(text) < maxHeld/4 {
		return text, 0
	}
	match := bracketFirst().FindSubmatch(text)
	if match == nil {
		return text, 0
	}
	before := slices.Concat(match[1], match[2])
	return slices.Concat(before, []byte(documentStart), match[3], text[len(match[0]):]), 1 + bytes.Count(before, []byte("\n"))
}

// unmarkStart gives the values on the marked line their own columns.
func unmarkStart(n *yaml.Node, line int) {
	if n.Line > line {
		return
	}
	if n.Line == line {
		n.Column -= len(documentStart)
	}
	for _, child := range n.Content {
		unmarkStart(child, line)
	}
}

// JSON writers spell an emoji as a surrogate pair, \ud83d\ude00, which the parser refuses. That text is
// an escape only between double quotes, and only the parser knows where those are. So it is given
// \0d83d\0de00, which keeps every column, and each value is put right according to its style.
const high, low = `([dD][89abAB][[:xdigit:]]{2})`, `([dD][c-fC-F][[:xdigit:]]{2})`

var (
	pair          = lazy.Regexp(`\\u` + high + `\\u` + low)
	maskedPair    = lazy.Regexp(`\\0` + high + `\\0` + low)
	unescapedPair = lazy.Regexp(`\x00` + high + `\x00` + low)
)

func maskPairs(text []byte) (_ []byte, masked bool) {
	if !pair().Match(text) || maskedPair().Match(text) {
		return text, false
	}
	return pair().ReplaceAll(text, []byte(`\0${1}\0${2}`)), true
}

func unmaskPairs(n *yaml.Node) {
	if n.Style&yaml.DoubleQuotedStyle == 0 {
		n.Value = maskedPair().ReplaceAllString(n.Value, `\u${1}\u${2}`)
	} else {
		n.Value = unescapedPair().ReplaceAllStringFunc(n.Value, func(match string) string {
			first, _ := strconv.ParseUint(match[1:5], 16, 16)
			second, _ := strconv.ParseUint(match[6:], 16, 16)
			return string(utf16.DecodeRune(rune(first), rune(second)))
		})
	}
	for _, child := range n.Content {
		unmaskPairs(child)
	}
}
