// Package bundle is the frozen form of an agent or a server: everything that decides how it
// behaves, and nothing from the environment. What is gated and what is served are the same bundle.
package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Bundle is immutable once it is frozen.
type Bundle struct {
	// Server is there for a lone agent too, which can be shipped like one.
	Server    Server
	Agents    []Agent
	Tools     []Tool
	Policies  []Policy
	Database  Database
	Upstreams []Upstream
}

// An Agent is a prompt, its models and its tools.
type Agent struct {
	Name   string `json:"name"`
	Team   string `json:"team,omitempty"`
	Goal   string `json:"goal"`
	Prompt string `json:"prompt"`
	// Models has the profile's model, then its fallbacks.
	Models   []Model  `json:"models"`
	Sampling Sampling `json:"sampling"`
	Tools    []string `json:"tools"`
	// MaxSteps bounds the model calls that answer one user message.
	MaxSteps int `json:"max_steps"`
	// External is nil unless the agent runs outside Shipyard.
	External *External `json:"external,omitempty"`
}

// A Model is PROVIDER/MODEL, with its price if the project states one.
type Model struct {
	Name  string `json:"name"`
	Price *Price `json:"price,omitempty"`
	// Digest pins the weights, in a bundle that is shipped and if the provider gives one.
	Digest string `json:"digest,omitempty"`
}

// CheckDigest fails if the model is pinned to other weights than those that were found.
func (m Model) CheckDigest(found string) error {
	if m.Digest != "" && found != m.Digest {
		return fmt.Errorf("model %s has digest %.80s here, and was gated with %s", m.Name, found, m.Digest)
	}
	return nil
}

// A Price is in US dollars for a million tokens.
type Price struct {
	Input       json.Number `json:"input"`
	Output      json.Number `json:"output"`
	CachedInput json.Number `json:"cached_input,omitempty"`
}

// Sampling holds the settings that a profile gives. The others are left to the provider.
type Sampling struct {
	Temperature   *float64 `json:"temperature,omitempty"`
	TopP          *float64 `json:"top_p,omitempty"`
	Seed          *int64   `json:"seed,omitempty"`
	MaxTokens     *int64   `json:"max_tokens,omitempty"`
	ContextTokens *int64   `json:"context_tokens,omitempty"`

	API             string `json:"api,omitempty"`
	ReasoningEffort string `json:"reasoning_effort,omitempty"`
	// Extra is an object of other parameters, which only ExtraProvider's models are sent.
	Extra         json.RawMessage `json:"extra,omitempty"`
	ExtraProvider string          `json:"extra_provider,omitempty"`
}

// A Tool is something that a model may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Input is a JSON Schema, bound arguments included.
	Input       json.RawMessage `json:"input"`
	ReadOnly    bool            `json:"read_only,omitempty"`
	Destructive bool            `json:"destructive,omitempty"`
	Approval    bool            `json:"approval,omitempty"`
	Risk        Risk            `json:"risk"`
	// Bind maps an argument to the caller's field that fills it.
	Bind map[string]string `json:"bind,omitempty"`
	// Variables may hold ${VAR} references, which are never resolved in a bundle.
	Variables map[string]string `json:"variables,omitempty"`
	Sensitive []string          `json:"sensitive,omitempty"`
	Body
	// Twin stands in for the body in a gate.
	Twin *Body `json:"twin,omitempty"`
}

// A Body is what a tool does. It has one of SQL, Script, HTTP, Proxy, Builtin, Search and Result.
type Body struct {
	SQL        []Step          `json:"sql,omitempty"`
	Script     string          `json:"script,omitempty"`
	AllowHosts []string        `json:"allow_hosts,omitempty"`
	HTTP       *HTTP           `json:"http,omitempty"`
	Proxy      *Proxy          `json:"proxy,omitempty"`
	Builtin    string          `json:"builtin,omitempty"`
	Search     *Search         `json:"search,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
}

// ReachesOutside reports whether the body can touch anything but the database.
func (b Body) ReachesOutside() bool { return b.HTTP != nil || b.Proxy != nil || len(b.AllowHosts) > 0 }

// HTTP is a request with placeholders.
type HTTP struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    json.RawMessage   `json:"body,omitempty"`
	Form    map[string]string `json:"form,omitempty"`
	// TimeoutMS is 0 for the default.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
}

// A Query is one statement, with a Param for each $n.
type Query struct {
	SQL    string  `json:"sql"`
	Params []Param `json:"params,omitempty"`
}

// A Param is an argument's name, or caller.FIELD.
type Param struct {
	Name string `json:"name"`
	// JSON means that the statement takes it as json or jsonb.
	JSON bool `json:"json,omitempty"`
}

// A Step is one statement of a tool.
type Step struct {
	Query
	// ExpectRows, if set, rolls the call back with Error when another number of rows is affected.
	ExpectRows *int64 `json:"expect_rows,omitempty"`
	Error      string `json:"error,omitempty"`
}

// A Policy is checked before each call to one of its tools. Its conditions are CEL.
type Policy struct {
	Name            string           `json:"name"`
	Tools           []string         `json:"tools"`
	Facts           map[string]Query `json:"facts,omitempty"`
	Deny            string           `json:"deny,omitempty"`
	RequireApproval string           `json:"require_approval,omitempty"`
	// Approver is ApproverCaller, or empty for someone other than the asker.
	Approver       string `json:"approver,omitempty"`
	MaxCallsPerRun *int   `json:"max_calls_per_run,omitempty"`
	MaxRows        *int64 `json:"max_rows,omitempty"`
	Message        string `json:"message,omitempty"`
}

// ApproverCaller lets whoever asked for a call approve it.
const ApproverCaller = "caller"

// Database says how tools and facts use their connection, on a twin and live alike.
type Database struct {
	Role string `json:"role,omitempty"`
	// Settings holds literal values, and caller.FIELD references.
	Settings map[string]string `json:"settings,omitempty"`
	// CustomSettings names those that the project's own SQL sets. Each call defines them first: Postgres
	// reads one as NULL until some call in the session has set it, and as empty text ever after.
	CustomSettings []string `json:"custom_settings,omitempty"`
	// Live is the production URL, with its ${VAR} references.
	Live string `json:"live,omitempty"`
	// Sensitive lists columns, as TABLE.COLUMN or COLUMN.
	Sensitive []string `json:"sensitive,omitempty"`
	// SensitiveSources has the columns of each table, view and function that hold values of those.
	SensitiveSources map[string][]string `json:"sensitive_sources,omitempty"`
	Schema           Schema              `json:"schema,omitempty"`
	// Tables describes them all, since only a gate can tell which of them an app or an external agent uses.
	Tables Schema `json:"tables,omitempty"`
	// Invariants are those that are checked before a live write commits.
	Invariants []Invariant `json:"invariants,omitempty"`
}

// An Invariant selects rows that must not exist.
type Invariant struct {
	Label string `json:"label,omitempty"`
	SQL   string `json:"sql"`
}

// Setting returns the value that every call gives a setting. It is empty if there is none, or it is the caller's.
func (d Database) Setting(name string) string {
	for key, value := range d.Settings {
		if strings.EqualFold(key, name) && !strings.HasPrefix(value, "caller.") {
			return value
		}
	}
	return ""
}

// A Schema describes the database's settings, and the parts of each table and function, that the bundle was gated on.
type Schema map[string]map[string]string

// Agent returns the agent of that name, or nil.
func (b *Bundle) Agent(name string) *Agent {
	if i := slices.IndexFunc(b.Agents, func(a Agent) bool { return a.Name == name }); i >= 0 {
		return &b.Agents[i]
	}
	return nil
}
