package report

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/comparison"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
)

const (
	mostDifferences = 20
	// A side of a difference lists this many failed checks, and this many rows.
	mostInSide      = 5
	narrowestColumn = 36
	usualWidth      = 120
	// longestSummary leaves room for the ending under the 65,536 characters of a pull request's comment.
	longestSummary = 60_000
)

// describeSide lists what one candidate broke, and what it did to the data.
func describeSide(side comparison.Side) []string {
	lines := []string{side.Outcome()}
	if side.Worst == nil {
		return lines
	}
	failed := checks.Failed(side.Worst.GetChecks())
	for _, check := range failed[:min(len(failed), mostInSide)] {
		lines = append(lines, "✗ "+clip(checks.Rule(check), longestValue)+": "+clip(check.GetActual(), longestValue))
	}
	rows := reportjson.RowsOf(side.Worst, mostInSide)
	for _, change := range rows.Shown {
		lines = append(lines, clip(rowtext.Sign(change)+" "+change.GetTable()+"  "+rowtext.Values(change, longestValue), 300))
	}
	if rows.More > 0 {
		lines = append(lines, "and "+Count(rows.More, "more row", "more rows"))
	} else if len(rows.Shown) == 0 {
		lines = append(lines, "no row changed")
	}
	return lines
}

// Comparison writes the table, the scenarios that differ, and what follows from them.
func (p *Printer) Comparison(c *comparison.Comparison) {
	heading := strings.ToUpper(strings.ReplaceAll(strings.Join(comparison.Columns, " "), "Pass rate", "Pass-rate"))
	table(p, "", heading, c.Candidates, comparison.Candidate.Cells)
	for _, difference := range c.Differences[:min(len(c.Differences), mostDifferences)] {
		p.Line("\n%s", bold(c.Title(difference)))
		for sides := range slices.Chunk(difference.Sides, max(2, p.width()/(narrowestColumn+3))) {
			p.sideBySide(sides)
		}
	}
	if more := len(c.Differences) - mostDifferences; more > 0 {
		p.Line("\nThey differ on %d more, which --json and --html show.", more)
	}
	p.Line("")
	for _, test := range c.Tests {
		p.Line("%s", test.Finding())
	}
	for _, note := range c.Notes {
		p.Line("%s", dim(note))
	}
	p.Line("%s Nothing went live.", bold(c.Conclusion()))
}

func (p *Printer) width() int {
	if file, ok := p.out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return usualWidth
}

func (p *Printer) sideBySide(sides []comparison.Side) {
	width := max(narrowestColumn, p.width()/len(sides)-3)
	columns, height := make([][]string, len(sides)), 0
	for i, side := range sides {
		for _, line := range append([]string{side.Candidate}, describeSide(side)...) {
			columns[i] = append(columns[i], wrap(plain(line), width)...)
		}
		height = max(height, len(columns[i]))
	}
	for n := range height {
		var line string
		for _, column := range columns {
			var cell string
			if n < len(column) {
				cell = column[n]
			}
			line += fmt.Sprintf(" │ %-*s", width, cell)
		}
		p.Line("%s", strings.TrimRight(line, " "))
	}
}

// wrap breaks at a space where it can, and indents what follows.
func wrap(text string, width int) (lines []string) {
	rest := []rune(text)
	for len(rest) > width {
		cut := width
		for cut > width/2 && rest[cut] != ' ' {
			cut--
		}
		if rest[cut] != ' ' {
			cut = width
		}
		lines, rest = append(lines, string(rest[:cut])), []rune("  "+strings.TrimLeft(string(rest[cut:]), " "))
	}
	return append(lines, string(rest))
}

// markdownTable takes cells of one or more lines.
func markdownTable(b *bytes.Buffer, rows ...[][]string) {
	for i, row := range rows {
		for _, lines := range row {
			spans := make([]string, len(lines))
			for n, line := range lines {
				spans[n] = code(strings.ReplaceAll(line, "|", "¦")) // A bar ends a cell, even within a code span.
			}
			b.WriteString("| " + strings.Join(spans, "<br>") + " ")
		}
		b.WriteString("|\n")
		if i == 0 {
			b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
}

// ComparisonMarkdown sums a comparison up for a pull request.
func ComparisonMarkdown(c *comparison.Comparison) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "## Shipyard: a comparison of %s\n\n", code(c.Name))
	rows := [][][]string{slices.Collect(slices.Chunk(comparison.Columns, 1))}
	var labels [][]string
	for _, candidate := range c.Candidates {
		rows, labels = append(rows, slices.Collect(slices.Chunk(candidate.Cells(), 1))), append(labels, []string{candidate.Label})
	}
	markdownTable(&b, rows...)
	fmt.Fprintf(&b, "\n- %s\n", code(c.Conclusion()))
	for _, test := range c.Tests {
		fmt.Fprintf(&b, "- %s\n", code(test.Finding()))
	}
	for _, note := range c.Notes {
		fmt.Fprintf(&b, "- %s\n", code(note))
	}
	for i, difference := range c.Differences {
		before := b.Len()
		var sides [][]string
		for _, side := range difference.Sides {
			sides = append(sides, describeSide(side))
		}
		fmt.Fprintf(&b, "\n### %s\n\n", code(c.Title(difference)))
		markdownTable(&b, labels, sides)
		if i == mostInSummary || b.Len() > longestSummary {
			b.Truncate(before)
			fmt.Fprintf(&b, "\nThey differ on %d more, which `--json` and `--html` show.\n", len(c.Differences)-i)
			break
		}
	}
	return b.Bytes()
}
