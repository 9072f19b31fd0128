package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) journalCommand() *cobra.Command {
	var role string
	var tables []string
	install := &cobra.Command{
		Use: "install", Short: "Print the SQL that installs the journal, for you to review and run", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.printSQL(liverows.InstallSQL(cmp.Or(role, a.liveRole()), tables))
		},
	}
	install.Flags().StringVar(&role, "role", "",
		"the `ROLE` that Shipyard logs in as (default the user of database.live, or else whoever runs the SQL)")
	install.Flags().StringSliceVar(&tables, "table", nil, "cover only `TABLE`, which may be given more than once")
	uninstall := &cobra.Command{
		Use: "uninstall", Short: "Print the SQL that removes the journal", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.printSQL(liverows.UninstallSQL) },
	}
	cmd := group("journal", "Record the rows that live calls write, for previews and undo")
	cmd.AddCommand(install, uninstall, a.journalStatusCommand())
	return cmd
}

// liveRole is empty if the project's live URL is not known here. A pooler's tenant follows a dot, as on Supabase.
func (a *app) liveRole() string {
	url, err := a.realDatabase("")
	if err != nil || !strings.Contains(url, "@") && !strings.Contains(url, "user=") {
		return ""
	}
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return ""
	}
	role, _, _ := strings.Cut(config.User, ".")
	return role
}

func (a *app) printSQL(sql string) error {
	if a.json {
		return report.WriteJSON(os.Stdout, map[string]string{"sql": sql})
	}
	_, err := fmt.Print(sql)
	return err
}

func (a *app) journalStatusCommand() *cobra.Command {
	var database string
	cmd := &cobra.Command{
		Use: "status", Short: "Say whether the journal can be used, and name the tables that it lacks", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			url, err := a.realDatabase(database)
			if err != nil {
				return err
			}
			conn, _, err := livedb.New(func(context.Context) (string, error) { return url, nil }).TakeApart(cmd.Context())
			if err != nil {
				return &exit{exitInconclusive, err}
			}
			defer conn.Close()
			unusable, uncovered, err := liverows.Coverage(cmd.Context(), conn)
			switch {
			case err != nil:
				return &exit{exitInconclusive, err}
			case a.json:
				err = report.WriteJSON(os.Stdout, map[string]any{
					"usable": unusable == "", "reason": unusable, "uncovered": append([]string{}, uncovered...),
				})
			case unusable != "":
				a.out.Line("Rows are only counted: %s.", unusable)
			case len(uncovered) > 0:
				a.out.Line("The journal does not cover: %s.", strings.Join(uncovered, ", "))
			default:
				a.out.Line("The journal covers every table.")
			}
			if err == nil && (unusable != "" || len(uncovered) > 0) {
				return &exit{code: exitBlocked}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&database, "from-db", "", "read the database at `URL` (default database.live)")
	return cmd
}
