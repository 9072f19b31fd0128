package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// operator is a command that works on the home's files or the database itself, and so needs no token.
func (a *app) operator(
	use, short string,
	args cobra.PositionalArgs,
	do func(context.Context, stack.Config, []string) (done string, err error),
) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		cfg, err := stack.ConfigFromEnv()
		if err != nil {
			return err
		}
		done, err := do(cmd.Context(), cfg, args)
		switch {
		case err != nil:
			return classify(err)
		case done == "": // Standard output has the result itself.
			return nil
		case a.json:
			return report.WriteJSON(os.Stdout, map[string]string{"done": done})
		}
		a.out.Line("%s", done)
		return nil
	}}
}
