package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/examples"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/starter"
)

func (a *app) initCommand() *cobra.Command {
	var database string
	var schemas []string
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a project from the credit-union example, or from your database",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := a.dir
			if len(args) > 0 {
				dir = a.path(args[0])
			}
			if !cmd.Flags().Changed("from-db") {
				if len(schemas) > 0 {
					return errors.New("--schema goes with --from-db")
				}
				return a.writeProject(dir, exampleFiles(), demoAgent)
			}
			if database == "" {
				return errors.New("--from-db is empty")
			}
			files, err := starter.FromDatabase(cmd.Context(), database, schemas)
			if _, ok := errors.AsType[*starter.Unreachable](err); ok {
				return &exit{exitInconclusive, err}
			}
			if err != nil {
				return err
			}
			return a.writeProject(dir, files, starter.Agent)
		},
	}
	cmd.Flags().StringVar(&database, "from-db", "", "read the schema, and no rows, of the database at `URL`")
	cmd.Flags().StringSliceVar(&schemas, "schema", nil, "with --from-db, read only the schema `NAME`; repeat it for several")
	return cmd
}

func exampleFiles() map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(
		examples.CreditUnion,
		".",
		func(name string, entry fs.DirEntry, _ error) (err error) { // Embedded files can always be read.
			if !entry.IsDir() {
				files[name], err = fs.ReadFile(examples.CreditUnion, name)
			}
			return err
		},
	)
	return files
}

// writeProject writes nothing if it would replace a file. The user's own README, schemas and editor settings are kept.
func (a *app) writeProject(dir string, files map[string][]byte, agent string) error {
	addSchemas(files)
	var names []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
			names = append(names, name)
		} else if name != "README.md" && name != editorSettings && path.Dir(name) != schemasFolder {
			return fmt.Errorf("%s already exists, so nothing was written; name a new folder", filepath.Join(dir, name))
		}
	}
	for _, name := range names {
		if err := writeFile(filepath.Join(dir, name), files[name]); err != nil {
			return err
		}
	}
	if a.json {
		return report.WriteJSON(os.Stdout, map[string]any{"directory": dir, "files": names, "agent": agent})
	}
	a.out.Line("Wrote %s to %s. Next:", report.Count(len(names), "file", "files"), dir)
	a.out.Line("  shipyard gate %s -C %s", agent, dir)
	return nil
}

func writeFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o644)
}
