package compile

import (
	"cmp"
	"errors"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/script"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const longestScript = 1 << 20

func (c *compiler) script(source text) string {
	switch {
	case !source.Given():
	case strings.TrimSpace(source.Value) == "":
		c.Add(source.Pos, "script is empty")
	case len(source.Value) > longestScript:
		c.Add(source.Pos, "the script is longer than the limit of %d MiB", longestScript>>20)
	default:
		err := toolcall.CheckScript(c.schema.ctx, source.Value)
		if fault, ok := errors.AsType[*script.Fault](err); ok {
			c.Add(c.scriptLine(source, fault.Line), "the script is not valid JavaScript: %s", fault.Message)
		} else {
			c.schema.err = cmp.Or(c.schema.err, err)
		}
	}
	return source.Value
}

var literalBlock = lazy.Regexp(`:\s+(&\S+\s+)?\|[-+\d]*\s*(#.*)?$`)

// scriptLine finds a line of a script in its file. Only a | block keeps its lines as they are written.
func (c *compiler) scriptLine(source text, line int) yamldoc.Pos {
	var lines []string
	for _, file := range c.files {
		if file.GetPath() == source.Path {
			lines = strings.Split(string(file.GetContent()), "\n")
		}
	}
	at := source.Line + line
	if line == 0 || at > len(lines) || !literalBlock().MatchString(strings.TrimSpace(lines[source.Line-1])) {
		return source.Pos
	}
	written := lines[at-1]
	return yamldoc.Pos{Path: source.Path, Line: at, Column: len(written) - len(strings.TrimLeft(written, " \t")) + 1}
}
