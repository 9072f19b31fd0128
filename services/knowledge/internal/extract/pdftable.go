package extract

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium/responses"
)

const (
	// cellGap is the least space between two cells, in heights of the line's tallest letter.
	cellGap = 1.3
	// marginLines is how many lines of a running head or foot may interrupt a table between pages.
	marginLines = 2
	maxColumns  = 100
)

// A span is a piece of a line, or a column, by its left and right edges.
type span struct {
	left, right float64
	text        string
}

func (s span) overlaps(other span) bool { return s.left <= other.right && other.left <= s.right }

// pdfLines cuts a page into lines, and each line into cells at its wide gaps.
func pdfLines(chars []*responses.GetPageTextStructuredChar) (lines [][]span) {
	start, last, broken := 0, -1, false
	for i, char := range chars {
		if strings.TrimSpace(char.Text) == "" {
			broken = broken || char.Text == "\n"
			continue
		}
		// PDFium also breaks a line between short cells that stand side by side.
		if broken && last >= 0 && !isBeside(chars[last].PointPosition, char.PointPosition) {
			lines, start = append(lines, pdfCells(chars[start:i])), i
		}
		last, broken = i, false
	}
	lines = append(lines, pdfCells(chars[start:]))
	return slices.DeleteFunc(lines, func(cells []span) bool { return len(cells) == 0 })
}

func isBeside(a, b responses.CharPosition) bool {
	return b.Left >= a.Right && b.Bottom < a.Top && a.Bottom < b.Top
}

func pdfCells(line []*responses.GetPageTextStructuredChar) (cells []span) {
	var height float64
	for _, char := range line {
		height = max(height, char.PointPosition.Top-char.PointPosition.Bottom)
	}
	var text strings.Builder
	var cell span
	var previous *responses.GetPageTextStructuredChar
	finish := func() {
		if cell.text = strings.Join(strings.Fields(lineBreakHyphens.Replace(text.String())), " "); cell.text != "" {
			cells = append(cells, cell)
		}
		text.Reset()
	}
	for _, char := range line {
		if box := char.PointPosition; strings.TrimSpace(char.Text) != "" {
			if previous == nil || box.Left-cell.right > cellGap*height {
				finish()
				cell = span{left: box.Left, right: box.Right}
			} else if isRaised(previous, char) {
				text.WriteString("^")
			}
			cell.left, cell.right, previous = min(cell.left, box.Left), max(cell.right, box.Right), char
		}
		text.WriteString(char.Text)
	}
	finish()
	return cells
}

// isRaised finds a note mark or a power, which would otherwise read as one more digit.
func isRaised(before, char *responses.GetPageTextStructuredChar) bool {
	a, b := before.PointPosition, char.PointPosition
	return hasDigit(before.Text) && hasDigit(char.Text) && before.Angle == 0 &&
		b.Bottom > a.Bottom+0.4*(a.Top-a.Bottom) && b.Bottom < a.Top
}

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// pdfLayout writes pages, with a bar after each cell of a table, empty cells too.
type pdfLayout struct {
	// header belongs to the table that ended the page before.
	header []span
}

func (l *pdfLayout) page(lines [][]span) string {
	var out []string
	carried := l.header
	l.header = nil
	for at := 0; at < len(lines); {
		rows := lines[at : at+tableLength(lines[at:])]
		first := at
		at += len(rows)
		if first <= marginLines && continues(carried, rows) {
			rows, carried = append([][]span{carried}, rows...), nil
		}
		if len(rows) == 1 {
			out = append(out, joined(rows[0]))
			continue
		}
		if out = append(out, tableLines(rows)...); len(lines)-at <= marginLines {
			l.header = rows[0]
		}
	}
	return strings.Join(out, "\n")
}

func joined(cells []span) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.text
	}
	return strings.Join(texts, " ")
}

// continues tells rows that go on under a header from a table with a header of its own.
func continues(header []span, rows [][]span) bool {
	if len(header) == 0 || len(rows[0]) < 2 || hasDigit(joined(header)) || !hasDigit(joined(rows[0])) {
		return false
	}
	return len(columnsOf(append([][]span{header}, rows...))) == len(header)
}

// tableLength counts the lines of the table that starts here, or is 1. A line of one cell, such as
// the rest of a wrapped one, is a row if it stays in one column and the table goes on after it.
func tableLength(lines [][]span) int {
	length := 1
	for i := 1; len(lines[0]) > 1 && i < len(lines) && i-length <= marginLines; i++ {
		if len(lines[i]) > 1 {
			length = i + 1
		} else if len(overlapped(lines[0], lines[i][0])) > 1 {
			break
		}
	}
	return length
}

func overlapped(columns []span, cell span) (places []int) {
	for i, column := range columns {
		if column.overlaps(cell) {
			places = append(places, i)
		}
	}
	return places
}

func columnsOf(rows [][]span) (columns []span) {
	// Narrow cells go first, so that one which spans columns does not join them.
	cells := slices.Concat(rows...)
	slices.SortStableFunc(cells, func(a, b span) int { return cmp.Compare(a.right-a.left, b.right-b.left) })
	for _, cell := range cells {
		if places := overlapped(columns, cell); len(places) == 0 && len(columns) < maxColumns {
			columns = append(columns, cell)
		} else if len(places) == 1 {
			column := &columns[places[0]]
			column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
		}
	}
	slices.SortFunc(columns, func(a, b span) int { return cmp.Compare(a.left, b.left) })
	// Neighbours that no row fills both of are one column, as with numbers set to the right of their heading.
	for i := 1; i < len(columns); i++ {
		if i == 1 && !slices.ContainsFunc(rows[0], columns[0].overlaps) {
			continue // The rows' labels often have no heading.
		}
		if !slices.ContainsFunc(rows, func(row []span) bool {
			return slices.ContainsFunc(row, columns[i-1].overlaps) && slices.ContainsFunc(row, columns[i].overlaps)
		}) {
			columns[i-1].right = columns[i].right
			columns = slices.Delete(columns, i, i+1)
			i--
		}
	}
	return columns
}

func tableLines(rows [][]span) (lines []string) {
	columns := columnsOf(rows)
	for _, row := range rows {
		cells := make([]string, len(columns))
		for _, cell := range row {
			i := max(0, slices.IndexFunc(columns, cell.overlaps))
			cells[i] = strings.TrimSpace(cells[i] + " " + cell.text)
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	return lines
}
