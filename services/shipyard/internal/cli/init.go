package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/examples"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a project from the credit-union example",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.dir
			if len(args) > 0 {
				dir = a.path(args[0])
			}
			return a.writeProject(dir, examples.CreditUnion, "support-agent")
		},
	}
}

// writeProject writes nothing if it would replace a file. A README of the user's own is kept.
func (a *app) writeProject(dir string, files fs.FS, agent string) error {
	var names []string
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
			names = append(names, name)
		} else if name != "README.md" {
			return fmt.Errorf("%s already exists, so nothing was written; name a new folder", filepath.Join(dir, name))
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o644)
		}
		if err != nil {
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
