package runner

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// planModels asks from this machine. A model that is down does not stop a start, and one that has changed does.
func (c *Containers) planModels(ctx context.Context, p *plan) {
	pins := p.bundle.ModelDigests()
	for _, model := range p.bundle.Requirements().Models {
		switch now, err := c.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model}); {
		case status.Code(err) == codes.NotFound:
			p.MissingModels = append(p.MissingModels, model)
			fallthrough
		case err != nil:
			p.note("%s", status.Convert(err).Message())
		case pins[model] != "" && now.GetDigest() != pins[model]:
			p.block("model %s has changed since the gate; gate again", model)
		}
	}
}

// changedModels leaves out a model that cannot be asked.
func (c *Containers) changedModels(ctx context.Context, pins map[string]string) (changed []string) {
	for _, model := range slices.Sorted(maps.Keys(pins)) {
		if now, err := c.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model}); err == nil &&
			now.GetDigest() != pins[model] {
			changed = append(changed, "model digest "+model)
		}
	}
	return changed
}
