package bundle

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// DefaultPort is where a bundle listens unless it says otherwise.
const DefaultPort = 18282

// A Server is the request that a bundle was made from, with its defaults filled in.
type Server struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Version     string `json:"version"`
	// Tools are offered to clients. The bundle also holds those that only its agents use.
	Tools   []string `json:"tools"`
	Agents  []string `json:"agents"`
	MaxRisk Risk     `json:"max_risk"`
	// Transport is http, stdio or both.
	Transport string `json:"transport"`
	Port      int    `json:"port"`
	// Registry is empty unless the server's file gives a registry_name.
	Registry string `json:"registry_name,omitempty"`
	// Apps has those that a gate runs, each after its companions.
	Apps []App `json:"apps,omitempty"`
}

// RegistryName is the name in server.json, and in the label that ties an image to it.
func (s Server) RegistryName() string { return cmp.Or(s.Registry, "local.shipyard/"+s.Name) }

// An Upstream is another MCP server. Its URL and headers may hold ${VAR} references.
type Upstream struct {
	Name string `json:"name"`
	// URL is empty if the upstream is an app that speaks on stdio.
	URL     string            `json:"url"`
	App     string            `json:"app,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// A Proxy is a tool of an upstream.
type Proxy struct {
	Upstream string `json:"upstream"`
	Tool     string `json:"tool"`
	// Accepted is the upstream's definition of it, as package upstream spells it. Only a bundle that
	// is gated and not shipped can lack one.
	Accepted json.RawMessage `json:"accepted,omitempty"`
	// Instructions are the upstream's, as they were accepted. They are nil if the accepted file has none.
	Instructions *string `json:"instructions,omitempty"`
}

// A Risk is from "L0" to "L5", and compares as text.
type Risk string

// The kinds of thing that a client can be offered.
const (
	KindSQL     = "sql"
	KindScript  = "script"
	KindHTTP    = "http"
	KindBuiltin = "builtin"
	KindProxy   = "proxy"
	KindSearch  = "knowledge"
	KindAgent   = "agent"
)

// Kind names the body.
func (b Body) Kind() string {
	switch {
	case b.Proxy != nil:
		return KindProxy
	case b.Search != nil:
		return KindSearch
	case b.Builtin != "":
		return KindBuiltin
	case b.HTTP != nil:
		return KindHTTP
	case b.Script != "":
		return KindScript
	}
	return KindSQL
}

var mentionsDB = lazy.Regexp(`\bdb\b`)

// UsesDatabase reports whether the body itself needs one.
func (b Body) UsesDatabase() bool { return b.SQL != nil || mentionsDB().MatchString(b.Script) }

// AskPrefix begins the name under which an agent is offered.
const AskPrefix = "ask_"

// An Offer is a tool as clients see it.
type Offer struct {
	Name        string `json:"name"`
	Description string `json:"-"`
	Kind        string `json:"kind"`
	Risk        Risk   `json:"risk"`
	// Approval is always, by policy or never.
	Approval string `json:"approval"`
}

// Tool returns the tool of that name, or nil.
func (b *Bundle) Tool(name string) *Tool {
	if i := slices.IndexFunc(b.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &b.Tools[i]
	}
	return nil
}

func (b *Bundle) approval(tool *Tool) string {
	switch {
	case tool.Approval:
		return "always"
	case slices.ContainsFunc(b.Policies, func(p Policy) bool { return p.RequireApproval != "" && slices.Contains(p.Tools, tool.Name) }):
		return "by policy"
	}
	return "never"
}

// Offers lists the server's tools, then its agents. An agent is as risky as its riskiest tool.
func (b *Bundle) Offers() []Offer {
	var offers []Offer
	for _, name := range b.Server.Tools {
		if tool := b.Tool(name); tool != nil {
			offers = append(offers, Offer{name, tool.Description, tool.Kind(), tool.Risk, b.approval(tool)})
		}
	}
	for _, agent := range b.Agents {
		offer := Offer{AskPrefix + agent.Name, agent.Goal, KindAgent, "L0", "never"}
		for _, name := range agent.Tools {
			if tool := b.Tool(name); tool != nil {
				if offer.Risk = max(offer.Risk, tool.Risk); b.approval(tool) != "never" {
					offer.Approval = "by policy"
				}
			}
		}
		offers = append(offers, offer)
	}
	return offers
}

// NeedsDatabase reports whether any tool or fact does.
func (b *Bundle) NeedsDatabase() bool {
	return slices.ContainsFunc(b.Tools, func(t Tool) bool { return t.UsesDatabase() }) ||
		slices.ContainsFunc(b.Policies, func(p Policy) bool { return len(p.Facts) > 0 })
}

// LiveURL is where a bundle that runs by itself finds its database. It is empty if it needs none.
func (b *Bundle) LiveURL() string {
	if !b.NeedsDatabase() && !slices.ContainsFunc(b.LiveApps(), func(app App) bool { return app.Database }) {
		return ""
	}
	return cmp.Or(b.Database.Live, "${DATABASE_URL}")
}

// A Variable is one that the bundle reads from its environment.
type Variable struct {
	Name string `json:"name"`
	// Required means that some reference to it has no default.
	Required bool `json:"required"`
}

var reference = lazy.Regexp(`\$\{(\w+)(:-)?`)

// VariablesIn lists the ${VAR} references in values, by name.
func VariablesIn(values ...any) []Variable {
	var variables []Variable
	for _, match := range reference().FindAllStringSubmatch(exact.String(values), -1) {
		i := slices.IndexFunc(variables, func(v Variable) bool { return v.Name == match[1] })
		if i < 0 {
			i, variables = len(variables), append(variables, Variable{Name: match[1]})
		}
		variables[i].Required = variables[i].Required || match[2] == ""
	}
	slices.SortFunc(variables, func(a, b Variable) int { return cmp.Compare(a.Name, b.Name) })
	return variables
}

// Variables lists those that its tools and upstreams read, and any in the further values.
func (b *Bundle) Variables(more ...any) []Variable {
	for _, tool := range b.Tools {
		more = append(more, tool.HTTP, tool.Variables, tool.AllowHosts)
	}
	return VariablesIn(append(more, b.Upstreams, b.appReferences())...)
}
