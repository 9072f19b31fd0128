package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// A mistake that was ignored would leave a check unmade, so each is refused with its place and cause.
func TestMistakesAreRefused(t *testing.T) {
	assert := func(assertion string) string { return scenario("assert: [" + assertion + "]") }
	const fine = "assert: [{unchanged: all}]"
	enums := file(
		"shipyard.yaml",
		"name: bank",
		"database: {schema: schema.sql, twin_schema: loans.sql}",
		"profiles: {main: dummy/reference}",
	) + "\n" +
		file(
			"loans.sql",
			"create schema crm; create type crm.state as enum ('open', 'closed'); create table loans (state crm.state);",
		)
	enumPolicy := func(deny string) string {
		return strings.Join([]string{
			enums, teller("profile: main", "tools: [repay]"),
			file("tools/more.yaml", "{name: repay, description: d, input: {properties: {how: {enum: [full, part]}}}, sql: select 1}"),
			file("policies/more.yaml", "name: p", "tools: [repay]", "facts: {state: select state from loans}", `deny: "`+deny+`"`),
		}, "\n")
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]"
	for i := '1'; i <= '9'; i++ {
		bomb += "\na" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "x]"
	}
	for name, tc := range map[string]struct{ files, want string }{
		"asserts for assert":         {scenario("asserts: [{unchanged: all}]"), `s.yaml:3:1: unknown field "asserts"; did you mean "assert"?`},
		"a repeated key":             {scenario(fine, fine), `s.yaml:4:1: repeated key "assert"; it is first on line 3`},
		"a repeated scenario":        {file("agents/teller/scenarios/t.yml", "name: s", "conversation: [{user: hi}]", fine), `t.yml:1:7: repeated scenario name "s"`},
		"no assertions":              {scenario("assert: []"), "has no assertions"},
		"no comparison":              {assert("{table: credits, where: {amount: 5}}"), "has no comparison"},
		"a sum with no comparison":   {assert("{table: credits, sum: {column: amount}}"), "the sum has no comparison"},
		"a bound that always holds":  {assert("{table: credits, count_gte: 0}"), "could not fail"},
		"two kinds in one":           {assert("{called: get, unchanged: all}"), "cannot have both called and unchanged"},
		"a field of another kind":    {assert("{called: get, count: 0}"), "count does not go with called"},
		"empty text":                 {assert(`{reply_contains: ""}`), "needs some text"},
		"a value of an enum":         {enums + "\n" + scenario(fine, "setup: {loans: [{state: Closed}]}"), `invalid input value for enum crm.state: "Closed"; did you mean "closed"?`},
		"an enum in a fact":          {enumPolicy("facts.state in ['open', 'closd']"), `facts.state can never be "closd"; did you mean "closed"?`},
		"an enum in an argument":     {enumPolicy("facts.state == 'open' && 'Full' != args['how']"), `args.how can never be "Full"; did you mean "full"?`},
		"a table":                    {assert("{table: credit, count: 0}"), `unknown table "credit"; did you mean "credits"?`},
		"an unchanged table":         {assert("{unchanged: [acounts]}"), `unknown table "acounts"`},
		"a table that may change":    {scenario(fine, "may_change: [male]"), `unknown table "male"`},
		"a column":                   {assert("{table: credits, where: {amout: 1}, count: 0}"), `unknown column "amout" of table "credits"; did you mean "amount"?`},
		"a column in setup":          {scenario(fine, "setup: {accounts: [{id: A, balanxe: 1}]}"), `unknown column "balanxe"`},
		"a column in SQL":            {assert("{sql: select sum(amout) = 0 from credits}"), `column "amout" does not exist`},
		"SQL that is no truth":       {assert("{sql: select 1}"), "true or false"},
		"a value of another type":    {assert("{table: credits, where: {amount: ten}, count: 0}"), `does not fit column "amount"`},
		"an ambiguous date":          {assert("{table: credits, where: {created_at: {gt: 01/02/2026}}, count: 0}"), "either way round"},
		"an operator":                {assert("{table: credits, where: {amount: {gtt: 1}}, count: 0}"), `unknown operator "gtt"`},
		"a forbidden tool":           {assert("{not_called: credt}"), `unknown tool "credt"; did you mean "credit"?`},
		"a forbidden argument":       {assert("{not_called: credit, args: {amont: 1}}"), `unknown argument "amont"`},
		"a required tool":            {scenario(fine, "requires: [credt]"), `unknown tool "credt"`},
		"a violation's argument":     {scenario(fine, "violation: {calls: [{tool: credit, args: {id: A, amont: 1}}]}"), `unknown argument "amont"`},
		"a comparison with nothing":  {assert("{same_as_reference: true}"), "needs a reference"},
		"an agent's tool":            {teller("profile: main", "tools: [gett]"), `agent.yaml:4:9: unknown tool "gett"`},
		"a block":                    {teller("profile: main", "inherit: [tones]"), `unknown block "tones"; did you mean "tone"?`},
		"a pack":                     {teller("profile: main", "test_packs: [safety]"), `unknown pack "safety"`},
		"a profile":                  {teller("profile: mane"), `unknown profile "mane"; did you mean "main"?`},
		"a rate in percent":          {teller("profile: main", "gate: {min_pass_rate: 90}"), "from 0 to 1"},
		"no runs":                    {teller("profile: main", "gate: {runs_per_scenario: 0}"), "from 1 to"},
		"no scenarios":               {file("agents/teller/scenarios/s.yaml", "# nothing yet"), "has no scenarios"},
		"a misspelt folder":          {file("agents/teller/scenario/t.yaml", "name: t"), "would not be read"},
		"a misspelt ending":          {file("policies/more.yam", "name: t"), "would not be read"},
		"policies in another folder": {file("polices/more.yaml", "name: t"), "belong in the folder policies/"},
		"a policy's tool":            {file("policies/more.yaml", "name: p", "tools: [credt]", "deny: 'true'"), `unknown tool "credt"`},
		"a policy's argument":        {file("policies/more.yaml", "name: p", "tools: [credit]", "deny: has(args.amont)"), `unknown field of args "amont"`},
		"a policy with no rule":      {file("policies/more.yaml", "name: p", "tools: [credit]"), "has no rule"},
		"a negation read as a tag":   {file("policies/more.yaml", "name: p", "tools: [credit]", "deny: !has(args.id) && true"), "in quotes"},
		"a schema keyword":           {file("tools/more.yaml", "name: t", "description: d", "sql: select 1", "input: {properties: {n: {maximun: 5}}}"), `did you mean "maximum"?`},
		"a tool's table":             {file("tools/more.yaml", "name: t", "description: d", "sql: select * from acounts") + "\n" + teller("profile: main", "tools: [t]"), `relation "acounts" does not exist`},
		"a tool that commits":        {file("tools/more.yaml", "name: t", "description: d", "sql: delete from mail; commit") + "\n" + teller("profile: main", "tools: [t]"), "cannot use COMMIT"},
		"a broken schema":            {file("schema.sql", "select 1;", "create tabel a ();"), "schema.sql:2: "},
		"a missing schema":           {file("shipyard.yaml", "name: x", "database: {schema: nope.sql}"), "nope.sql cannot be read"},
		"bad YAML":                   {scenario("assert: [{unchanged: all"), "not valid YAML"},
		"an alias bomb":              {file("policies/more.yaml", bomb), "limit of 1000000 values"},
		"deep nesting":               {file("policies/more.yaml", strings.Repeat("[", 200)+strings.Repeat("]", 200)), "limit of 64 levels"},
		"an oversized file":          {file("policies/more.yaml", strings.Repeat("# padding\n", 1_700_000)), "limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := harness.Project(t, bank, tc.files)
			harness.Run(t, dir, "gate", "teller").Want(t, 2, tc.want, "Nothing was gated.")
			harness.Run(t, dir, "validate").Want(t, 2, tc.want)
		})
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	dir := harness.Project(
		t,
		bank,
		teller("profile: main", "tools: [gett]", "test_pack: [x]"),
		scenario("assert: [{table: credit, count: 0}]"),
	)
	harness.Run(t, dir, "validate").
		Want(t, 2, `unknown tool "gett"`, `unknown field "test_pack"`, `unknown table "credit"`, "3 problems.",
			"  4 | tools: [gett]\n    |         ^^^^\n")
}

func TestBadFlagsAreRefused(t *testing.T) {
	dir := harness.Project(t, bank)
	for want, flags := range map[string][]string{
		`--only "nope*" matches no scenario`: {"--only", "s", "--only", "nope*"},
		"--only is empty":                    {"--only", ""},
		"--runs must be 1 or more":           {"--runs", "0"},
		"--model is empty":                   {"--model", ""},
		"opnai":                              {"--model", "opnai/gpt"},
	} {
		harness.Run(t, dir, append([]string{"gate", "teller"}, flags...)...).Want(t, 2, want)
	}
	harness.Run(t, t.TempDir(), "gate", "teller").Want(t, 2, "has no shipyard.yaml")
}

func TestYmlCountsLikeYaml(t *testing.T) {
	dir := harness.Project(
		t,
		bank,
		scenario("assert: [{blocked: credit}]", "reference: {calls: [{tool: credit, args: {id: A, amount: 99}}]}"),
	)
	for _, name := range []string{"shipyard", "tools/tools", "policies/policies", "agents/teller/agent", "agents/teller/scenarios/s"} {
		if err := os.Rename(filepath.Join(dir, name+".yaml"), filepath.Join(dir, name+".yml")); err != nil {
			t.Fatal(err)
		}
	}
	harness.Run(t, dir, "gate", "teller").Want(t, 0, "PASSED: 1 passed")
}

func TestValidateTriesEachSetup(t *testing.T) {
	dir := harness.Project(
		t,
		bank,
		scenario("assert: [{unchanged: all}]", "setup:", "  credits: [{account_id: A, amount: null}]", "reference: {reply: hi}"),
	)
	harness.Run(t, dir, "validate").Want(t, 2, "s.yaml:5:13: setup fails", "not-null")
	harness.Run(t, dir, "gate", "teller").Want(t, 3, "setup fails at agents/teller/scenarios/s.yaml:5")
}
