package compile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

var notInVariable = lazy.Regexp(`[^A-Z0-9]`)

func (c *compiler) checkModels() {
	for _, profile := range c.project.Config.Profiles {
		c.checkProfile(profile.Value)
		for _, name := range append([]text{profile.Value.Model}, profile.Value.Fallback...) {
			if name.Given() {
				c.model(name.Pos, name.Value)
			}
		}
	}
	for _, price := range c.project.Config.Prices {
		c.model(price.Key.Pos, price.Key.Value)
		c.prices[price.Key.Value] = &bundle.Price{
			Input:       c.dollars(price.Value.Input),
			Output:      c.dollars(price.Value.Output),
			CachedInput: c.dollars(price.Value.CachedInput),
		}
	}
}

func (c *compiler) model(at yamldoc.Pos, name string) bundle.Model {
	if _, _, err := modelname.Parse(name); err != nil {
		c.Add(at, "%v", err)
	}
	return bundle.Model{Name: name, Price: c.prices[name]}
}

func (c *compiler) dollars(n node) json.Number {
	if n == nil {
		return ""
	}
	number, ok := n.Number()
	if !ok || strings.HasPrefix(n.Text, "-") {
		c.Add(n.Pos, "a price is US dollars for a million tokens, such as 2.50, not %s", n.Flow())
	}
	return number
}

// profile resolves a profile's models. The override, if any, replaces the first.
func (c *compiler) profile(name text, override string) ([]bundle.Model, bundle.Sampling) {
	profiles := map[string]project.Profile{}
	for _, entry := range c.project.Config.Profiles {
		profiles[entry.Key.Value] = entry.Value
	}
	profile, ok := lookup(c, "profile", name, profiles)
	if !ok || !profile.Model.Given() {
		return nil, bundle.Sampling{}
	}
	chain := append([]text{profile.Model}, profile.Fallback...)
	variable := notInVariable().ReplaceAllString(strings.ToUpper(name.Value), "_")
	if model := cmp.Or(override, c.request.GetProfileModels()[variable]); model != "" {
		chain[0] = text{Value: model}
	}
	if fallbacks := c.request.GetFallbackModels(); len(fallbacks) > 0 {
		chain = chain[:1]
		for _, model := range fallbacks {
			chain = append(chain, text{Value: model})
		}
	}
	// Trying a dummy must not spend money on the profile's fallbacks.
	if modelname.IsDummy(override) {
		chain = chain[:1]
	}
	var models []bundle.Model
	for _, model := range chain {
		if !slices.ContainsFunc(models, func(m bundle.Model) bool { return m.Name == model.Value }) {
			models = append(models, c.model(model.Pos, model.Value))
		}
	}
	return models, samplingOf(profile)
}

func (c *compiler) judge() *modelv1.ChatRequest {
	models, sampling := c.profile(c.project.Config.Judge, "")
	if len(models) == 0 || c.request.GetCheck() {
		return nil
	}
	return models[0].Request(sampling)
}
