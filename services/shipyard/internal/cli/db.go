package cli

import (
	"errors"
	"os"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/starter"
)

func (a *app) dbCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "db", Short: "Read from your real database into the project"}
	cmd.AddCommand(a.refreshCommand(), a.sampleCommand())
	return cmd
}

// realDatabase is the URL of --from-db, or else the project's database.live.
func (a *app) realDatabase(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	live := source.Config(a.dir).Database.Live.Value
	if live == "" {
		return "", errors.New("name the database with --from-db, or with database.live in shipyard.yaml")
	}
	return outbound.Scope{Lookup: os.Getenv}.Expand(live)
}

func (a *app) refreshCommand() *cobra.Command {
	var database string
	cmd := &cobra.Command{
		Use:   "refresh",
		Short: "Dump the schema again, after a migration",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, entry := range source.Config(a.dir).Database.Schema {
				name := entry.Path.Value
				before, _ := os.ReadFile(a.path(name)) // What cannot be read is not a dump.
				if !starter.IsSchemaDump(before) {
					continue
				}
				url, err := a.realDatabase(database)
				if err != nil {
					return err
				}
				after, err := starter.Refresh(cmd.Context(), url, before)
				if _, ok := errors.AsType[*starter.Unreachable](err); ok {
					return &exit{exitInconclusive, err}
				}
				if err == nil {
					err = renameio.WriteFile(a.path(name), after, 0o644)
				}
				changed := string(before) != string(after)
				switch {
				case err != nil:
					return err
				case a.json:
					return report.WriteJSON(os.Stdout, map[string]any{"file": name, "changed": changed})
				case changed:
					a.out.Line("Wrote %s. Review it with git diff, and gate again.", name)
				default:
					a.out.Line("%s is up to date.", name)
				}
				return nil
			}
			return errors.New("database.schema names no plain dump without rows, such as init --from-db writes, so nothing was replaced")
		},
	}
	cmd.Flags().StringVar(&database, "from-db", "", "read the database at `URL` (default database.live)")
	return cmd
}
