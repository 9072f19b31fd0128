package bundler

import (
	"context"
	"errors"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// digestOf asks which weights a model's name stands for now.
func (b *Bundler) digestOf(ctx context.Context, model string) (string, error) {
	found, err := b.router.Probe(ctx, &modelv1.ProbeRequest{Model: model})
	if err != nil {
		return "", errors.New(status.Convert(err).Message())
	}
	return found.GetDigest(), nil
}
