package script

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/dop251/goja"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// fromJSON is JSON.parse, except that it rounds no number.
func (e *execution) fromJSON(text []byte) goja.Value {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return e.decode(decoder)
}

func (e *execution) decode(decoder *json.Decoder) goja.Value {
	token := must(decoder.Token())
	switch token {
	case json.Delim('['):
		var items []any
		for decoder.More() {
			items = append(items, e.decode(decoder))
		}
		must(decoder.Token())
		return e.NewArray(items...)
	case json.Delim('{'):
		object := e.NewObject()
		for decoder.More() {
			key := must(decoder.Token()).(string)
			// Set would take a key of __proto__ for the prototype.
			check(object.DefineDataProperty(key, e.decode(decoder), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE))
		}
		must(decoder.Token())
		return object
	}
	if number, ok := token.(json.Number); ok {
		return e.number(string(number))
	}
	return e.ToValue(token)
}

// number gives a Number object that remembers its digits, where a double would lose some.
func (e *execution) number(text string) goja.Value {
	f, _ := strconv.ParseFloat(text, 64) // Out of range, it is infinite.
	shortest := strconv.FormatFloat(f, 'f', -1, 64)
	if shortest == text || shortest == exact.Canonical(json.Number(text)) {
		return e.ToValue(f)
	}
	box := e.ToValue(f).ToObject(e.Runtime)
	digits := e.ToValue(text)
	for name, value := range map[string]goja.Value{"toString": digits, "toJSON": must(e.rawJSON(goja.Undefined(), digits))} {
		method := e.function(func(goja.FunctionCall) goja.Value { return value })
		check(box.DefineDataProperty(name, method, goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_FALSE))
	}
	return box
}

// toJSON is JSON.stringify, except that it writes a BigInt, and refuses to turn NaN into null.
func (e *execution) toJSON(value goja.Value, keepUndefined bool) string {
	text := must(e.stringify(goja.Undefined(), value, e.function(func(call goja.FunctionCall) goja.Value {
		switch value := call.Argument(1); {
		case goja.IsNaN(value) || goja.IsInfinity(value):
			e.refuse("%s cannot be passed to SQL or returned", value)
		case goja.IsBigInt(value):
			return must(e.rawJSON(goja.Undefined(), e.ToValue(value.String())))
		case keepUndefined && goja.IsUndefined(value):
			return goja.Null()
		}
		return call.Argument(1)
	})))
	if goja.IsUndefined(text) {
		return "null"
	}
	encoded := text.String()
	if len(encoded) > MaxMessage {
		e.refuse("a value of more than %d MiB cannot be passed on or returned", MaxMessage>>20)
	}
	return encoded
}
