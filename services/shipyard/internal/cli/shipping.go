package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func namesServer() bool { return os.Getenv("SHIPYARD_URL") != "" }

// withEither does the work at SHIPYARD_URL, or else in this process.
func (a *app) withEither(ctx context.Context, concurrency int, do work) error {
	if namesServer() {
		return a.withServer(ctx, do)
	}
	return a.withStack(ctx, concurrency, do)
}

// folder is nil if the server's own files are to be used.
func (a *app) folder(ctx context.Context) (*source.Project, error) {
	if name := source.Name(a.dir); namesServer() && (name == "" || a.projectName() != name) {
		return nil, nil
	}
	return a.collect(ctx, a.dir)
}

// placed is a command about a project's containers.
func (a *app) placed(
	use, short string,
	args cobra.PositionalArgs,
	do func(context.Context, apiclient.API, *registryv1.Place, string) error,
) *cobra.Command {
	place := &registryv1.Place{}
	cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		project, err := a.folder(cmd.Context())
		if err != nil {
			return err
		}
		return a.withEither(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
			files := &gatev1.GateRequest{Project: a.projectName()}
			if project != nil {
				// A viewer cannot upload, and goes by the server's files.
				if err := upload(ctx, api, project, files); err != nil && status.Code(err) != codes.PermissionDenied {
					return err
				}
			}
			a.err.Status("")
			place.Project, place.SourceDigest = files.GetProject(), files.GetSourceDigest()
			return do(ctx, api, place, strings.Join(args, ""))
		})
	}}
	if strings.Contains(use, "NAME") {
		cmd.Flags().StringVar(&place.Target, "target", "", "look on target `NAME` in place of the server's own")
	}
	return cmd
}

// withPassedGate gates a server for shipping, and goes on only if it passed.
func (a *app) withPassedGate(
	cmd *cobra.Command,
	flags *gateFlags,
	name string,
	do func(ctx context.Context, api apiclient.API, gateID string) error,
) error {
	start := time.Now()
	if err := a.beginGate(cmd, flags, name); err != nil {
		return err
	}
	if len(flags.only) > 0 {
		return errors.New("a bundle is shipped only on its whole suite, so leave out --only")
	}
	project, err := a.folder(cmd.Context())
	if err != nil {
		return err
	}
	if project != nil {
		a.acceptNew(cmd.Context(), project, true)
	}
	request := flags.request(name)
	request.Project, request.ToShip = a.projectName(), true
	return a.withEither(cmd.Context(), flags.concurrency, func(ctx context.Context, api apiclient.API) error {
		if project == nil {
			project = &source.Project{}
		} else if err := upload(ctx, api, project, request); err != nil {
			return err
		}
		started, err := api.StartGate(ctx, &registryv1.StartGateRequest{Request: request})
		if err != nil {
			return err
		}
		outcome, err := a.watch(ctx, api, started.GetGateId(), project, func() string { return " Nothing was shipped." })
		if err != nil {
			return err
		}
		if outcome.GetVerdict() != gatev1.Verdict_VERDICT_PASSED || !a.json {
			err = a.conclude(outcome, flags, start)
		} else {
			err = a.writeReports(flags, outcome)
		}
		if err != nil {
			return err
		}
		return do(ctx, api, started.GetGateId())
	})
}

// confirm asks the person at the terminal.
func (a *app) confirm(ctx context.Context, question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return &exit{exitInvalid, errors.New("nothing was changed: there is no terminal to ask at, so confirm with --yes")}
	}
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case said := <-answer:
		if said == "y" || said == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return &exit{exitBlocked, errors.New("nothing was changed")}
}
