package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/dashboard"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func named(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("%s takes the name of %s", cmd.Name(), what)
		}
		return nil
	}
}

// beginGate checks the flags. Until there is a verdict, CI must not find an earlier gate's green report.
func (a *app) beginGate(cmd *cobra.Command, flags *gateFlags, name string) error {
	return errors.Join(
		a.writeReports(flags, &gatev1.Report{Name: name, Reason: "the gate reached no verdict; see its output"}),
		flags.check(cmd),
	)
}

// prepareGate reads the project.
func (a *app) prepareGate(cmd *cobra.Command, flags *gateFlags, name string) (*source.Project, error) {
	if err := a.beginGate(cmd, flags, name); err != nil {
		return nil, err
	}
	if flags.failFast {
		flags.first = a.lastFailures(name)
	}
	project, err := a.collect(cmd.Context(), a.dir)
	if err == nil && flags.replay != "" {
		flags.recordingDigest, err = addRecording(project, flags.replay)
	}
	return project, err
}

func (a *app) gateCommand() *cobra.Command {
	var flags gateFlags
	var record string
	var watch, resume bool
	cmd := &cobra.Command{
		Use:   "gate NAME",
		Short: "Play an agent's scenarios, or a server's tests, and give a verdict",
		Args:  named("one agent or server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			start := time.Now()
			project, err := a.prepareGate(cmd, &flags, args[0])
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("record") && record == "" {
				return errors.New("--record is empty")
			}
			return a.withInterruptibleStack(cmd.Context(), flags.concurrency, func(ctx context.Context, api apiclient.API) error {
				if watch {
					return a.watchFiles(ctx, api, cmd, &flags, args[0])
				}
				request := flags.request(args[0])
				request.Record = record != ""
				outcome, err := a.resumableGate(ctx, api, project, request, resume)
				if err != nil {
					return err
				}
				return cmp.Or(writeRecording(record, outcome), a.conclude(outcome, &flags, start))
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&record, "record", "", "keep the models' replies in `FILE`")
	cmd.Flags().BoolVar(&watch, "watch", false, "stay, and play again what each saved file affects")
	cmd.Flags().BoolVar(&resume, "resume", false, "play only what an outage or Ctrl-C left ungraded in the last such gate")
	cmd.MarkFlagsMutuallyExclusive("record", "replay", "resume")
	cmd.MarkFlagsMutuallyExclusive("record", "watch", "resume")
	return cmd
}

func (a *app) gate(
	ctx context.Context,
	api apiclient.API,
	project *source.Project,
	request *gatev1.GateRequest,
) (id string, outcome *gatev1.Report, err error) {
	if err := upload(ctx, api, project, request); err != nil {
		return "", nil, err
	}
	started, err := api.StartGate(ctx, &registryv1.StartGateRequest{Request: request})
	if err == nil {
		outcome, err = a.watch(ctx, api, started.GetGateId(), project, func() string { return " Nothing was gated." })
	}
	return started.GetGateId(), outcome, err
}

// conclude reports a verdict, and returns its exit.
func (a *app) conclude(outcome *gatev1.Report, flags *gateFlags, start time.Time) error {
	err := a.writeReports(flags, outcome)
	if a.json {
		err = errors.Join(err, report.WriteJSON(os.Stdout, reportjson.OfGate(outcome, time.Since(start))))
	} else {
		a.out.Text(outcome, time.Since(start))
	}
	return cmp.Or(err, exitFor(outcome))
}

func exitFor(outcome *gatev1.Report) error {
	switch outcome.GetVerdict() {
	case gatev1.Verdict_VERDICT_PASSED:
		return nil
	case gatev1.Verdict_VERDICT_BLOCKED:
		return &exit{code: exitBlocked}
	}
	return &exit{code: exitInconclusive}
}

func (a *app) writeReports(flags *gateFlags, outcome *gatev1.Report) (err error) {
	a.rememberFailures(outcome)
	if flags.markdown != "" {
		if err = writeFile(flags.markdown, report.Markdown(outcome)); err != nil {
			err = fmt.Errorf("--markdown: %w", err)
		}
	}
	return errors.Join(
		err,
		writeReport("--junit", flags.junit, report.JUnit, outcome),
		writeReport("--html", flags.html, dashboard.Report, outcome),
	)
}

func writeReport[T any](flag, name string, render func(T) ([]byte, error), outcome T) error {
	if name == "" {
		return nil
	}
	document, err := render(outcome)
	if err == nil {
		err = writeFile(name, document)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
