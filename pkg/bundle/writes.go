package bundle

import (
	"cmp"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const identifier = `("[^"]+"|\w+)`

var writeStatement = lazy.Regexp(
	`(?i)\b(insert\s+into|merge\s+into|update|delete\s+from)\s+(?:only\s+)?` + identifier + `(?:\.` + identifier + `)?`,
)

// Writes has, for each table, "inserted" if the tool only inserts there, and otherwise "updated". It goes by
// the text of a tool and its stand-in, so it misses what triggers and functions write, and may name what is no table.
func (t Tool) Writes() map[string]string {
	tables := map[string]string{}
	bodies := []Body{t.Body}
	if t.Twin != nil {
		bodies = append(bodies, *t.Twin)
	}
	for _, body := range bodies {
		text := body.Script
		for _, step := range body.SQL {
			text += "\n" + step.SQL
		}
		for _, match := range writeStatement().FindAllStringSubmatch(text, -1) {
			var parts []string
			for _, part := range match[2:] {
				if strings.HasPrefix(part, `"`) {
					parts = append(parts, strings.Trim(part, `"`))
				} else if part != "" {
					parts = append(parts, strings.ToLower(part))
				}
			}
			table := strings.TrimPrefix(strings.Join(parts, "."), "public.")
			if tables[table] = cmp.Or(tables[table], "inserted"); !strings.EqualFold(match[1][:1], "i") {
				tables[table] = "updated"
			}
		}
	}
	return tables
}
