package rows

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// The header must start within this much of the file.
const (
	headBytes = 256 << 10
	headLines = 50
)

// A header is a line, split one way, that may name the columns.
type header struct {
	line            int
	separator       byte
	filled, matches int
}

// findHeader passes over title rows. A line that names one column may be a title or a note, so it
// counts only if no wider line names more.
func (r *reader) findHeader(head string) header {
	var best header
	number := 0
	for line := range strings.Lines(head) {
		if number++; number > headLines || best.matches > 1 {
			break
		}
		for _, separator := range []byte(",;\t|") {
			// The quote closes a last name that goes on in the next line.
			_, cells, _ := newSplitter(strings.NewReader(line+"\n\""), separator).next()
			h := header{line: number, separator: separator}
			for _, cell := range cells {
				if !cell.empty() {
					h.filled++
				}
				if _, ok := r.names.Find(cell.text); ok {
					h.matches++
				}
			}
			wider, better := h.filled > best.filled, h.matches > best.matches
			unsettled := best.matches == 0 || best.line == number
			if better && (wider || unsettled) || h.matches == best.matches && wider && unsettled {
				best = h
			}
		}
	}
	return best
}

func (r *reader) readCSV(text io.Reader, yield func(int, []field) error) error {
	buffered := bufio.NewReaderSize(text, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if strings.Contains(string(head), "\x00") {
		return source.Failf(0, "this is not a text file; save it as CSV in UTF-8")
	}
	found := r.findHeader(string(head))
	if found.line == 0 {
		found = header{line: 1, separator: ','}
	}
	r.separator = found.separator
	s := newSplitter(buffered, found.separator)
	for s.line < found.line-1 {
		if _, err := s.nextLine(); err != nil {
			return err
		}
	}
	var layout *layout
	fields := make([]field, len(r.Columns))
	for {
		line, cells, err := s.next()
		switch {
		case errors.Is(err, io.EOF) && layout == nil:
			return source.Failf(0, "the file is empty; for a table without rows, keep the header or remove the file")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case !slices.ContainsFunc(cells, func(c csvCell) bool { return !c.empty() }):
		case layout == nil:
			layout, err = r.newLayout(line, cells)
			s.padded = len(cells) > 1 &&
				!slices.ContainsFunc(cells[1:], func(c csvCell) bool { return !strings.HasPrefix(c.text, " ") })
		case len(cells) > 1 && slices.Equal(cells, layout.header): // Exports joined end to end.
		default:
			if err = layout.place(line, cells, fields); err == nil {
				err = yield(line, fields)
			}
		}
		if err != nil {
			return err
		}
	}
}

// A layout maps a row's cells to the table's columns.
type layout struct {
	header []csvCell
	// columns has -1 under an empty name.
	columns []int
	width   int
	// quotesAll says that the file quotes every cell, so that "" is not a way to write empty text.
	quotesAll bool
}

func (r *reader) newLayout(line int, cells []csvCell) (*layout, error) {
	l := &layout{header: slices.Clone(cells), quotesAll: true}
	for i, cell := range cells {
		if cell.empty() {
			l.columns = append(l.columns, -1)
			continue
		}
		column, err := r.column(line, cell.text)
		if err != nil {
			return nil, err
		}
		if slices.Contains(l.columns, column) {
			return nil, source.Failf(line, "column %q appears twice", r.Columns[column].GetName())
		}
		l.columns, l.width, l.quotesAll = append(l.columns, column), i+1, l.quotesAll && cell.quoted
	}
	return l, nil
}

func (l *layout) place(line int, cells []csvCell, fields []field) error {
	if len(cells) < l.width {
		return source.Failf(
			line,
			"the row that starts with %.40q has %d cells, but the header has %d",
			cells[0].text,
			len(cells),
			l.width,
		)
	}
	for i, cell := range cells {
		switch {
		case i < len(l.columns) && l.columns[i] >= 0:
			fields[l.columns[i]] = field{form: typed, text: cell.text}
			if cell.text == "" && (!cell.quoted || l.quotesAll) {
				fields[l.columns[i]].form = blank
			}
		case !cell.empty():
			return source.Failf(
				line,
				"%.40q is in cell %d, which has no column name; a value that holds the separator needs quotes",
				cell.text,
				i+1,
			)
		}
	}
	return nil
}
