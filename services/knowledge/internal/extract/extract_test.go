package extract

import (
	"archive/zip"
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// Shared, because the PDF reader takes seconds to compile.
var extractor Extractor

// The files were written by fpdf2, python-docx and python-pptx.
func fixture(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func word(t *testing.T, body string, statedSize uint64) string {
	var out bytes.Buffer
	archive, content := zip.NewWriter(&out), "<document><body>"+body+"</body></document>"
	size := uint64(len(content))
	part, err := archive.CreateRaw(
		&zip.FileHeader{Name: "word/document.xml", CompressedSize64: size, UncompressedSize64: max(size, statedSize)},
	)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := part.Write([]byte(content)); err != nil || archive.Close() != nil {
		t.Fatal("the zip could not be written", err)
	}
	return out.String()
}

func TestFormats(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# Fees\r\nCafé\r\nfree")
	at := func(heading string, page int, text string) search.Section {
		return search.Section{Heading: heading, Page: page, Text: text}
	}
	for _, c := range []struct {
		name, content string
		pages         int
		want          []search.Section
	}{
		{"a.PDF", fixture(t, "fees.pdf"), 3, []search.Section{at("", 1, "Late fee: $25.00\nCafé cards are free."), at("", 3, "Wire $10")}},
		{"a.docx", fixture(t, "fees.docx"), 0, []search.Section{at("Fees > Late", 0, "It is $25\n\nWire | $10 | \nCard | $5 |"), at("Hours", 0, "Nine to five")}},
		{"tracked.docx", word(t, "<p><del><r><t>$20</t></r></del><ins><r><t>$25</t></r></ins></p>", 0), 0, []search.Section{at("", 0, "$25")}},
		{"a.pptx", fixture(t, "fees.pptx"), 2, []search.Section{at("Fees", 1, "It is $25"), at("Hours", 2, "Nine to five")}},
		{"a.html", "<nav>Home</nav><h1>Fe<b>es</b></h1><script>x()</script><p>A &amp;\n B<table><tr><td><p>Wire<td>$10</table>", 0,
			[]search.Section{at("Fees", 0, "A & B\n\n Wire  | $10 |")}},
		{"a.json", `{"fees":[{"name":"late","usd":1.10},{"name":"wire"}]}`, 0, []search.Section{at("", 0, "fees > name: late\nfees > usd: 1.10\n\nfees > name: wire")}},
		{"a.md", utf16, 0, []search.Section{at("Fees", 0, "Café\nfree")}},
		{"a.txt", "\uFEFF# not a heading", 0, []search.Section{at("", 0, "# not a heading")}},
	} {
		got, err := extractor.Extract(t.Context(), c.name, []byte(c.content))
		if err != nil || got.Pages != c.pages || !slices.Equal(got.Sections, c.want) {
			t.Errorf("%s gave %#v, %v", c.name, got, err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"a.pdf", fixture(t, "encrypted.pdf"), "encrypted"},
		{"a.pdf", fixture(t, "scanned.pdf"), "scanned"},
		{"a.pdf", fixture(t, "fees.pdf")[:100], "damaged"},
		{"a.docx", "\xd0\xcf\x11\xe0rest", "encrypted"},
		{"a.docx", fixture(t, "fees.pptx"), "not what its extension says"},
		{"a.docx", word(t, "", MaxUnzippedBytes+1), "unzips to more"},
		{"a.docx", word(t, strings.Repeat("<p>", 300), 0), "nests"},
		{"a.html", strings.Repeat("<div>", 300), "nests"},
		{"a.json", strings.Repeat("[", 300) + strings.Repeat("]", 300), "nests"},
		{"a.json", `{"a":`, "not valid JSON"},
		{"a.txt", "caf\xe9", "UTF-8"},
		{"a.md", " \n", "no text"},
		{"a.txt", strings.Repeat("a", MaxFileBytes+1), "64 MiB"},
	} {
		if _, err := extractor.Extract(t.Context(), c[0], []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gave %v, want %q", c[0], err, c[2])
		}
	}
}
