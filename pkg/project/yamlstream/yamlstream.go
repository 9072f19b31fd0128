// Package yamlstream splits a YAML file into documents, so that all who read a file accept the same syntax.
package yamlstream

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/sync/semaphore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// MaxDepth is how deeply values may be nested.
const MaxDepth = 64

// ErrTooDeep is the refusal of a file past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

// The parser takes up to a kilobyte for each value and cannot be stopped within a document, so the
// marks that can start a value are counted first.
const (
	marks    = ",:-?[{"
	maxMarks = 2_000_000
)

// parsing holds all the files that are parsed at once to the same limit. Small ones do not queue.
var parsing = semaphore.NewWeighted(maxMarks)

const fewMarks = 20_000

func load(loader *yaml.Loader, document *yaml.Node, count int) error {
	if count > fewMarks {
		_ = parsing.Acquire(context.Background(), int64(count)) // Only a context can fail it.
		defer parsing.Release(int64(count))
	}
	return loader.Load(document)
}

// ErrTooDense is the refusal of a file with too many values.
var ErrTooDense = fmt.Errorf(
	"this file has too many values: it is past the limit of %d of the characters %q; split it",
	maxMarks,
	marks,
)

func countMarks(text []byte) (count int) {
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	return count
}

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
		count := countMarks(text)
		if count > maxMarks {
			yield(nil, ErrTooDense)
			return
		}
		text, masked := maskPairs(text)
		loader, err := yaml.NewLoader(
			bytes.NewReader(text),
			yaml.WithUniqueKeys(false),
			yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(checkDepth))),
		)
		for err == nil {
			var document yaml.Node
			if err = load(loader, &document, count); err != nil || len(document.Content) == 0 {
				continue
			}
			if masked {
				unmaskPairs(&document)
			}
			if !yield(document.Content[0], nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// checkDepth is given the depth of blocks or of brackets, each alone, so a reader must still check their sum.
func checkDepth(depth int, _ *loaderlimits.DepthContext) error {
	if depth > MaxDepth+1 {
		return ErrTooDeep
	}
	return nil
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
