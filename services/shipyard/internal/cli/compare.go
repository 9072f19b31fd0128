package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/comparison"
	"github.com/shipyard-dev/shipyard/services/dashboard"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

type compareFlags struct {
	gateFlags
	models, versions, revisions []string
}

func (a *app) compareCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "compare NAME",
		Short: "Set models, versions or git revisions of an agent side by side",
		Args:  named("one agent or server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.begin(cmd); err != nil {
				return err
			}
			gather := a.playCandidates
			if len(flags.versions) > 0 {
				gather = a.readVersions
			}
			entries, err := gather(cmd.Context(), &flags, args[0])
			if err != nil {
				return err
			}
			return a.concludeComparison(new(comparison.Of(entries)), &flags)
		},
	}
	cmd.Flags().StringArrayVar(&flags.models, "model", nil, "play with `PROVIDER/MODEL`; repeat it for each candidate")
	cmd.Flags().StringArrayVar(&flags.revisions, "revision", nil, "play the files of git revision `REV`, or . for the folder's")
	cmd.Flags().StringArrayVar(&flags.versions, "version", nil, "take the gate of version `N` from the server")
	flags.addPlay(cmd)
	cmd.Flags().StringVar(&flags.markdown, "markdown", "", "write the comparison to `FILE`, for a pull request")
	cmd.Flags().StringVar(&flags.html, "html", "", "write the comparison to `FILE`, as one page that needs no server")
	return cmd
}

// begin checks the flags. Until there is a comparison, CI must not find an earlier one's files.
func (f *compareFlags) begin(cmd *cobra.Command) error {
	for _, path := range []string{f.markdown, f.html} {
		if path == "" {
			continue
		}
		if err := writeFile(path, []byte("The comparison did not finish; see its output.\n")); err != nil {
			return err
		}
	}
	all := slices.Concat(f.models, f.revisions, f.versions)
	switch {
	case len(all) < 2:
		return errors.New("name two candidates or more, with --model, --revision or --version for each")
	case slices.Contains(all, ""):
		return errors.New("a --model, --revision or --version is empty")
	}
	for _, flag := range []string{"model", "revision", "runs", "only", "concurrency"} {
		if len(f.versions) > 0 && cmd.Flags().Changed(flag) {
			return fmt.Errorf("versions are compared on the gates that they had, so leave out --%s", flag)
		}
	}
	return f.checkPlay(cmd)
}

func (a *app) readVersions(ctx context.Context, flags *compareFlags, name string) (entries []comparison.Entry, _ error) {
	var numbers []int32
	var labels []string
	for _, text := range flags.versions {
		number, err := parseVersion(text)
		if err != nil {
			return nil, err
		}
		numbers, labels = append(numbers, number), append(labels, fmt.Sprint("v", number))
	}
	if err := comparison.CheckChoice(labels); err != nil {
		return nil, err
	}
	err := a.withServer(ctx, func(ctx context.Context, api apiclient.API) (err error) {
		var gates []string
		for _, number := range numbers {
			found, err := api.GetVersion(ctx, &registryv1.GetVersionRequest{Project: a.projectName(), Name: name, Version: number})
			if err != nil {
				return err
			}
			if found.GetVersion().GetGateId() == "" {
				return status.Errorf(codes.FailedPrecondition,
					"v%d was gated elsewhere, so the server has none of its attempts; compare with --revision", number)
			}
			gates = append(gates, found.GetVersion().GetGateId())
		}
		entries, err = comparison.Load(ctx, api, gates)
		return err
	})
	return entries, err
}

func (a *app) concludeComparison(c *comparison.Comparison, flags *compareFlags) (err error) {
	if a.json {
		err = report.WriteJSON(os.Stdout, c)
	} else {
		a.out.Comparison(c)
	}
	markdown := func(c *comparison.Comparison) ([]byte, error) { return report.ComparisonMarkdown(c), nil }
	err = errors.Join(err, writeReport("--markdown", flags.markdown, markdown, c),
		writeReport("--html", flags.html, dashboard.ComparisonReport, c))
	return cmp.Or(err, exitForComparison(c))
}

func exitForComparison(c *comparison.Comparison) error {
	for _, candidate := range c.Candidates {
		if candidate.Report.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE {
			return &exit{code: exitInconclusive}
		}
	}
	if c.Cheapest == nil {
		return &exit{code: exitBlocked}
	}
	return nil
}
