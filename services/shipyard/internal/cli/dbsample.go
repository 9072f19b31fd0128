package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/dbsample"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/starter"
)

func (a *app) sampleCommand() *cobra.Command {
	var request dbsample.Request
	var database, fixture, out string
	cmd := &cobra.Command{
		Use:   "sample TABLE --where CONDITION",
		Short: "Write some rows, with their parents and children and without personal values, as a seed or a fixture",
		Args:  named("one table"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Limit < 1 {
				return errors.New("--limit must be 1 or more")
			}
			path := cmp.Or(out, filepath.Join("db", "sample"))
			if fixture != "" {
				if filepath.Base(fixture) != fixture {
					return errors.New("--fixture takes a name, not a path")
				}
				path = filepath.Join("fixtures", fixture+".yaml")
			}
			if _, err := os.Lstat(a.path(path)); err == nil {
				return fmt.Errorf("%s exists; remove it, or choose another name with --out or --fixture", path)
			}
			config := source.Config(a.dir)
			if !config.Name.Given() {
				return errors.New("shipyard.yaml cannot be read, so its sensitive columns are unknown; run shipyard validate")
			}
			url, err := a.realDatabase(database)
			if err != nil {
				return err
			}
			conn, err := starter.Connect(cmd.Context(), url)
			if _, ok := errors.AsType[*starter.Unreachable](err); ok {
				return &exit{exitInconclusive, err}
			} else if err != nil {
				return err
			}
			defer conn.Close(cmd.Context())
			request.Table, request.Sensitive = args[0], yamldoc.Values(config.Database.Sensitive)
			taken, err := dbsample.Take(cmd.Context(), conn, request)
			if err != nil {
				return err
			}
			if err := writeSample(taken, a.path(path), fixture != ""); err != nil {
				return err
			}
			return a.reportSample(taken, path, fixture)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&database, "from-db", "", "read the database at `URL` (default database.live)")
	flags.StringVar(&request.Where, "where", "true", "take the rows that meet this SQL `CONDITION`")
	flags.IntVar(&request.Limit, "limit", 10, "take at most `N` rows of TABLE")
	flags.StringSliceVar(&request.Keep, "keep", nil, "keep the text of `TABLE.COLUMN`; can be repeated")
	flags.StringVar(&fixture, "fixture", "", "write fixtures/`NAME`.yaml instead of a seed")
	flags.StringVar(&out, "out", "", "write the seed to this new `FOLDER` (default db/sample)")
	cmd.MarkFlagsMutuallyExclusive("fixture", "out")
	return cmd
}

// writeSample spells each row as JSON, which is YAML too.
func writeSample(taken *dbsample.Sample, path string, asFixture bool) error {
	var fixture strings.Builder
	for _, table := range slices.Sorted(maps.Keys(taken.Rows)) {
		var rows []string
		for _, row := range taken.Rows[table] {
			rows = append(rows, exact.String(row))
		}
		if asFixture {
			fixture.WriteString(exact.String(table) + ":\n  - " + strings.Join(rows, "\n  - ") + "\n")
			continue
		}
		// A seed's names match whatever their punctuation.
		name := strings.ReplaceAll(table, "/", "_") + ".jsonl"
		if err := writeFile(filepath.Join(path, name), []byte(strings.Join(rows, "\n")+"\n")); err != nil {
			return err
		}
	}
	if !asFixture {
		return nil
	}
	return writeFile(path, []byte(fixture.String()))
}

func (a *app) reportSample(taken *dbsample.Sample, path, fixture string) error {
	counts, total := map[string]int{}, 0
	for table, rows := range taken.Rows {
		counts[table], total = len(rows), total+len(rows)
	}
	if a.json {
		return report.WriteJSON(os.Stdout, map[string]any{
			"path": path, "rows": counts, "replaced": taken.Replaced, "blanked": taken.Blanked, "kept": taken.Kept,
		})
	}
	list := func(title string, columns []string) {
		if len(columns) > 0 {
			a.out.Line("%s", title)
		}
		for _, column := range columns {
			a.out.Line("  %s", column)
		}
	}
	list("Replaced with made-up values:", taken.Replaced)
	list("Could not be judged, so blanked or scrambled (--keep TABLE.COLUMN keeps one):", taken.Blanked)
	list("Text that was kept:", taken.Kept)
	use := "database.seed: " + path
	if fixture != "" {
		use = "setup: {fixture: " + fixture + "}"
	}
	a.out.Line("Wrote %s of %s to %s. Review it, and use it with %s",
		report.Count(total, "row", "rows"), report.Count(len(counts), "table", "tables"), path, use)
	return nil
}
