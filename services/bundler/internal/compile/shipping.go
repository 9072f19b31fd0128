package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/packaging"
)

const largeBundle = 10 << 20

// finish writes the bundle's files, and for a server says what shipping it would mean.
func (b *targetBuilder) finish() {
	var more bundle.Files
	var err error
	if b.server != nil {
		more, err = packaging.Files(b.Bundle)
	}
	if err == nil {
		b.Files, err = bundle.Pack(b.Bundle, b.Plan.GetRelease().GetSources(), more)
	}
	if b.report(yamldoc.Pos{}, err); b.server == nil {
		return
	}
	b.Shipping = &bundlerv1.Shipping{Name: b.Bundle.Server.Name, Version: b.Bundle.Server.Version}
	for content := range maps.Values(b.Files) {
		b.Shipping.Bytes += int64(len(content))
	}
	if b.Shipping.GetBytes() > largeBundle {
		b.warn("the bundle is large, at %d MiB", b.Shipping.GetBytes()>>20)
	}
	for _, variable := range b.Bundle.Requirements().Variables {
		b.Shipping.Variables = append(b.Shipping.Variables, &bundlerv1.Variable{Name: variable.Name, Required: variable.Required})
	}
	for _, offer := range b.Bundle.Offers() {
		b.review(offer)
	}
}

func (b *targetBuilder) warn(format string, args ...any) {
	b.Shipping.Warnings = append(b.Shipping.Warnings, fmt.Sprintf(format, args...))
}

func (b *targetBuilder) review(offer bundle.Offer) {
	b.Shipping.Tools = append(
		b.Shipping.Tools,
		&bundlerv1.ShippedTool{
			Name:        offer.Name,
			Description: offer.Description,
			Kind:        offer.Kind,
			Risk:        string(offer.Risk),
			Approval:    offer.Approval,
		},
	)
	if most := b.Bundle.Server.MaxRisk; offer.Risk > most {
		b.Add(b.server.MaxRisk.Pos, "%s has risk %s, which is over max_risk %s", offer.Name, offer.Risk, most)
	}
	if tool := b.used[offer.Name]; tool != nil {
		b.Shipping.Warnings = append(b.Shipping.Warnings, tool.unread...)
	}
	if offer.Risk == "L5" && offer.Approval == "never" {
		b.warn("%s has risk L5, and never asks for approval", offer.Name)
	}
	if tool := b.Bundle.Tool(offer.Name); tool != nil && tool.Proxy != nil && tool.Proxy.Tool != tool.Name {
		b.warn("%s replaces the name %s of upstream %s", tool.Name, tool.Proxy.Tool, tool.Proxy.Upstream)
	}
	if agent := b.Bundle.Agent(strings.TrimPrefix(offer.Name, bundle.AskPrefix)); offer.Kind == bundle.KindAgent &&
		slices.ContainsFunc(
			agent.Models[:min(1, len(agent.Models))],
			func(m bundle.Model) bool { return modelname.IsDummy(m.Name) },
		) {
		b.warn("%s is played by a dummy, whose verdict is good for a sandbox only; run-bundle will refuse it", agent.Name)
	}
}
