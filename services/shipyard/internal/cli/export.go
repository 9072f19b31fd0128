package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func (a *app) exportCommand() *cobra.Command {
	var flags gateFlags
	var out string
	cmd := &cobra.Command{
		Use:   "export NAME --out DIR",
		Short: "Gate with no server running, and write the bundle with its signed verdict",
		Args:  named("one agent or server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			start := time.Now()
			project, err := a.prepareGate(cmd, &flags, args[0])
			if entries, _ := os.ReadDir(out); err == nil && (out == "" || len(entries) > 0) {
				err = fmt.Errorf("--out must name a new or empty folder, and %q is neither; remove it, or name another", out)
			}
			if err == nil && len(flags.only) > 0 {
				err = errors.New("a bundle is exported only on its whole suite, so leave out --only")
			}
			if err == nil && project.External[args[0]] != "" {
				err = errExternal(args[0])
			}
			if err != nil {
				return err
			}
			a.acceptNew(cmd.Context(), project, true)
			request := flags.request(args[0])
			request.ToShip = true
			return a.withStack(cmd.Context(), flags.concurrency, func(ctx context.Context, api apiclient.API) error {
				id, outcome, err := a.gate(ctx, api, project, request)
				if err == nil && outcome.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
					err = a.writeBundle(ctx, api, id, out)
				}
				if err != nil {
					return err
				}
				if err = a.conclude(outcome, &flags, start); err == nil && !a.json {
					a.out.Line("Wrote the bundle to %s. %s", out, useOf(outcome, out))
				}
				return err
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&out, "out", "", "write the bundle to `DIR`, if it passes")
	return cmd
}

func useOf(outcome *gatev1.Report, dir string) string {
	if slices.ContainsFunc(
		outcome.GetLanes(),
		func(lane *gatev1.Lane) bool { return !lane.GetFallback() && modelname.IsDummy(lane.GetModel()) },
	) {
		return "A dummy played, so it can be promoted to a sandbox, and run-bundle will refuse it."
	}
	return "To serve it: shipyard run-bundle " + dir
}

func (a *app) writeBundle(ctx context.Context, api apiclient.API, gateID, dir string) error {
	response, err := api.GetBundle(ctx, &registryv1.GetBundleRequest{GateId: gateID})
	if err != nil {
		return err
	}
	code, err := a.codeToShip(response.GetFiles())
	if err != nil {
		return &exit{exitInvalid, err}
	}
	for _, file := range response.GetFiles() {
		if !filepath.IsLocal(file.GetPath()) {
			return fmt.Errorf("the bundle has a file outside its folder: %s", file.GetPath())
		}
		err = errors.Join(err, writeFile(filepath.Join(dir, file.GetPath()), file.GetContent()))
	}
	return errors.Join(err, writeCode(dir, code))
}
