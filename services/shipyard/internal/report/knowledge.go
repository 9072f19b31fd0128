package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Documents lists them with their pipelines.
func (p *Printer) Documents(list *registryv1.ListDocumentsResponse) {
	var rows [][]string
	for _, pipeline := range list.GetPipelines() {
		users := pipeline.GetUsedBy()
		if n := pipeline.GetUsedByOthers(); n > 0 {
			users = append(users, Count(int(n), "other", "others"))
		}
		for _, document := range pipeline.GetDocuments() {
			rows = append(
				rows,
				[]string{
					pipeline.GetName(),
					document,
					cmp.Or(pipeline.GetEmbedding(), "none"),
					cmp.Or(strings.Join(users, ","), "-"),
				},
			)
		}
	}
	for _, document := range list.GetLooseDocuments() {
		rows = append(rows, []string{"-", document, "none", "-"})
	}
	table(
		p,
		"There are no documents. Add one with: shipyard knowledge add PIPELINE FILE",
		"PIPELINE DOCUMENT EMBEDDING USERS",
		rows,
		func(row []string) []string { return row },
	)
}

// DocumentProgress says what became of one document.
func (p *Printer) DocumentProgress(pipeline string, progress *knowledgev1.Progress) {
	detail := cmp.Or(
		progress.GetError(),
		fmt.Sprintf("%s, %d embedded", Count(progress.GetChunks(), "chunk", "chunks"), progress.GetEmbedded()),
	)
	if progress.GetWarning() != "" {
		detail += "; " + progress.GetWarning()
	}
	p.Line("%-9s  %s  %s: %s", plainjson.Enum(progress.GetState()), pipeline, progress.GetDocument(), detail)
}

// Hits shows excerpts, each under its citation.
func (p *Printer) Hits(hits []*knowledgev1.Hit) {
	for _, hit := range hits {
		place := hit.GetDocument()
		if hit.GetPage() > 0 {
			place += fmt.Sprint(", page ", hit.GetPage())
		}
		if hit.GetHeading() != "" {
			place += ", " + hit.GetHeading()
		}
		p.Line("%.2f  %s", hit.GetScore(), place)
		p.Lines("      ", hit.GetText())
	}
	if len(hits) == 0 {
		p.Line("Nothing was found.")
	}
}

// SearchSuggestions spells them for a server's file.
func (p *Printer) SearchSuggestions(suggestions []*bundlerv1.SearchSuggestion) {
	if len(suggestions) == 0 {
		p.Line("knowledge: []")
		return
	}
	p.Line("knowledge:")
	for _, s := range suggestions {
		p.Line("  - source: %s", exact.String(s.GetSource()))
		p.Line("    tool_name: %s", s.GetToolName())
		p.Line("    description: %s", exact.String(s.GetDescription()))
	}
}
