package extract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// pdfOf makes a PDF with a page for each content stream.
func pdfOf(pages ...string) string {
	var kids, objects string
	for i, page := range pages {
		kids += fmt.Sprintf("%d 0 R ", 10+2*i)
		objects += fmt.Sprintf("%d 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R"+
			"/Resources<</Font<</F 3 0 R>>>>>> endobj\n%[2]d 0 obj <</Length %d>> stream\n%s\nendstream endobj\n",
			10+2*i, 11+2*i, len(page), page)
	}
	return fmt.Sprintf("%%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n"+
		"2 0 obj <</Type/Pages/Kids[%s]/Count %d>> endobj\n3 0 obj <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> endobj\n"+
		"%strailer <</Root 1 0 R>>\n%%%%EOF", kids, len(pages), objects)
}

// drawn sets rows of cells, which are parted by commas. A number stands to the right of its heading.
func drawn(rows ...string) (stream string) {
	for y, row := range rows {
		for x, cell := range strings.Split(row, ",") {
			left := 72 + 150*x
			if hasDigit(cell) {
				left += 110
			}
			stream += fmt.Sprintf("BT /F 11 Tf %d %d Td (%s) Tj ET\n", left, 700-18*y, cell)
		}
	}
	return stream
}

func workbook(t *testing.T) string {
	book := excelize.NewFile()
	_, _ = book.NewSheet("Costs")
	_ = book.SetCellValue("Costs", "A1", "hidden")
	_ = book.SetSheetVisible("Costs", false)
	for i, row := range [][]any{{"Fees"}, {"item", "members", "guests"}, {"towel", 0.25}, {nil, nil, 2}} {
		_ = book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row)
	}
	percent, _ := book.NewStyle(&excelize.Style{NumFmt: 9})
	_ = book.SetCellStyle("Sheet1", "B3", "B3", percent)
	_ = book.MergeCell("Sheet1", "A3", "A4")
	content, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	run := func(text string) string { return "<r><t>" + text + "</t></r>" }
	up := func(text string) string { return `<r><rPr><vertAlign val="superscript"/></rPr><t>` + text + "</t></r>" }
	padding := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, c := range [][3]string{
		{"fraction.docx", word(t, "<p>"+run("3")+"<f><num>"+run("1")+"</num><den>"+run("n+2")+"</den></f></p>", 0), "3(1/(n+2))"},
		{"power.docx", word(t, "<p><sSup><e>"+run("10")+"</e><sup>"+run("3")+"</sup></sSup></p>", 0), "10^3"},
		{"mark.docx", word(t, "<p>"+run("$25")+up("1")+run(" on the 2")+up("nd")+"</p>", 0), "$25^1 on the 2nd"},
		{"mark.html", "$25<sup>1</sup>", "$25^1"},
		{"mark.pdf", pdfOf("BT /F 11 Tf 72 700 Td ($25) Tj /F 7 Tf 4 Ts (1) Tj ET"), "$25^1"},
		{"span.html", "<table><tr><td colspan=2>a<td>b</table>", "a | | b |"},
		{"declared.html", "<meta charset=koi8-r>\xc4\xc1", "да"},
		{"undeclared.html", padding + "café", "café"},
		{"a.csv", "item,fee\ntowel,\"2,50\"\n", "item | fee\n\nitem: towel | fee: 2,50"},
		{"saved.csv", "\uFEFFFees;\r\n;\r\nitem;fee\r\ntowel;2,50\r\n", "Fees\n\nitem | fee\n\nitem: towel | fee: 2,50"},
		{"a.xlsx", workbook(t), "Fees\n\nitem | members | guests\n\nitem: towel | members: 25%\n\nitem: towel | guests: 2"},
		{"pages.pdf", pdfOf(drawn("Item,Members,Guests", "Towel,2,", "Sauna,,2"), drawn("Pool,,3")),
			"| Item | Members | Guests |\n| Towel | 2 |  |\n| Sauna |  | 2 |" + "| Item | Members | Guests |\n| Pool |  | 3 |"},
		{"corner.pdf", pdfOf(drawn(",Members,Guests", "Towel,2,", "Sauna,,2")),
			"|  | Members | Guests |\n| Towel | 2 |  |\n| Sauna |  | 2 |"},
	} {
		doc, err := extractor.Extract(t.Context(), c[0], []byte(c[1]))
		var got string
		for _, section := range doc.Sections {
			got += section.Text
		}
		if err != nil || got != c[2] {
			t.Errorf("%s gave %q, %v; want %q", c[0], got, err, c[2])
		}
	}
}

func TestEveryChunkOfATableHasItsHeaderAndWholeRows(t *testing.T) {
	page := "<table><tr><th>Item<th>Fee" + strings.Repeat("<tr><td>A towel. It is large<td>2", 100) + "</table>" +
		strings.Repeat("<p>The end of it.", 100)
	doc, err := extractor.Extract(t.Context(), "a.html", []byte(page))
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, chunk := range search.Split("a.html", doc.Sections, 50) {
		found := strings.Count(chunk.Text, "A towel. It is large | 2 |")
		if rows += found; strings.HasPrefix(chunk.Text, "Item | Fee |") != (found > 0) {
			t.Errorf("chunk %d is %q", chunk.Ordinal, chunk.Text)
		}
	}
	if rows != 100 {
		t.Errorf("%d of 100 rows are whole", rows)
	}
}

func TestImagePagesAreNamedAndBlankOnesAreNot(t *testing.T) {
	const image = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
	doc, err := extractor.Extract(t.Context(), "a.pdf", []byte(pdfOf(drawn("Fees"), image, "", image+drawn("4"))))
	if err != nil || !strings.HasSuffix(doc.Warning, ": 2, 4") {
		t.Errorf("the warning is %q, %v", doc.Warning, err)
	}
}
