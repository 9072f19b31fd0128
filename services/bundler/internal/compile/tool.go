package compile

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/screen"
)

// longestWireName is the least that the providers allow.
const longestWireName = 64

// A tool is compiled in stages, each once and only if it is needed.
type tool struct {
	*project.Tool
	schema map[string]any
	bind   map[string]string
	// input is nil until it is compiled, and stays nil if it cannot be.
	input         *toolcall.Input
	inputCompiled bool
	frozen        *bundle.Tool
	tests         []*gatev1.Scenario
	// search is nil unless the tool is made from documents.
	search *searchSource
	// unread says which parts of its documents cannot be searched.
	unread []string
}

func (t *tool) properties() map[string]any {
	properties, _ := t.schema["properties"].(map[string]any)
	return properties
}

func (c *compiler) readTools() {
	c.addBuiltins()
	names, wireNames := map[string]yamldoc.Pos{}, map[string]string{}
	for _, source := range c.project.Tools {
		name := source.Name
		if !c.unique("tool", name, names) {
			continue
		}
		c.checkName("a tool", name)
		wire := modelname.WireName(name.Value)
		if other, taken := wireNames[wire]; taken {
			c.Add(name.Pos, "tools %q and %q would both be %q to a model", other, name.Value, wire)
		} else if len(wire) > longestWireName {
			c.Add(name.Pos, "the name is %q to a model, which is longer than %d characters", wire, longestWireName)
		}
		wireNames[wire] = name.Value
		t := &tool{Tool: source, schema: c.inputSchema(source.Input)}
		c.inheritFromBuiltin(t)
		c.inheritFromUpstream(t)
		for _, entry := range source.Bind {
			field, ok := strings.CutPrefix(entry.Value.Value, toolcall.CallerPrefix)
			if !ok || field == "" {
				c.Add(entry.Value.Pos, "an argument is bound to caller.FIELD, not %q", entry.Value.Value)
			}
			lookup(c, "argument", entry.Key, t.properties())
			if t.bind == nil {
				t.bind = map[string]string{}
			}
			t.bind[entry.Key.Value] = field
		}
		c.tools[name.Value] = t
	}
}

func (c *compiler) input(t *tool) *toolcall.Input {
	if !t.inputCompiled {
		t.inputCompiled = true
		if input, err := toolcall.CompileInput(exact.String(t.schema)); err != nil {
			c.Add(t.Input.Pos, "input is not a valid JSON Schema: %v", err)
		} else {
			t.input = input
			if err := input.CheckDefaults(); err != nil {
				c.Add(cmp.Or(t.Input, t.Node).Pos, "%v", err)
			}
		}
	}
	return t.input
}

func (c *compiler) frozenTool(t *tool) bundle.Tool {
	if t.frozen == nil {
		c.input(t)
		t.frozen = &bundle.Tool{
			Name: t.Name.Value, Description: strings.TrimSpace(t.Description.Value),
			Input:    json.RawMessage(exact.String(t.schema)),
			ReadOnly: t.ReadOnly, Destructive: t.Destructive, Approval: t.Approval, Bind: t.bind,
			Sensitive: yamldoc.Values(t.Sensitive),
		}
		for _, name := range t.Sensitive {
			lookup(c, "argument", name, t.properties())
		}
		if t.ReadOnly && t.Destructive {
			c.Add(t.Node.Get("destructive").Pos, "a tool cannot be both read_only and destructive")
		}
		c.freezeBody(t)
	}
	return *t.frozen
}

func (c *compiler) freezeBody(t *tool) {
	kind := c.oneOf(t.Node, "a tool", "sql", "script", "http", "proxy", "builtin")
	t.frozen.Variables = c.variables(t)
	t.frozen.Body = bundle.Body{
		SQL:        c.steps(t, t.Node, t.SQL),
		Script:     c.script(t.Script),
		HTTP:       c.http(t),
		AllowHosts: c.allowHosts(t),
		Proxy:      c.proxy(t),
		Builtin:    t.Builtin.Value,
	}
	t.frozen.Risk = c.risk(t.frozen)
	if c.refuseSecrets("variable", t.Variables); t.HTTP != nil {
		c.refuseSecrets("header", t.HTTP.Headers)
		c.refuseSecret(t.HTTP.URL.Pos, "the URL", screen.SecretInURL(t.HTTP.URL.Value))
	}
	if (kind == "sql" || kind == "proxy") && len(t.AllowHosts) > 0 {
		c.Add(t.Node.Get("allow_hosts").Pos, "allow_hosts goes with script or http")
	}
	if kind == "sql" && len(t.Variables) > 0 && (t.Twin == nil || !t.Twin.Script.Given()) {
		c.Add(t.Node.Get("variables").Pos, "variables go with script or http")
	}
	if t.Twin == nil {
		if t.frozen.ReachesOutside() && c.appOf(t) == "" {
			c.Add(
				t.Name.Pos,
				"tool %q reaches outside, which a gate never does; give it a twin with an app, sql, a script or a result",
				t.Name.Value,
			)
		}
		return
	}
	if c.oneOf(t.Twin.Node, "a twin stand-in", "sql", "script", "result", "app") == "app" {
		c.checkTwinApp(t)
		return
	}
	t.frozen.Twin = &bundle.Body{SQL: c.steps(t, t.Twin.Node, t.Twin.SQL), Script: c.script(t.Twin.Script)}
	if t.Twin.Result != nil {
		t.frozen.Twin.Result = json.RawMessage(exact.String(t.Twin.Result.JSON(nil)))
	}
}

// oneOf returns the one of the keys that a mapping has, or reports that it has none or several.
func (c *compiler) oneOf(n node, what string, keys ...string) string {
	var given []string
	for _, key := range keys {
		if n.Get(key) != nil {
			given = append(given, key)
		}
	}
	switch {
	case len(given) == 1:
		return given[0]
	case len(given) > 1:
		c.Add(n.Pos, "%s cannot have both %s and %s", what, given[0], given[1])
	case n.Kind == yamldoc.Map:
		c.Add(n.Pos, "%s needs one of: %s", what, strings.Join(keys, ", "))
	}
	return ""
}

func (c *compiler) database() bundle.Database {
	config := c.project.Config.Database
	database := bundle.Database{
		Role:      config.Session.Role.Value,
		Settings:  c.schema.session.Settings,
		Live:      c.liveURL(),
		Sensitive: yamldoc.Values(config.Sensitive),
	}
	database.CustomSettings = c.customSettings()
	for _, name := range config.Sensitive {
		if c.schema.loaded() {
			lookup(c, "column", name, c.schema.everyColumn())
		}
	}
	return database
}
