package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

const longestQuoted = 200

// Problems writes each problem, with the line that it is on.
func (p *Printer) Problems(problems []*gatev1.Problem, files []*bundlerv1.SourceFile) {
	lines := map[string][]string{}
	for _, problem := range problems {
		at := problem.GetLocation()
		if at.GetPath() == "" {
			p.Line("%s", problem.GetMessage())
			continue
		}
		p.Line("%s: %s", bold(reportjson.Where(at)), problem.GetMessage())
		for _, file := range files {
			if file.GetPath() == at.GetPath() && lines[at.GetPath()] == nil && utf8.Valid(file.GetContent()) {
				lines[at.GetPath()] = strings.Split(strings.TrimPrefix(string(file.GetContent()), "\uFEFF"), "\n")
			}
		}
		if n := int(at.GetLine()); at.GetColumn() > 0 && n > 0 && n <= len(lines[at.GetPath()]) {
			p.quote(n, int(at.GetColumn()), lines[at.GetPath()][n-1])
		}
	}
}

func (p *Printer) quote(number, column int, text string) {
	line := []rune(strings.ReplaceAll(strings.TrimRight(text, " \r"), "\t", " "))
	if column > len(line) || len(line) > longestQuoted {
		return
	}
	word, _, _ := strings.Cut(strings.Map(func(r rune) rune {
		if strings.ContainsRune(":,]}", r) {
			return ' '
		}
		return r
	}, string(line[column-1:])), " ")
	margin := fmt.Sprintf("  %d", number)
	p.Line("%s %s", dim(margin+" |"), string(line))
	p.Line(
		"%s %s%s",
		dim(strings.Repeat(" ", len(margin))+" |"),
		strings.Repeat(" ", column-1),
		red(strings.Repeat("^", max(1, utf8.RuneCountInString(word)))),
	)
}
