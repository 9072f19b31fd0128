package dashboard

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/board"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/assets"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// Report is a gate's board and all of its attempts, as one file that needs no server.
func Report(report *gatev1.Report) ([]byte, error) {
	summary, tiles := board.Of(report)
	// A report without a verdict must not look like a pass, or like a gate that is still running.
	gate := &registryv1.Gate{
		Name: report.GetName(), Finished: true, Verdict: cmp.Or(report.GetVerdict(), gatev1.Verdict_VERDICT_INCONCLUSIVE),
		Progress: board.Progress(tiles, true),
		Models:   reportjson.Count(report).Models, Partial: report.GetPartial(), Replayed: report.GetReplayed(),
	}
	var scenarios []*gatev1.ScenarioResult
	for _, lane := range report.GetLanes() {
		scenarios = append(scenarios, lane.GetScenarios()...)
	}
	var results []*registryv1.GetScenarioResultResponse
	for i, tile := range tiles {
		attempts := scenarios[tile.GetPosition()].GetAttempts()
		for run := range max(1, len(attempts)) {
			result := &registryv1.GetScenarioResultResponse{Gate: gate, Board: summary, Tile: tile, Run: int32(run + 1)}
			if run < len(attempts) {
				result.Attempt = attempts[run]
			}
			if i > 0 {
				result.Previous = tiles[i-1]
			}
			if i+1 < len(tiles) {
				result.Next = tiles[i+1]
			}
			results = append(results, result)
		}
	}
	policy, styles := offlineStyles()
	whole := view.Board{GetBoardResponse: &registryv1.GetBoardResponse{Gate: gate, Board: summary, Tiles: tiles}}
	return view.Render(context.Background(), view.Report(whole, results, policy, styles))
}

// offlineStyles gives the styles of a document, and a policy that allows it nothing else.
func offlineStyles() (policy, styles string) {
	styles = assets.Text("app.css")
	sum := sha256.Sum256([]byte(styles))
	policy = "default-src 'none'; font-src data:; base-uri 'none'; form-action 'none'; style-src 'sha256-" +
		base64.StdEncoding.EncodeToString(sum[:]) + "'"
	return policy, styles
}
