package documents

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestManyDocumentsThatLookAlike(t *testing.T) {
	t.Parallel()
	files := "-- knowledge/guide.yaml --\nname: guide\ndocuments: [\"docs/*.md\"]\n-- docs/SHOUTED.MD --\nTo be or not to be\n"
	footer := strings.Repeat("Nothing on this page is legal advice to any member. ", 8)
	for i := range 60 {
		files += fmt.Sprintf("-- docs/product%d.md --\n# Product\nIts code is x%d.\n# Legal\n%s\n", i, i, footer)
		files += fmt.Sprintf("-- docs/letter%d.md --\n%s Signed, clerk%d.\n", i, footer, i)
		files += fmt.Sprintf("-- docs/copy%d.md --\nThe same notice.\n", i)
	}
	if report := harness.Run(t, harness.Project(t, library, files), "gate", "desk", "--json").
		Want(t, 0).
		Report(t); report.Passed != 182 {
		t.Errorf("%d documents were found, not 182", report.Passed)
	}
}

func TestStages(t *testing.T) {
	t.Parallel()
	var compressed atomic.Int64
	var down atomic.Bool
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		switch prompt := chat.Last("system"); {
		case down.Load():
			return harness.Answer{Status: 503}
		case strings.HasPrefix(prompt, "Copy"):
			compressed.Add(1)
			return harness.Answer{Text: "costs 9 dollars"}
		case strings.HasPrefix(prompt, "Translate") && strings.Contains(chat.Last("user"), "Schließfach"):
			return harness.Answer{Text: "locker"}
		}
		return harness.Answer{Text: "unheard"}
	})
	files := `
-- shipyard.yaml --
name: library
profiles: {default: openai/helper}
-- knowledge/guide.yaml --
{name: guide, documents: [notes], stages: [translate, rewrite, multi_query, compress]}
-- notes/locker.md --
A locker costs 9 dollars. Bring a key.
`
	for i := range 20 {
		files += fmt.Sprintf("-- notes/%d.md --\nBranch b%d opens early.\n", i, i)
	}
	dir := harness.Project(t, library, files)
	harness.Run(t, dir, model, "export", "desk", "--out", "out").Want(t, 0)
	if calls := compressed.Load(); calls > 21*5 {
		t.Errorf("finding 21 documents took %d calls to compress", calls)
	}
	call(t, serve(t, dir, model), "search_guide", `{"query":"Schließfach"}`, `"text":"A locker costs 9 dollars."`)
	down.Store(true)
	harness.Run(t, dir, model, "gate", "desk", "--only", "*/*/locker.md").Want(t, 3, "openai/helper")
}
