package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

type gateFlags struct {
	model            string
	runs             int32
	concurrency      int
	only             []string
	junit, html      string
	markdown, replay string
	failFast         bool
	first            []string
	// recordingDigest is that of the file to replay.
	recordingDigest string
}

func (f *gateFlags) add(cmd *cobra.Command) {
	cmd.Flags().Func("model", "play with `PROVIDER/MODEL` in place of the profile's", func(model string) error {
		if f.model != "" {
			return errors.New("a gate plays one model, and --model is given twice; shipyard compare takes several")
		}
		f.model = model
		return nil
	})
	f.addPlay(cmd)
	cmd.Flags().StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	cmd.Flags().StringVar(&f.html, "html", "", "write the board and every attempt to `FILE`, as one page that needs no server")
	cmd.Flags().StringVar(&f.markdown, "markdown", "", "write a summary for a pull request to `FILE`")
	cmd.Flags().StringVar(&f.replay, "replay", "", "take the models' replies from `FILE`; such a verdict ships nothing")
	cmd.Flags().
		BoolVar(&f.failFast, "fail-fast", false, "start with what failed last time, and stop at the first critical failure")
}

// addPlay adds the flags that compare has too.
func (f *gateFlags) addPlay(cmd *cobra.Command) {
	cmd.Flags().Int32Var(&f.runs, "runs", 0, "play each scenario `N` times")
	cmd.Flags().IntVar(&f.concurrency, "concurrency", 0, "play `N` attempts at once (default 16)")
	cmd.Flags().StringArrayVar(&f.only, "only", nil, "play only the scenarios that match `GLOB`, or PACK/GLOB; may be repeated")
}

// check refuses an empty value, which is usually a variable that CI did not set.
func (f *gateFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("model") && f.model == "" {
		return errors.New("--model is empty")
	}
	return f.checkPlay(cmd)
}

func (f *gateFlags) checkPlay(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case given("runs") && f.runs < 1:
		return fmt.Errorf("--runs must be 1 or more, not %d", f.runs)
	case given("concurrency") && (f.concurrency < 1 || f.concurrency > stack.MostConcurrency):
		return fmt.Errorf("--concurrency must be from 1 to %d, not %d", stack.MostConcurrency, f.concurrency)
	case given("replay") && f.replay == "":
		return errors.New("--replay is empty")
	case f.replay != "" && cmd.Name() != "gate" && cmd.Name() != "deploy":
		return errors.New("a replayed verdict ships nothing, so leave out --replay")
	case slices.Contains(f.only, ""):
		return errors.New("--only is empty")
	}
	return nil
}

func (f *gateFlags) request(name string) *gatev1.GateRequest {
	request := newRequest(name)
	request.Model, request.Runs, request.Only = f.model, f.runs, f.only
	request.FailFast, request.First, request.RecordingDigest = f.failFast, f.first, f.recordingDigest
	return request
}
