package rows

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// A splitter divides CSV into cells. Unlike encoding/csv, it tells "" from an empty cell, and
// takes a quote inside a bare cell as text without also forgiving a quote that is never closed.
type splitter struct {
	lines     *bufio.Scanner
	separator byte
	// padded says that a space follows each separator.
	padded bool
	line   int
	cells  []csvCell
}

type csvCell struct {
	text   string
	quoted bool
}

func (c csvCell) empty() bool { return strings.TrimSpace(c.text) == "" }

func newSplitter(r io.Reader, separator byte) *splitter {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, source.MaxItemBytes)
	return &splitter{lines: lines, separator: separator}
}

func (s *splitter) nextLine() (string, error) {
	s.line++
	switch {
	case s.lines.Scan():
		return s.lines.Text(), checkText(s.line, s.lines.Bytes())
	case errors.Is(s.lines.Err(), bufio.ErrTooLong):
		return "", tooLong(s.line)
	case s.lines.Err() != nil:
		return "", s.lines.Err()
	}
	return "", io.EOF
}

func checkText(line int, text []byte) error {
	if !utf8.Valid(text) {
		return source.Failf(line, "this line is not UTF-8; save the file as UTF-8")
	}
	return nil
}

func tooLong(line int) error {
	return source.Failf(line, "a row is longer than the limit of %d MiB", source.MaxItemBytes>>20)
}

// next returns a row and the line that it starts on, or io.EOF. It reuses the slice.
func (s *splitter) next() (line int, cells []csvCell, err error) {
	rest, err := s.nextLine()
	if err != nil {
		return 0, nil, err
	}
	line, s.cells = s.line, s.cells[:0]
	separator, size := string(rune(s.separator)), 0
	for more := true; more; {
		var cell csvCell
		if inside, quoted := strings.CutPrefix(strings.TrimLeft(rest, " "), `"`); quoted {
			if cell.text, rest, err = s.quoted(inside); err != nil {
				return 0, nil, err
			}
			var stray string
			if stray, rest, more = strings.Cut(rest, separator); strings.TrimSpace(stray) != "" {
				return 0, nil, source.Failf(line, `%.40q follows a closing quote; inside quotes, write a quote as ""`, stray)
			}
			cell.quoted = true
		} else {
			cell.text, rest, more = strings.Cut(rest, separator)
			if s.padded {
				cell.text = strings.Trim(cell.text, " ")
			}
		}
		if size += len(cell.text); size > source.MaxItemBytes {
			return 0, nil, tooLong(line)
		}
		if s.cells = append(s.cells, cell); len(s.cells) > mostCells {
			return 0, nil, source.Failf(line, "a row has more than the limit of %d cells", mostCells)
		}
	}
	return line, s.cells, nil
}

// mostCells is the width of an Excel sheet.
const mostCells = 16384

// quoted reads from just inside an opening quote to just past the closing one.
func (s *splitter) quoted(rest string) (text, after string, err error) {
	var out strings.Builder
	for start := s.line; out.Len() <= source.MaxItemBytes; {
		before, after, found := strings.Cut(rest, `"`)
		out.WriteString(before)
		switch {
		case !found:
			out.WriteByte('\n')
			if rest, err = s.nextLine(); errors.Is(err, io.EOF) {
				return "", "", source.Failf(start, "a quote opens here and is never closed")
			} else if err != nil {
				return "", "", err
			}
		case strings.HasPrefix(after, `"`):
			out.WriteByte('"')
			rest = after[1:]
		default:
			return out.String(), after, nil
		}
	}
	return "", "", tooLong(s.line)
}
