package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/bundle/snippets"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) connectCommand() *cobra.Command {
	var only string
	var stdio bool
	cmd := a.placed("connect NAME", "Print what each MCP client needs to use a server", named("one server"),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			response, err := api.ListServers(ctx, &registryv1.ListServersRequest{Place: place, Name: name})
			if err != nil {
				return err
			}
			url := response.GetServers()[0].GetUrl()
			all, note := snippets.HTTP(name, url)
			if stdio || url == "" {
				program, _ := os.Executable() // Without it, the settings have a placeholder.
				all, note = snippets.Stdio(name, program, response.GetTrustedKey())
				note = "Download the bundle from the server's page in the dashboard, or in the project's folder run " +
					"shipyard export " + name + " --out DIR, after shipyard pull if it was made on a server. " + note
			}
			var clients []string
			chosen := slices.DeleteFunc(all, func(s snippets.Snippet) bool {
				clients = append(clients, s.Client)
				return only != "" && s.Client != only
			})
			if len(chosen) == 0 {
				return &exit{exitInvalid, fmt.Errorf("--client is one of %s, not %q", strings.Join(clients, ", "), only)}
			}
			if a.json {
				return report.WriteJSON(os.Stdout, map[string]any{"url": url, "note": note, "snippets": chosen})
			}
			for _, snippet := range chosen {
				a.out.Line("# %s", snippet.Where)
				a.out.Lines("", snippet.Text)
				a.out.Line("")
			}
			a.out.Line("%s", note)
			return nil
		})
	cmd.Flags().StringVar(&only, "client", "", "print only `NAME`: claude-code, claude-desktop, codex, cursor or vscode")
	cmd.Flags().BoolVar(&stdio, "stdio", false, "have the client start an exported bundle itself")
	return cmd
}
