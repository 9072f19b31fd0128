package yamlstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/sync/semaphore"
)

// MaxDepth is how deeply values may be nested.
const MaxDepth = 64

// ErrTooDeep is the refusal of a file past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

// checkDepth is given the depth of blocks or of brackets, each alone, so a reader must still check their sum.
func checkDepth(depth int, _ *loaderlimits.DepthContext) error {
	if depth > MaxDepth+1 {
		return ErrTooDeep
	}
	return nil
}

// ErrTooDense is in the refusal of a file that would take too much memory to read.
var ErrTooDense = errors.New("this file has too many values")

// The parser builds a whole document before it returns, so the marks that can start a value are counted first.
const (
	marks    = ",:-?[{"
	maxMarks = 2_000_000
)

var errTooManyMarks = fmt.Errorf("%w: it is past the limit of %d of the characters %q; split it", ErrTooDense, maxMarks, marks)

func countMarks(text []byte) (count int) {
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	return count
}

// maxHeld limits the tokens that the parser holds, and its comments. Brackets that start a line or an item
// might be a key, so it holds all that is between them until they close, and sees no mistake there before.
const maxHeld = 500_000

// A parser stops its loader at the limits, by failing to give it more text.
type parser struct {
	text   *bytes.Reader
	loader *yaml.Loader
	// weight is the text's share of what may be parsed at once.
	weight int64
	// The library has no option that limits these slices, and no method that gives their length.
	tokens, comments reflect.Value
	refusal          error
}

// parsing holds all the files that are parsed at once to the same limit. Small ones do not queue.
var parsing = semaphore.NewWeighted(maxMarks)

const fewMarks = 20_000

func newParser(text []byte) (_ *parser, err error) {
	count := countMarks(text)
	if count > maxMarks {
		return nil, errTooManyMarks
	}
	// A text with few marks can still have many tokens.
	p := &parser{text: bytes.NewReader(text), weight: int64(min(max(count, len(text)/4), maxMarks))}
	p.loader, err = yaml.NewLoader(
		p, yaml.WithUniqueKeys(false), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(checkDepth))),
	)
	if err != nil {
		return nil, err
	}
	scanner := reflect.ValueOf(p.loader)
	for _, field := range []string{"loader", "composer", "Parser"} {
		scanner = scanner.Elem().FieldByName(field)
	}
	p.tokens, p.comments = scanner.FieldByName("tokens"), scanner.FieldByName("comments")
	return p, nil
}

func (p *parser) Read(into []byte) (int, error) {
	switch {
	case p.tokens.Len() > maxHeld:
		p.refusal = fmt.Errorf("%w: one pair of brackets is past the limit of %d values and separators; "+
			"write its outer levels without brackets, or split it", ErrTooDense, maxHeld)
	case p.comments.Len() > maxHeld:
		p.refusal = fmt.Errorf("%w: it is past the limit of %d comments; split it", ErrTooDense, maxHeld)
	default:
		return p.text.Read(into)
	}
	return 0, p.refusal
}

// maxValues is about what the largest file holds, if it is one list of scenarios.
const maxValues = 2_500_000

func (p *parser) next(document *yaml.Node) error {
	if p.weight > fewMarks {
		_ = parsing.Acquire(context.Background(), p.weight) // Only a context can fail it.
		defer parsing.Release(p.weight)
	}
	err := p.loader.Load(document)
	switch {
	case p.refusal != nil:
		return p.refusal
	case countValues(document) > maxValues:
		return fmt.Errorf("%w: one document is past the limit of %d keys and values; split it", ErrTooDense, maxValues)
	}
	return err
}

func countValues(n *yaml.Node) int {
	count := len(n.Content)
	for _, child := range n.Content {
		count += countValues(child)
	}
	return count
}
