package modelrouter

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ollama"
)

const probeLimit = 5 * time.Second

// Probe says whether a model can be reached, and spends nothing.
func (r *Router) Probe(ctx context.Context, req *modelv1.ProbeRequest) (*modelv1.ProbeResponse, error) {
	providerName, bareName, err := modelname.Parse(req.GetModel())
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	if providerName == modelname.Dummy {
		return &modelv1.ProbeResponse{}, nil
	}
	b := r.backends[providerName]
	if b.unusable != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "model %s: %v", req.GetModel(), b.unusable)
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var digest string
	if local, ok := b.provider.(*ollama.Provider); !ok {
		err = b.reach(ctx)
	} else if digest, err = local.Digest(ctx, bareName); err == nil && digest == "" {
		return nil, status.Errorf(codes.NotFound, "model %s is not at %s; try: ollama pull %s", req.GetModel(), b.address, bareName)
	}
	if err != nil {
		return nil, status.Errorf(
			codes.Unavailable,
			"model %s at %s: %s",
			req.GetModel(),
			b.address,
			b.describe(outbound.WithoutURL(err)),
		)
	}
	return &modelv1.ProbeResponse{Digest: digest}, nil
}

// reach sends no key. Any answer shows that the server is there, except that of a gateway with nothing behind it.
func (b *backend) reach(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.address.JoinPath("models").String(), nil)
	if err != nil {
		return err
	}
	response, err := b.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if code := response.StatusCode; code >= http.StatusBadGateway {
		return fmt.Errorf("HTTP %d", code)
	}
	return nil
}
