package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func signInLink(ctx context.Context, api apiclient.API, serverURL string) (link string, expires time.Time, err error) {
	made, err := api.CreateSignInCode(ctx, &registryv1.CreateSignInCodeRequest{})
	if err != nil {
		return "", expires, err
	}
	public := strings.TrimRight(cmp.Or(os.Getenv("SHIPYARD_PUBLIC_URL"), serverURL), "/")
	return dashboard.SignInLink(public, made.GetCode()), made.GetExpiresAt().AsTime(), nil
}

func (a *app) signInCommand() *cobra.Command {
	return a.remote(
		"signin",
		"Print a link that signs a browser in to the dashboard, once",
		cobra.NoArgs,
		func(ctx context.Context, api apiclient.API, _ []string) error {
			link, expires, err := signInLink(ctx, api, client.Address())
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(os.Stdout, map[string]any{"url": link, "expires_at": expires})
			}
			a.out.Line("%s", link)
			a.err.Line("It works once, within %.0f minutes.", time.Until(expires).Minutes())
			return nil
		},
	)
}
