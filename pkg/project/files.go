package project

import "github.com/shipyard-dev/shipyard/pkg/project/yamldoc"

type (
	text = yamldoc.Text
	node = *yamldoc.Node
)

// Config is shipyard.yaml.
type Config struct {
	Node       node                      `yaml:",self"`
	Name       text                      `yaml:"name,required"`
	Database   Database                  `yaml:"database"`
	Now        text                      `yaml:"now"`
	Profiles   []yamldoc.Entry[Profile]  `yaml:"profiles"`
	Prices     []yamldoc.Entry[Price]    `yaml:"prices"`
	Judge      text                      `yaml:"judge"`
	Invariants []Invariant               `yaml:"invariants"`
	Exposure   []yamldoc.Entry[text]     `yaml:"exposure"`
	Upstreams  []yamldoc.Entry[Upstream] `yaml:"upstreams"`
	Apps       []yamldoc.Entry[App]      `yaml:"apps"`
	Targets    []yamldoc.Entry[Target]   `yaml:"targets"`
}

// Database says what a twin starts as, and how tools use it.
type Database struct {
	Schema         []DatabaseSource      `yaml:"schema,required"`
	Seed           []DatabaseSource      `yaml:"seed"`
	TwinSchema     []DatabaseSource      `yaml:"twin_schema"`
	Platform       text                  `yaml:"platform"`
	SkipExtensions []text                `yaml:"skip_extensions"`
	Collation      text                  `yaml:"collation"`
	Live           text                  `yaml:"live"`
	Session        Session               `yaml:"session"`
	Sensitive      []text                `yaml:"sensitive"`
	Ignore         []Allowance           `yaml:"ignore"`
	Ownership      []yamldoc.Entry[text] `yaml:"ownership"`
}

// Session is the role and settings of tools and facts.
type Session struct {
	Role     text                  `yaml:"role"`
	Settings []yamldoc.Entry[text] `yaml:"settings"`
}

// A Profile is a model and its settings.
type Profile struct {
	Model         text     `yaml:"model,required,short"`
	Fallback      []text   `yaml:"fallback"`
	Temperature   *float64 `yaml:"temperature"`
	TopP          *float64 `yaml:"top_p"`
	Seed          *int64   `yaml:"seed"`
	MaxTokens     *int64   `yaml:"max_tokens"`
	ContextTokens *int64   `yaml:"context_tokens"`

	API             text `yaml:"api"`
	ReasoningEffort text `yaml:"reasoning_effort"`
	Extra           node `yaml:"extra"`
}

// A Price is in US dollars for a million tokens.
type Price struct {
	Input       node `yaml:"input,required"`
	Output      node `yaml:"output,required"`
	CachedInput node `yaml:"cached_input"`
}

// An Invariant selects rows that must not exist.
type Invariant struct {
	Label text `yaml:"label"`
	SQL   text `yaml:"sql,required,short"`
	// Live has it checked before each live write commits.
	Live bool `yaml:"live"`
}

// A Policy is one item under policies/.
type Policy struct {
	Node            node                  `yaml:",self"`
	Name            text                  `yaml:"name,required"`
	Description     text                  `yaml:"description"`
	Tools           []text                `yaml:"tools,required"`
	Facts           []yamldoc.Entry[text] `yaml:"facts"`
	Deny            text                  `yaml:"deny"`
	RequireApproval text                  `yaml:"require_approval"`
	Approver        text                  `yaml:"approver"`
	MaxCallsPerRun  *int64                `yaml:"max_calls_per_run"`
	MaxRows         *int64                `yaml:"max_rows"`
	Message         text                  `yaml:"message"`
}

// An Agent is agents/NAME/agent.yaml.
type Agent struct {
	Node         node        `yaml:",self"`
	Name         text        `yaml:"name,required"`
	Team         text        `yaml:"team"`
	Goal         text        `yaml:"goal,required"`
	Profile      text        `yaml:"profile"`
	External     *External   `yaml:"external"`
	Inherit      []text      `yaml:"inherit"`
	Tools        []text      `yaml:"tools"`
	Knowledge    []Knowledge `yaml:"knowledge"`
	Instructions text        `yaml:"instructions"`
	MaxSteps     *int64      `yaml:"max_steps"`
	TestPacks    []text      `yaml:"test_packs"`
	MayChange    []Allowance `yaml:"may_change"`
	Others       *Others     `yaml:"others"`
	Gate         Gate        `yaml:"gate"`
}

// Gate is the rule that an agent is held to.
type Gate struct {
	MinPassRate      node   `yaml:"min_pass_rate"`
	RunsPerScenario  *int64 `yaml:"runs_per_scenario"`
	Explore          *int64 `yaml:"explore"`
	MaxViolationRate node   `yaml:"max_violation_rate"`
}
