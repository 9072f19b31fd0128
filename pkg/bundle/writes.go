package bundle

import (
	"regexp"
	"strings"
)

const identifier = `("[^"]+"|\w+)`

var writeStatement = regexp.MustCompile(`(?i)\b(?:insert\s+into|merge\s+into|update|delete\s+from)\s+(?:only\s+)?` + identifier + `(?:\.` + identifier + `)?`)

// WrittenTables goes by the text of a tool and its stand-in, so it misses what triggers and functions
// write, and may name what is no table.
func (t Tool) WrittenTables() (tables []string) {
	bodies := []Body{t.Body}
	if t.Twin != nil {
		bodies = append(bodies, *t.Twin)
	}
	for _, body := range bodies {
		text := body.Script
		for _, step := range body.SQL {
			text += "\n" + step.SQL
		}
		for _, match := range writeStatement.FindAllStringSubmatch(text, -1) {
			var parts []string
			for _, part := range match[1:] {
				if strings.HasPrefix(part, `"`) {
					parts = append(parts, strings.Trim(part, `"`))
				} else if part != "" {
					parts = append(parts, strings.ToLower(part))
				}
			}
			tables = append(tables, strings.TrimPrefix(strings.Join(parts, "."), "public."))
		}
	}
	return tables
}
