package yamldoc

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

// slips are the causes, most of them invisible, that the parser's own messages do not name.
var slips = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile("^```"), "this is a Markdown fence; remove it"},
	{regexp.MustCompile(`^ *\t`), "this line is indented with a tab; use spaces"},
	{regexp.MustCompile(`^[ -]*([\w.]+:)?\x{A0}`), "this line has a no-break space; type an ordinary space in its place"},
}

func reportSyntax(path string, text []byte, err error, problems *Problems) {
	if errors.Is(err, yamlstream.ErrTooDense) {
		problems.Add(Pos{Path: path}, "%v", err)
		return
	}
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		problems.Add(Pos{Path: path}, "not valid YAML: %v", err)
		return
	}
	at := Pos{path, syntax.Mark.Line, syntax.Mark.Column}
	if strings.Contains(syntax.Message, yamlstream.ErrTooDeep.Error()) {
		problems.Add(at, "%v", yamlstream.ErrTooDeep)
		return
	}
	problems.Add(at, "not valid YAML: %s", strings.TrimSpace(syntax.Message+" "+syntax.ContextMsg))
	// The parser often notices a slip only on the next line.
	number := 0
	for line := range strings.Lines(string(text)) {
		if number++; number != at.Line && number != at.Line-1 {
			continue
		}
		for _, slip := range slips {
			if match := slip.line.FindString(line); match != "" {
				problems.Add(Pos{path, number, len([]rune(match))}, "%s", slip.cause)
			}
		}
	}
}
