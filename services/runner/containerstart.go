package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/runner/internal/container"
)

const tokenHashVariable = "SHIPYARD_MCP_TOKEN_SHA256"

// Start plans a container, and unless it is a dry run, starts it in place of the last.
func (c *Containers) Start(ctx context.Context, request *runnerv1.StartRequest) (*runnerv1.StartResponse, error) {
	berth, options := request.GetBerth(), request.GetOptions()
	if !options.GetDryRun() {
		defer c.lock(berth)()
	}
	p, err := c.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.StartResponse{Result: &registryv1.RunServerResponse{Plan: p.RunPlan}, TookToken: true}
	switch {
	case options.GetDryRun():
		return response, nil
	case len(p.GetBlockers()) > 0:
		return nil, status.Errorf(codes.FailedPrecondition, "nothing was started: %s", strings.Join(p.GetBlockers(), "; "))
	case options.GetPlanDigest() != "" && options.GetPlanDigest() != p.GetDigest():
		return nil, status.Error(codes.Aborted, "nothing was started: the plan has changed since it was shown")
	}
	if token := c.Grants.Lookup(berth.GetProject(), "SHIPYARD_MCP_TOKEN"); request.GetAutoRun() && token != "" {
		sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
		p.spec.Env[tokenHashVariable], response.TookToken = hex.EncodeToString(sum[:]), false
	} else if last := p.last; request.GetAutoRun() && last != nil &&
		last.Config.Labels[bundle.LabelDigest] == p.GetBundleDigest() {
		// A new container would lock out every client that has the token.
		if now := p.engine.Describe(ctx, last); now.GetState() == container.Running && now.GetUrl() == p.GetUrl() {
			response.Result.Container, response.TookToken = now, false
			return response, nil
		}
	}
	if err := c.load(ctx, p.engine, &bundlerv1.BuildRequest{
		Project: berth.GetProject(), Files: request.GetFiles(), Reference: p.GetImage(),
		Output: bundlerv1.ImageOutput_IMAGE_OUTPUT_ARCHIVE,
	}); err != nil {
		return nil, err
	}
	if response.Result.Container, err = p.engine.Replace(ctx, p.spec); err != nil {
		return nil, err
	}
	response.Result.Container.Target = berth.GetTarget().GetName()
	return response, nil
}

// load streams an image from the bundler to an engine.
func (c *Containers) load(ctx context.Context, engine container.Engine, request *bundlerv1.BuildRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Images.Build(ctx, request)
	if err == nil {
		_, err = stream.Recv() // It has no chunk, and comes once the image is built.
	}
	if err != nil {
		return err
	}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() {
		for {
			message, err := stream.Recv()
			if err == nil {
				_, err = w.Write(message.GetChunk())
			}
			if err != nil {
				w.CloseWithError(err) // io.EOF ends it cleanly.
				return
			}
		}
	}()
	return engine.Load(ctx, archive)
}
