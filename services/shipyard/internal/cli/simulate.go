package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

type simulation struct {
	runs, concurrency int
	seed              uint64
}

type sample struct {
	*registryv1.Sample
	agent *registryv1.Agent
}

func (a *app) simulateCommand() *cobra.Command {
	var s simulation
	cmd := &cobra.Command{
		Use:   "simulate [NAME...]",
		Short: "Send made-up traffic, from their scenarios, to live agents in a sandbox",
		RunE: func(cmd *cobra.Command, names []string) error {
			if s.runs < 1 || s.concurrency < 1 {
				return errors.New("--runs and --concurrency must be 1 or more")
			}
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				samples, err := samplesOf(ctx, api, a.projectName(), names)
				if err != nil {
					return err
				}
				outcomes, err := s.play(ctx, api, samples, a.err)
				if err != nil {
					return err
				}
				if a.json {
					return report.WriteJSON(os.Stdout, map[string]any{"runs": s.runs, "outcomes": outcomes})
				}
				a.out.Line("Played %s, marked as simulated:", report.Count(s.runs, "conversation", "conversations"))
				for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
					a.out.Line("  %d %s", outcomes[outcome], outcome)
				}
				return nil
			})
		},
	}
	cmd.Flags().IntVar(&s.runs, "runs", 50, "play `N` conversations")
	cmd.Flags().IntVar(&s.concurrency, "concurrency", 4, "play `N` at once")
	cmd.Flags().Uint64Var(&s.seed, "seed", 1, "choose the conversations by `N`")
	return cmd
}

// samplesOf has a list for each agent, so that one with a large suite does not get all the traffic.
func samplesOf(ctx context.Context, api apiclient.API, project string, names []string) (samples [][]sample, err error) {
	all, err := apiclient.Pages(ctx, api.ListAgents, &registryv1.ListAgentsRequest{Project: project}, 0)
	var usable []string
	for _, agent := range all.GetAgents() {
		if !agent.GetSandbox() {
			continue
		}
		if usable = append(usable, agent.GetName()); len(names) > 0 && !slices.Contains(names, agent.GetName()) {
			continue
		}
		response, err := api.ListSamples(ctx, &registryv1.ListSamplesRequest{Project: agent.GetProject(), Name: agent.GetName()})
		if err != nil {
			return nil, err
		}
		var own []sample
		for _, s := range response.GetSamples() {
			own = append(own, sample{s, agent})
		}
		if len(own) > 0 {
			samples = append(samples, own)
		}
	}
	for _, name := range names {
		if err == nil && !slices.Contains(usable, name) {
			err = &exit{exitInvalid, fmt.Errorf("no agent named %q is live in a sandbox%s", name, suggest.Hint(name, usable))}
		}
	}
	if err == nil && len(samples) == 0 {
		err = &exit{
			exitBlocked,
			errors.New("no agent with scenarios is live in a sandbox; made-up traffic never goes to a live database"),
		}
	}
	return samples, err
}

func (s simulation) play(
	ctx context.Context,
	api apiclient.API,
	samples [][]sample,
	progress *report.Printer,
) (map[string]int, error) {
	random, outcomes, played := rand.New(rand.NewPCG(s.seed, 0)), map[string]int{}, 0
	var mu sync.Mutex
	playing, ctx := errgroup.WithContext(ctx)
	playing.SetLimit(s.concurrency)
	for i := 0; i < s.runs && ctx.Err() == nil; i++ {
		ofAgent := samples[i%len(samples)]
		chosen := ofAgent[random.IntN(len(ofAgent))]
		playing.Go(func() (err error) {
			request := &runnerv1.ChatRequest{
				Project:    chosen.agent.GetProject(),
				Agent:      chosen.agent.GetName(),
				CallerJson: chosen.GetCallerJson(),
				Simulated:  true,
			}
			var turn apiclient.Turn
			for _, request.Message = range chosen.GetMessages() {
				if turn, err = apiclient.Chat(ctx, api, request, func(*runnerv1.ChatResponse) {}); err != nil {
					return err
				}
				request.RunId = turn.Done.GetRunId()
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[turn.Done.GetOutcome()]++
			played++
			progress.Status("%d of %d conversations", played, s.runs)
			return nil
		})
	}
	defer progress.Status("")
	return outcomes, playing.Wait()
}

func (a *app) sandboxCommand() *cobra.Command {
	cmd := group("sandbox", "Work with the local copy that a project without a live database serves from")
	cmd.AddCommand(&cobra.Command{
		Use:   "reset",
		Short: "Put the seed's rows back, and drop every other",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				response, err := api.ResetSandbox(ctx, &registryv1.ResetSandboxRequest{Project: a.projectName()})
				if err != nil {
					return err
				}
				return a.print(response, func() { a.out.Line("The sandbox of %s is back at its seed.", response.GetProject()) })
			})
		},
	})
	return cmd
}
