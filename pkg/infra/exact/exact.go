// Package exact handles JSON whose numbers must never pass through a float. A value is nil, a bool,
// a string, a json.Number, a []any or a map[string]any.
package exact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/shopspring/decimal"
)

// A number past these limits would take unbounded time to compare.
const (
	longestNumber   = 400
	largestExponent = 400
)

// Parse decodes one JSON value. If its only fault is a number out of range, it returns the value too.
func Parse(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON value")
	}
	var err error
	Walk(value, func(leaf any) {
		if number, ok := leaf.(json.Number); ok {
			if _, ok := Number(string(number)); !ok {
				err = fmt.Errorf("the number %.40s is out of range", number)
			}
		}
	})
	return value, err
}

// Object decodes a JSON object, and gives nil for anything else.
func Object(text string) map[string]any {
	value, err := Parse(text)
	if err != nil {
		return nil
	}
	object, _ := value.(map[string]any)
	return object
}

// String encodes a value, with sorted keys.
func String(value any) string {
	if text, ok := value.(string); ok && isPlain(text) {
		return `"` + text + `"`
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Every value that this package describes can be encoded.
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// isPlain means that a text surely needs no escape.
func isPlain(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// Text is a string's own text, and the JSON of any other value.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return String(value)
}

// Number parses decimal text.
func Number(text string) (decimal.Decimal, bool) {
	if len(text) > longestNumber {
		return decimal.Decimal{}, false
	}
	d, err := decimal.NewFromString(text)
	return d, err == nil && d.Exponent() <= largestExponent && d.Exponent() >= -largestExponent
}

// Walk visits every value that is not a list or an object.
func Walk(value any, visit func(leaf any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			Walk(item, visit)
		}
	case map[string]any:
		for _, item := range value {
			Walk(item, visit)
		}
	default:
		visit(value)
	}
}

// Map copies a value, replacing each leaf.
func Map(value any, replace func(leaf any) any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = Map(item, replace)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = Map(item, replace)
		}
		return object
	}
	return replace(value)
}

// Canonical spells values alike if they are equal: 1.10 as 1.1.
func Canonical(value any) string {
	return String(Map(value, func(leaf any) any {
		if number, ok := leaf.(json.Number); ok {
			if d, ok := Number(string(number)); ok {
				return json.Number(d.String())
			}
		}
		return leaf
	}))
}

// Equal compares numbers by value.
func Equal(a, b any) bool { return Canonical(a) == Canonical(b) }
