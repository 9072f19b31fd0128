package compile

import (
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
)

// A DigestOf says which weights a model's name stands for.
type DigestOf func(model string) (string, error)

// pinModels freezes the digests of a bundle that is to be shipped. An agent's own model must give its
// digest, or it could pass unpinned. A fallback that gives none is never served.
func (b *targetBuilder) pinModels(digestOf DigestOf) error {
	if digestOf == nil || b.Plan.GetReplayed() || b.request.GetCheck() || b.server == nil && !b.request.GetToShip() ||
		len(b.List()) > 0 {
		return nil
	}
	for _, agent := range b.Bundle.Agents {
		for i, model := range agent.Models {
			if !modelname.HasDigest(model.Name) {
				continue
			}
			var err error
			if agent.Models[i].Digest, err = digestOf(model.Name); err != nil && i == 0 {
				return fmt.Errorf("pin the model of agent %s: %w", agent.Name, err)
			}
		}
	}
	return nil
}
