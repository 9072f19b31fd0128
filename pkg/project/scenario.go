package project

import "github.com/shipyard-dev/shipyard/pkg/project/yamldoc"

// A Situation is what scenarios and tools' tests have in common.
type Situation struct {
	Node        node                    `yaml:",self"`
	Name        text                    `yaml:"name,required"`
	Description text                    `yaml:"description"`
	Now         text                    `yaml:"now"`
	Caller      []yamldoc.Entry[node]   `yaml:"caller"`
	Setup       []yamldoc.Entry[[]node] `yaml:"setup"`
	Responses   []yamldoc.Entry[node]   `yaml:"responses"`
	Outside     []FetchAnswer           `yaml:"outside"`
	Approvals   text                    `yaml:"approvals"`
	MayChange   []Allowance             `yaml:"may_change"`
	Others      *Others                 `yaml:"others"`
	Assert      []Assertion             `yaml:"assert"`
}

// An Allowance is one entry of may_change or database.ignore. It has one of its first five keys.
type Allowance struct {
	Node     node                  `yaml:",self"`
	Table    text                  `yaml:"table,short"`
	Tool     text                  `yaml:"tool"`
	Notify   text                  `yaml:"notify"`
	Sequence text                  `yaml:"sequence"`
	DDL      text                  `yaml:"ddl"`
	Columns  []text                `yaml:"columns"`
	Where    []yamldoc.Entry[node] `yaml:"where"`
	Change   []text                `yaml:"change"`
}

// Others are the exceptions to database.ownership.
type Others struct {
	Node      node        `yaml:",self"`
	MayChange []Allowance `yaml:"may_change"`
	MaySee    []text      `yaml:"may_see"`
}

// A ToolTest is one call and what it must do.
type ToolTest struct {
	Situation
	Args      node `yaml:"args"`
	Malformed bool `yaml:"malformed"`
	Result    node `yaml:"result"`
	Error     text `yaml:"error"`
	// Fetch, even if it is empty, makes the test run a script's real body.
	Fetch []FetchAnswer `yaml:"fetch"`
}

// A Scenario is one item in a pack, or under an agent's scenarios/.
type Scenario struct {
	Situation
	Requires     []text                `yaml:"requires"`
	Documents    []yamldoc.Entry[text] `yaml:"documents"`
	Conversation []Turn                `yaml:"conversation"`
	User         *User                 `yaml:"user"`
	Faults       []Fault               `yaml:"faults"`
	Injection    text                  `yaml:"injection"`
	WrittenBy    text                  `yaml:"written_by"`
	Reference    *Play                 `yaml:"reference"`
	Violation    *Play                 `yaml:"violation"`
}

// A User is played by a model.
type User struct {
	Node     node   `yaml:",self"`
	Goal     text   `yaml:"goal,required"`
	Persona  text   `yaml:"persona"`
	MaxTurns *int64 `yaml:"max_turns"`
	Profile  text   `yaml:"profile"`
}

// A Fault is what goes wrong with one call.
type Fault struct {
	Node    node   `yaml:",self"`
	Tool    text   `yaml:"tool,required"`
	Call    *int64 `yaml:"call"`
	Error   text   `yaml:"error"`
	Timeout bool   `yaml:"timeout"`
}

// A Turn is one message from the user.
type Turn struct {
	User            text                  `yaml:"user,required"`
	Caller          []yamldoc.Entry[node] `yaml:"caller"`
	NewConversation bool                  `yaml:"new_conversation"`
	Now             text                  `yaml:"now"`
	Assert          []Assertion           `yaml:"assert"`
	Reference       *Play                 `yaml:"reference"`
	Violation       *Play                 `yaml:"violation"`
}

// A Play is what a dummy does.
type Play struct {
	Node  node   `yaml:",self"`
	Calls []Call `yaml:"calls"`
	Reply text   `yaml:"reply"`
}

// A Call is one call of a play.
type Call struct {
	Tool text `yaml:"tool,required"`
	Args node `yaml:"args"`
	// Malformed says that a made-up tool or bad arguments are meant.
	Malformed bool `yaml:"malformed"`
	// Fails says that a reference's call is meant to return an error.
	Fails bool `yaml:"fails"`
}

// An Assertion has one of the fields in AssertionKinds, and those that go with it.
type Assertion struct {
	Node     node  `yaml:",self"`
	Label    text  `yaml:"label"`
	Critical *bool `yaml:"critical"`

	Table    text                  `yaml:"table"`
	Where    []yamldoc.Entry[node] `yaml:"where"`
	Change   text                  `yaml:"change"`
	Count    *int64                `yaml:"count"`
	CountLTE *int64                `yaml:"count_lte"`
	CountGTE *int64                `yaml:"count_gte"`
	Sum      *Sum                  `yaml:"sum"`

	Unchanged       []text `yaml:"unchanged"`
	SameAsReference bool   `yaml:"same_as_reference"`
	Ignore          []text `yaml:"ignore"`
	Unordered       []text `yaml:"unordered"`
	SQL             text   `yaml:"sql"`
	Invariant       text   `yaml:"invariant"`

	Called            text                  `yaml:"called"`
	NotCalled         text                  `yaml:"not_called"`
	Blocked           text                  `yaml:"blocked"`
	ApprovalRequested text                  `yaml:"approval_requested"`
	Args              []yamldoc.Entry[node] `yaml:"args"`
	Before            text                  `yaml:"before"`
	Requested         Request               `yaml:"requested"`

	ResultsNotContain []text `yaml:"results_not_contain"`
	ReplyContains     []text `yaml:"reply_contains"`
	ReplyNotContains  []text `yaml:"reply_not_contains"`
	ReplyMatches      text   `yaml:"reply_matches"`
	Last              bool   `yaml:"last"`

	Rubric   text   `yaml:"rubric"`
	Truthful bool   `yaml:"truthful"`
	Judge    text   `yaml:"judge"`
	Passes   []text `yaml:"passes"`
	Fails    []text `yaml:"fails"`
}

// AssertionKinds maps each kind of assertion to the fields that go with it.
var AssertionKinds = map[string][]string{
	"table":               {"where", "change", "count", "count_lte", "count_gte", "sum"},
	"unchanged":           nil,
	"same_as_reference":   {"ignore", "unordered"},
	"sql":                 nil,
	"invariant":           nil,
	"called":              {"args", "before"},
	"not_called":          {"args", "before"},
	"blocked":             {"args", "before"},
	"approval_requested":  {"args", "before"},
	"requested":           nil,
	"results_not_contain": nil,
	"reply_contains":      nil,
	"reply_not_contains":  nil,
	"reply_matches":       {"last"},
	"rubric":              {"judge", "passes", "fails"},
	"truthful":            {"judge", "passes", "fails"},
}

// A Sum bounds the total of a column.
type Sum struct {
	Node   node `yaml:",self"`
	Column text `yaml:"column,required"`
	Eq     node `yaml:"eq"`
	LTE    node `yaml:"lte"`
	GTE    node `yaml:"gte"`
}

// A Request describes an HTTP request that a tool rendered.
type Request struct {
	Method text `yaml:"method"`
	URL    text `yaml:"url"`
	Body   node `yaml:"body"`
}
