package extract

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// jsonSections writes a line of "path: value" for each value, and a paragraph for each object.
// Numbers stay as they were typed.
func jsonSections(text string) ([]search.Section, error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	var out strings.Builder
	if err := flatten(&out, "", gjson.Parse(text), 0); err != nil {
		return nil, err
	}
	return plain(out.String())
}

func flatten(out *strings.Builder, path string, value gjson.Result, depth int) (err error) {
	switch {
	case depth > MaxNesting:
		return errTooDeep
	case out.Len() > MaxTextBytes:
		return errTooLong
	case value.Type != gjson.JSON:
		text := value.Raw
		if value.Type == gjson.String {
			text = value.Str
		}
		if path != "" {
			text = path + ": " + text
		}
		out.WriteString(text + "\n")
		return nil
	}
	value.ForEach(func(key, item gjson.Result) bool {
		inner := path
		if value.IsObject() {
			inner = strings.TrimPrefix(path+" > "+key.Str, " > ")
		}
		err = flatten(out, inner, item, depth+1)
		return err == nil
	})
	if value.IsObject() && !strings.HasSuffix(out.String(), "\n\n") {
		out.WriteByte('\n')
	}
	return err
}
