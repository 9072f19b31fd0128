package compile

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/screen"
)

func (c *compiler) upstreams() map[string]project.Upstream {
	upstreams := map[string]project.Upstream{}
	for _, entry := range c.project.Config.Upstreams {
		upstreams[entry.Key.Value] = entry.Value
	}
	return upstreams
}

func (c *compiler) frozenUpstream(name string) bundle.Upstream {
	source := c.upstreams()[name]
	frozen := bundle.Upstream{
		Name:    name,
		URL:     strings.TrimSpace(source.URL.Value),
		App:     source.App.Value,
		Headers: map[string]string{},
	}
	if source.Node == nil {
		return frozen
	}
	c.checkName("an upstream", text{Pos: source.Node.Pos, Value: name})
	if source.App.Given() {
		c.checkApp(source.App, source.URL.Given())
	}
	switch transport := strings.ToLower(source.Transport.Value); {
	case source.Command != nil || source.Args != nil || transport == "stdio":
		c.Add(source.Node.Pos, "upstream %s is a stdio server; put its command under apps, and name that here with app", name)
	case source.App.Given() && !source.URL.Given():
	case source.OAuth != nil || source.Auth != nil:
		c.Add(source.Node.Pos, "upstream %s needs OAuth, which an unattended server cannot do; give it a token in headers", name)
	case !slices.Contains([]string{"", "http", "streamable-http"}, transport):
		c.Add(source.Transport.Pos, "an upstream speaks Streamable HTTP, not %s", transport)
	case !strings.HasPrefix(frozen.URL, "${") && !strings.HasPrefix(frozen.URL, "http://") &&
		!strings.HasPrefix(frozen.URL, "https://"):
		c.Add(source.Node.Pos, "upstream %s needs a url that starts with http://, https:// or a variable", name)
	}
	_, err := outbound.ParseEnv(frozen.URL)
	c.report(source.URL.Pos, err)
	c.refuseSecret(source.URL.Pos, "the URL", screen.SecretInURL(frozen.URL))
	for _, header := range source.Headers {
		_, err := outbound.ParseEnv(header.Value.Value)
		c.report(header.Key.Pos, cmp.Or(err, outbound.CheckHeader(header.Key.Value)))
		frozen.Headers[header.Key.Value] = strings.TrimSpace(header.Value.Value)
	}
	c.refuseSecrets("header", source.Headers)
	return frozen
}

// refuseSecret gives no column, so that the line is not quoted.
func (c *compiler) refuseSecret(at yamldoc.Pos, where string, found bool) {
	if found {
		c.Add(
			yamldoc.Pos{Path: at.Path, Line: at.Line},
			"%s holds a literal secret, which would be frozen into the bundle; write ${NAME} here",
			where,
		)
	}
}

func (c *compiler) refuseSecrets(kind string, settings []yamldoc.Entry[text]) {
	for _, setting := range settings {
		c.refuseSecret(setting.Value.Pos, kind+" "+setting.Key.Value, screen.Secret(setting.Key.Value, setting.Value.Value))
	}
}

// accepted is the definition that a person accepted for a proxied tool, or nil.
func (c *compiler) accepted(t *project.Tool) map[string]any {
	if t.Proxy == nil {
		return nil
	}
	return exact.Object(c.project.Accepted(t.Proxy.Upstream.Value)[t.Proxy.Tool.Value])
}

func (c *compiler) proxy(t *tool) *bundle.Proxy {
	if t.Proxy == nil {
		return nil
	}
	name := t.Proxy.Upstream
	proxy := &bundle.Proxy{Upstream: name.Value, Tool: t.Proxy.Tool.Value}
	if _, ok := lookup(c, "upstream", name, c.upstreams()); !ok {
		return proxy
	}
	tools, definition := c.project.Accepted(name.Value), c.accepted(t.Tool)
	switch {
	case tools == nil && (c.request.GetToShip() || t.Input == nil || c.appOf(t) != ""):
		c.Add(
			name.Pos,
			"the tools of upstream %s have not been accepted yet; while it is running, run: shipyard accept %[1]s",
			name.Value,
		)
	case tools != nil && definition == nil:
		c.Add(t.Proxy.Tool.Pos, "upstream %s had no tool %q when it was accepted%s; if it is new, run: shipyard accept %[1]s",
			name.Value, proxy.Tool, suggest.Hint(proxy.Tool, slices.Collect(maps.Keys(tools))))
	case definition != nil:
		proxy.Accepted, proxy.Instructions = json.RawMessage(tools[proxy.Tool]), upstream.InstructionsIn(tools)
	}
	others := slices.DeleteFunc(
		slices.Collect(maps.Keys(c.tools)),
		func(other string) bool { return other == t.Name.Value || other == proxy.Tool },
	)
	if finding := screen.Poison(t.Description.Value, nil); finding != "" {
		c.Add(t.Description.Pos, "the description of proxied tool %s has %s", t.Name.Value, finding)
	}
	// A model reads every name and every text in a schema too.
	for _, text := range textsIn(definition) {
		if finding := screen.Poison(text, others); finding != "" {
			c.Add(t.Proxy.Tool.Pos, "upstream %s describes %s with %s", name.Value, proxy.Tool, finding)
		}
	}
	return proxy
}

func textsIn(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for key, item := range value {
			texts = append(append(texts, key), textsIn(item)...)
		}
	}
	return texts
}

// inheritFromUpstream lets a proxied tool leave its input to the upstream.
func (c *compiler) inheritFromUpstream(t *tool) {
	if schema, ok := c.accepted(t.Tool)["inputSchema"].(map[string]any); ok && t.Input == nil {
		t.schema, t.Input = schema, t.Node
	}
}

func (c *compiler) proxyOf(frozen *bundle.Tool) (definition map[string]any, source project.Upstream) {
	var object map[string]any
	_ = json.Unmarshal(frozen.Proxy.Accepted, &object) // With none accepted, it scores as undocumented.
	return object, c.upstreams()[frozen.Proxy.Upstream]
}
