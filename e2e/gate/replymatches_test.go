package gate

import (
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestReplyMatches(t *testing.T) {
	const talk = `conversation:
  - {user: hi, reference: {reply: "You owe $1,050."}}
  - {user: thanks, reference: {reply: Goodbye.}}
assert: `
	wantStatuses(t, "", map[string]string{
		"any reply passed":            talk + "[{reply_matches: '1,?050|one thousand'}]",
		"no reply failed":             talk + "[{reply_matches: '1050'}]",
		"letter case failed":          talk + "[{reply_matches: goodbye}]",
		"ignoring case passed":        talk + "[{reply_matches: '(?i)goodbye'}]",
		"the last reply passed":       talk + "[{reply_matches: '^Goodbye', last: true}]",
		"an earlier reply failed":     talk + "[{reply_matches: owe, last: true}]",
		"the user's words failed":     talk + "[{reply_matches: thanks}]",
		"a silent last turn failed":   "conversation: [{user: hi, reference: {reply: Yes.}}, {user: and}]\nassert: [{reply_matches: 'Yes', last: true}]",
		"a turn's own last passed":    "conversation: [{user: hi, reference: {reply: Yes.}, assert: [{reply_matches: 'Yes', last: true}]}, {user: and}]",
		"another turn's reply failed": "conversation: [{user: hi, reference: {reply: Yes.}}, {user: and, assert: [{reply_matches: 'Yes'}]}]",
	})
	for assertion, problem := range map[string]string{
		"{reply_matches: '(open'}":        "missing closing )",
		"{reply_matches: ''}":             "reply_matches",
		"{reply_contains: a, last: true}": "last does not go with reply_contains",
	} {
		dir := harness.Project(t, bank, file("agents/teller/scenarios/s.yaml", "name: s\n"+talk+"["+assertion+"]"))
		harness.Run(t, dir, "validate").Want(t, 2, problem)
	}
}
