package compile

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

func (c *compiler) risk(t *bundle.Tool) bundle.Risk {
	switch {
	case t.Destructive:
		return "L5"
	case t.Proxy != nil:
		definition, upstream := c.proxyOf(t)
		return proxiedRisk(t, definition, upstream.URL.Value, len(upstream.Headers) > 0)
	case slices.ContainsFunc(t.AllowHosts, func(host string) bool { return host == "*" || strings.HasPrefix(host, "*:") }):
		return "L4"
	case t.ReachesOutside() || t.UsesDatabase() && !t.ReadOnly:
		return "L3"
	case t.UsesDatabase():
		return "L2"
	}
	return "L0"
}

var destructiveName = lazy.Regexp(`(?i)(^|[_.-])(delete|drop|purge)([_.-]|$)|^(delete|drop|purge)(?-i:[A-Z])`)

// proxiedRisk goes by the hints that the upstream states. A URL that holds a variable counts as remote.
func proxiedRisk(t *bundle.Tool, definition map[string]any, address string, authenticated bool) bundle.Risk {
	annotations, _ := definition["annotations"].(map[string]any)
	hint := func(name string) bool { return annotations[name+"Hint"] == true }
	description, _ := definition["description"].(string)
	remote := true
	if u, err := url.Parse(address); err == nil && !strings.Contains(u.Host, "$") {
		remote = u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()
	}
	writes := !hint("readOnly")
	destructive, idempotent := writes && hint("destructive"), hint("idempotent")
	if destructive && !idempotent || destructiveName().MatchString(t.Name) || destructiveName().MatchString(t.Proxy.Tool) ||
		writes && remote && !authenticated {
		return "L5"
	}
	level := 1
	for _, score := range []struct {
		applies bool
		points  int
	}{
		{writes, 1}, {destructive, 2}, {hint("openWorld"), 1}, {idempotent, -1}, {remote, 1},
		{strings.TrimSpace(description) == "", 1}, {!describesArguments(definition), 1},
	} {
		if score.applies {
			level += score.points
		}
	}
	if strings.TrimSpace(description) == "" && len(annotations) == 0 {
		level = max(level, 4)
	}
	return bundle.Risk(fmt.Sprint("L", min(max(level, 1), 5)))
}

// describesArguments holds if at least half of them have a description.
func describesArguments(definition map[string]any) bool {
	schema, _ := definition["inputSchema"].(map[string]any)
	properties, _ := schema["properties"].(map[string]any)
	described := 0
	for _, property := range properties {
		if object, _ := property.(map[string]any); object["description"] != nil {
			described++
		}
	}
	return 2*described >= len(properties)
}

// rateTools gives the shared tools their risk. That takes only an outline of each, so no twin or script is run.
func (c *compiler) rateTools(s *sharedItems) {
	c.readTools()
	for name, t := range c.tools {
		outline := &bundle.Tool{Name: name, ReadOnly: t.ReadOnly, Destructive: t.Destructive}
		outline.Body = bundle.Body{Script: t.Script.Value, AllowHosts: c.allowHosts(t), Proxy: c.proxy(t)}
		if len(t.SQL) > 0 {
			outline.SQL = []bundle.Step{}
		}
		if t.HTTP != nil {
			outline.HTTP = &bundle.HTTP{}
		}
		if item := s.items["tool "+name]; item != nil {
			item.Risk = string(c.risk(outline))
		}
	}
}
