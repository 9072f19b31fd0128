package docpath

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestAGlobsEndingMatchesInEitherCase(t *testing.T) {
	for pattern, want := range map[string]bool{
		"docs/*.pdf": true, "**/*.{md,pdf}": true, "docs/Scan.{pdf,md}": true, "docs/*.[P]DF": true, "docs": true,
		"docs/*.md": false, "Docs/*.pdf": false, "docs/Scan.pdf": false,
	} {
		if Matches(pattern, "docs/Scan.PDF") != want {
			t.Errorf("%s: want %v", pattern, want)
		}
	}
}

func TestGlobs(t *testing.T) {
	documents := []string{"a/n1.md", "a/n[1].md", "b/c/X.PDF", "top.md"}
	for name, want := range map[string]string{
		"n[1].md": "a/n[1].md", "n[0-9].md": "a/n1.md", "top.md": "top.md", "*.pdf": "b/c/X.PDF", "./b/": "b/c/X.PDF",
		"a": "a/n1.md a/n[1].md", "op.md": "", "[": "",
	} {
		got := slices.DeleteFunc(slices.Clone(documents), func(document string) bool {
			return !slices.ContainsFunc(
				Globs(name, documents),
				func(glob string) bool { return doublestar.MatchUnvalidated(glob, document) },
			)
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}
