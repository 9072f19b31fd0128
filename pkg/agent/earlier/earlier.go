// Package earlier lets a scripted call take an argument from the result of an earlier one, as {$call: 1, path: 0.id}.
package earlier

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// Key marks such an argument. Calls are numbered from 1, through all of a scenario's turns.
const Key = "$call"

// Value spells an argument that comes from a call's result.
func Value(call int, path string) map[string]any {
	return map[string]any{Key: json.Number(strconv.Itoa(call)), "path": path}
}

// Replace copies a value, with something else in the place of each such argument.
func Replace(value any, with func(call int, path string) any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = Replace(item, with)
		}
		return list
	case map[string]any:
		if number, ok := value[Key]; ok {
			call, _ := strconv.Atoi(exact.Text(number))
			return with(call, exact.Text(value["path"]))
		}
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = Replace(item, with)
		}
		return object
	}
	return value
}

// Fill puts values in a call's arguments. Where an earlier call gave none, the argument is null.
func Fill(arguments string, resultOf func(call int) string) string {
	if !strings.Contains(arguments, `"`+Key+`"`) || exact.Object(arguments) == nil {
		return arguments
	}
	return exact.String(Replace(exact.Object(arguments), func(call int, path string) any {
		value, _ := exact.Parse(gjson.Get(resultOf(call), path).Raw)
		return value
	}))
}
