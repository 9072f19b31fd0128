package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func (a *app) deployCommand() *cobra.Command {
	var flags gateFlags
	var hold bool
	cmd := &cobra.Command{
		Use:   "deploy NAME",
		Short: "Gate a new version on the server, and make it live if it passes",
		Args:  named("one agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			start := time.Now()
			project, err := a.prepareGate(cmd, &flags, args[0])
			if err != nil {
				return err
			}
			a.acceptNew(cmd.Context(), project, true)
			if !hold && (project.External[args[0]] == source.ByCommand || project.UsesApps(args[0])) {
				return a.deployFromHere(cmd.Context(), project, &flags, args[0])
			}
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				request := flags.request(args[0])
				request.Concurrency = int32(flags.concurrency)
				d, err := a.deploy(ctx, api, project, &registryv1.DeployRequest{Request: request, Hold: hold})
				if err != nil {
					return err
				}
				if err := a.writeReports(&flags, d.Report); err != nil {
					return err
				}
				if a.json {
					err = report.WriteJSON(os.Stdout, d.JSON(time.Since(start)))
				} else {
					a.out.Deployment(d, time.Since(start))
				}
				return errors.Join(err, exitForDeployment(d, hold))
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&hold, "hold", false, "if it passes, wait for promote")
	return cmd
}

func (a *app) deploy(
	ctx context.Context,
	api apiclient.API,
	project *source.Project,
	request *registryv1.DeployRequest,
) (d report.Deployment, err error) {
	if err := upload(ctx, api, project, request.GetRequest()); err != nil {
		return d, err
	}
	request.IdempotencyKey = rand.Text()
	started, err := api.Deploy(ctx, request)
	if err != nil {
		return d, err
	}
	ask := &registryv1.GetVersionRequest{Project: started.GetProject(), Name: request.GetRequest().GetName()}
	d.Report, err = a.watch(ctx, api, started.GetGateId(), project, func() string {
		if now, _ := api.GetVersion(ctx, ask); now.GetLiveVersion() > 0 {
			return fmt.Sprintf(" Nothing was deployed; %s v%d is still live.", ask.GetName(), now.GetLiveVersion())
		}
		return " Nothing was deployed."
	})
	if _, decided := errors.AsType[*exit](err); err != nil && !decided {
		a.err.Line(
			"The deploy of v%d goes on without this command. See how it ends with: shipyard versions %s",
			started.GetVersion(),
			ask.GetName(),
		)
	}
	if err == nil {
		ask.Version = started.GetVersion()
		d.GetVersionResponse, err = api.GetVersion(ctx, ask)
	}
	return d, err
}

// exitForDeployment does not let a version that passed and could not go live look like a success.
func exitForDeployment(d report.Deployment, hold bool) error {
	switch state := d.GetVersion().GetState(); {
	case state == registryv1.VersionState_VERSION_STATE_REFUSED, d.Report.GetReplayed() && exitFor(d.Report) == nil:
		return &exit{code: exitBlocked}
	case state == registryv1.VersionState_VERSION_STATE_HELD && !hold:
		return &exit{code: exitInconclusive}
	case d.Report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED:
		return exitFor(d.Report)
	}
	return nil
}
