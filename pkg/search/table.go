package search

import "strings"

// A table is a run of lines that end with a bar, as Markdown has them and as other formats are read.
// Its first line is its header.
type table struct{ header string }

func isRow(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), "|") }

// next cuts the next chunk from text. One that starts inside a table starts with the table's header.
func (t *table) next(text string, tokens int) (chunk, rest string) {
	if cut(t.header, tokens/2) == len(t.header) && t.header != "" {
		chunk = t.header + "\n"
		var cost float64
		for _, r := range chunk {
			cost += tokenCost(r)
		}
		tokens -= int(cost) + 1
	}
	end := cut(text, tokens)
	// A row that is cut in two would put its values under other columns.
	start := strings.LastIndexByte(text[:end], '\n') + 1
	if remainder := restOfLine(text[end:]); start > 0 && isRow(remainder) {
		end = start
	}
	for line := range strings.Lines(text[:end]) {
		if !isRow(line) {
			t.header = ""
		} else if t.header == "" {
			t.header = strings.TrimSpace(line)
		}
	}
	rest = strings.TrimSpace(text[end:])
	gap := text[len(strings.TrimRight(text[:end], " \n")) : len(text)-len(rest)]
	if strings.Count(gap, "\n") != 1 || !isRow(restOfLine(rest)) {
		t.header = ""
	}
	return chunk + strings.TrimSpace(text[:end]), rest
}

// restOfLine looks only so far, which keeps one endless line from being read again for every chunk.
func restOfLine(text string) string {
	const longestRow = 4096
	line, _, _ := strings.Cut(text[:min(len(text), longestRow)], "\n")
	return line
}
