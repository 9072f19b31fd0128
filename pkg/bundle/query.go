package bundle

import (
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var placeholder = lazy.Regexp(`\$\d+`)

// Source spells a query with its arguments' names, much as its file has it. It is for reading, not for running.
func (q Query) Source() string {
	return placeholder().ReplaceAllStringFunc(q.SQL, func(match string) string {
		if n, _ := strconv.Atoi(match[1:]); n >= 1 && n <= len(q.Params) {
			return "@" + q.Params[n-1].Name
		}
		return match
	})
}
