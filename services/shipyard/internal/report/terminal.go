// Package report writes a gate's outcome for people and for CI. Text from users, models and rows
// stays text: it can neither move a terminal's cursor nor break a document.
package report

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// A Printer writes lines, in colour if they go to a terminal.
type Printer struct {
	out      io.Writer
	terminal bool
	colour   bool
}

// NewPrinter heeds NO_COLOR and TERM=dumb.
func NewPrinter(out io.Writer) *Printer {
	file, ok := out.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &Printer{out: out, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

// A style is text of our own in a colour.
type style struct{ code, text string }

func red(text string) style    { return style{"31", text} }
func green(text string) style  { return style{"32", text} }
func yellow(text string) style { return style{"33", text} }
func dim(text string) style    { return style{"2", text} }
func bold(text string) style   { return style{"1", text} }

// Line writes one line. Every argument is made plain.
func (p *Printer) Line(format string, args ...any) { p.write(p.sprintf(format, args...) + "\n") }

func (p *Printer) write(text string) { _, _ = io.WriteString(p.out, text) } // A closed pipe does not change the verdict.

func (p *Printer) sprintf(format string, args ...any) string {
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			args[i] = plain(arg)
		case error:
			args[i] = plain(arg.Error())
		case style:
			if args[i] = plain(arg.text); p.colour {
				args[i] = "\x1b[" + arg.code + "m" + plain(arg.text) + "\x1b[0m"
			}
		}
	}
	return fmt.Sprintf(format, args...)
}

// Lines writes text of several lines, the first after a label and the rest lined up under it.
func (p *Printer) Lines(label, text string) {
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		p.Line("%s%s", dim(label), strings.ReplaceAll(strings.TrimRight(line, "\r"), "\t", "  "))
		label = strings.Repeat(" ", len(label))
	}
}

func plain(text string) string { return words.Plain(text) }

func clip(text string, most int) string { return words.Clip(text, most) }

// Count spells a number with its noun.
func Count[N words.Integer](n N, one, many string) string { return words.Count(n, one, many) }
