package extract

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

var errTooManyCells = fmt.Errorf("it has more than %d cells, which is the limit; split it", MaxElements)

// csvSections takes the separator that gives the most rows of one width.
func csvSections(text string) ([]search.Section, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var best [][]string
	most := -1
	for _, separator := range "\t;," {
		if strings.Count(text, string(separator))+strings.Count(text, "\n") > MaxElements {
			return nil, errTooManyCells
		}
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
		rows, err := reader.ReadAll()
		if err != nil {
			return nil, fmt.Errorf("it is not valid CSV: %w", err)
		}
		widths, alike := map[int]int{}, 0
		for _, row := range rows {
			if len(row) > 1 {
				widths[len(row)]++
				alike = max(alike, widths[len(row)])
			}
		}
		if alike > most {
			best, most = rows, alike
		}
	}
	var outline search.Outline
	err := writeSheet(&outline, best, new(0))
	return outline.Sections(), err
}

// xlsx reads each visible sheet under its name, with values as the sheet shows them.
func xlsx(content []byte) (Document, error) {
	if _, err := openOffice(content); err != nil {
		return Document{}, err
	}
	// With both limits alike, the library writes no temporary files.
	book, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{
		UnzipSizeLimit: MaxUnzippedBytes, UnzipXMLSizeLimit: MaxUnzippedBytes, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil {
		return Document{}, fmt.Errorf("it could not be read as a workbook: %w", err)
	}
	defer book.Close()
	var outline search.Outline
	cells, size := 0, 0
	for _, sheet := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		rows, err := sheetRows(book, sheet, &cells)
		if err != nil {
			return Document{}, fmt.Errorf("its sheet %q could not be read: %w", sheet, err)
		}
		if len(rows) > 0 {
			outline.Heading(1, sheet)
		}
		if err := writeSheet(&outline, rows, &size); err != nil {
			return Document{}, err
		}
	}
	return Document{Sections: outline.Sections()}, nil
}

func sheetRows(book *excelize.File, sheet string, cells *int) ([][]string, error) {
	reader, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var rows [][]string
	for reader.Next() {
		row, err := reader.Columns()
		if err != nil {
			return nil, err
		}
		if *cells += len(row) + 1; *cells > MaxElements {
			return nil, errTooManyCells
		}
		rows = append(rows, row)
	}
	merged, err := book.GetMergeCells(sheet, true)
	// A cell that is merged downwards speaks for each of its rows.
	for _, area := range merged {
		column, top, _ := excelize.CellNameToCoordinates(area.GetStartAxis())
		_, bottom, _ := excelize.CellNameToCoordinates(area.GetEndAxis())
		for i := top; i > 0 && i < min(bottom, len(rows)) && column <= len(rows[top-1]); i++ {
			if *cells += column; *cells > MaxElements {
				return nil, errTooManyCells
			}
			rows[i] = append(rows[i], make([]string, max(0, column-len(rows[i])))...)
			rows[i][column-1] = rows[top-1][column-1]
		}
	}
	return rows, err
}

// writeSheet puts its column's name before each value, so that a row can be read in any chunk.
// The header is the first row that is more than half full. Those before it are titles.
func writeSheet(outline *search.Outline, rows [][]string, size *int) error {
	filled := func(row []string) int {
		return len(slices.DeleteFunc(slices.Clone(row), func(cell string) bool { return cell == "" }))
	}
	widest := 0
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Join(strings.Fields(cell), " ")
		}
		widest = max(widest, filled(row))
	}
	var header []string
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if cell == "" {
				continue
			}
			if i < len(header) && header[i] != "" {
				cell = header[i] + ": " + cell
			}
			if *size += len(cell); *size > MaxTextBytes {
				return errTooLong
			}
			cells = append(cells, cell)
		}
		if len(cells) > 0 {
			outline.Text(strings.Join(cells, " | ") + "\n\n")
		}
		if header == nil && len(cells)*2 > widest {
			header = row
		}
	}
	return nil
}
