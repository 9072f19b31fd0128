package rows

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// read returns the cells that are not NULL, with | between cells and a space between rows.
func read(path, content string) (string, error) {
	column := func(name, sqlType string, kind twinv1.ColumnKind) Column {
		return Column{Column: &twinv1.Column{Name: name, SqlType: sqlType, Kind: kind}}
	}
	file := File{Path: path, Table: "t", Columns: []Column{
		column("n", "integer", twinv1.ColumnKind_COLUMN_KIND_NUMBER),
		column("amount", "numeric", twinv1.ColumnKind_COLUMN_KIND_NUMBER),
		column("day", "date", twinv1.ColumnKind_COLUMN_KIND_DATE),
		column("full_name", "text", twinv1.ColumnKind_COLUMN_KIND_TEXT),
		column("grid", "integer[]", twinv1.ColumnKind_COLUMN_KIND_ARRAY),
	}}
	file.Open = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	var rows []string
	err := file.Each(func(_ int, cells []Cell) error {
		var values []string
		for _, cell := range cells {
			if cell.State == Value {
				values = append(values, cell.Text)
			}
		}
		rows = append(rows, strings.Join(values, "|"))
		return nil
	})
	return strings.Join(rows, " "), err
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeffsep=;\r\nAmount\r\n;\r\n N ;Full Name;\r\n1;0123;\r\n;;\r\n": "1|0123",
		"n|full_name\r1|5\" disk, \\N\r":                                    `1|5" disk, \N`,
		"n, full_name\n1, \"a, b\"\n2, c":                                   "1|a, b 2|c",
		"n,\"full\nname\"\n1,a":                                             "1|a",
		"n,full_name\n1,\"\"\n2,\nNULL,NULL":                                "1| 2 NULL",
		"\"n\",\"full_name\"\n\"1\",\"\"":                                   "1",
		`"n";"day"`:                                                         "",
		"n,full_name\n1,a\nn,full_name\n2,b":                                "1|a 2|b",
		"n\tamount\n1,200\t1.234\n5.00\t1e3":                                "1200|1.234 5|1e3",
		"n\tamount\n\t$1,234.50\n\t(1,234)\n\t12,34,567\n\t1'234.5-":        "1234.50 -1234 1234567 -1234.5",
		"n;amount\n1.200;1.234\n;−1\u00a0234,5 €\n;1,234":                   "1200|1234 -1234.5 1.234",
		"day\n01/02/2024\n13/02/2024 10:30":                                 "2024-02-01 2024-02-13 10:30",
		"day\n1/2/2024\n2/13/2024":                                          "2024-01-02 2024-02-13",
		"day\n1.2.2024\n2024/2/1\n20240201\n1st Feb 2024":                   "2024-02-01 2024-02-01 20240201 1 Feb 2024",
		"n;grid\n;[[1, null]]\n;{1}":                                        `{{"1",NULL}} {1}`,
	} {
		if got, err := read("t.csv", content); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestWhatIsUnclearIsRefused(t *testing.T) {
	for _, tc := range []struct {
		path, content string
		line          int
		text          string
	}{
		{"t.csv", "day\n2024-05-06\n01/02/2024", 3, `"01/02/2024" in column "day" could be 2024-02-01 or 2024-01-02`},
		{"t.csv", "day\n13/02/2024\n02/13/2024\n01/02/2024", 4, "could be"},
		{"t.csv", "day\n13/02/24", 2, "either century"},
		{"t.csv", "day\n5-Jan-24", 2, "either century"},
		{"t.csv", "day\n45296.75", 2, "not a date"},
		{"t.csv", "n;amount\n1;1.234", 2, "could be 1234 or 1.2340"},
		{"t.csv", "n,amount\n1,\"1,234\"", 2, "could be 1234 or 1.2340"},
		{"t.csv", "n;amount\n1;1,2,3", 2, "not a number"},
		{"t.csv", "n,amount\n1,2,50", 2, "no column name"},
		{"t.csv", "n,amount\n1,2\n3", 3, "has 1 cells"},
		{"t.csv", "n,N\n1,2", 1, "twice"},
		{"t.csv", "n,full_name\n1,\"a\n2,b", 2, "never closed"},
		{"t.csv", "n,full_name\n1,M\xfcller", 2, "not UTF-8"},
		{"t.csv", "\n", 0, "empty"},
		{"t.json", "", 0, "empty"},
		{"t.json", "[\n{\"n\": 1}", 2, "cut off"},
		{"t.json", "[\n{\"n\": 1,\n\"n\": 2}]", 3, "twice"},
		{"t.json", "[[1]]", 1, "must be an object"},
		{"t.json", `{"grid": ` + strings.Repeat("[", 201) + strings.Repeat("]", 201) + "}", 1, "limit of 200"},
		{"t.json", `{"grid": ` + strings.Repeat("[", 20000), 1, "limit of 200"},
	} {
		_, err := read(tc.path, tc.content)
		if failure, ok := errors.AsType[*source.Failure](err); !ok || failure.Line != tc.line ||
			!strings.Contains(failure.Message, tc.text) {
			t.Errorf("%.60q: got %v, want %q at line %d", tc.content, err, tc.text, tc.line)
		}
	}
}

func FuzzEach(f *testing.F) {
	f.Add("Title\nn;amount;day;full_name;grid\n1.200;(1,5 €);1/2/2024;\"a\"\"\nb\";[1]", false)
	f.Add(`[{"n": 1.0, "amount": "1,234", "day": "5th Jan 24", "full_name": "\u00e9", "grid": [[1], null]}]`, true)
	f.Fuzz(func(t *testing.T, content string, isJSON bool) {
		_, err := read(map[bool]string{false: "t.csv", true: "t.json"}[isJSON], content)
		if _, ok := errors.AsType[*source.Failure](err); err != nil && !ok {
			t.Fatalf("%v is not reported as the file's fault", err)
		}
	})
}

func FuzzNumberKeepsItsDigits(f *testing.F) {
	f.Add("(€1.234,50)")
	f.Fuzz(func(t *testing.T, text string) {
		digits := func(s string) string {
			return strings.Join(strings.FieldsFunc(s, func(c rune) bool { return c < '0' || c > '9' }), "")
		}
		spelt, _, err := numberStyle{}.spell(text, func(a, _ habit) habit { return a })
		if err == nil && digits(spelt) != digits(text) {
			t.Fatalf("%q became %q", text, spelt)
		}
	})
}
