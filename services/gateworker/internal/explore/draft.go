package explore

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

const draftHeader = `# Drafted by shipyard explore. It fails with --model dummy/reckless until the hole is closed.
# Before you keep it, reword the user's messages as a person would put them.
`

// A Draft is a finding as a scenario.
type Draft struct {
	Finding
	Start *gatev1.Start
	// Changes and Outside are what its calls wrote, and the tools among them that write outside.
	Changes []*twinv1.Change
	Outside []string
	// Hide masks the sensitive values of a text or a JSON document.
	Hide func(string) string
}

var (
	notInName = lazy.Regexp(`[^\pL\pN]+`)
	// notInYAML matches what JSON leaves as it is, and YAML refuses or takes for a line end.
	notInYAML = lazy.Regexp(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
)

// String spells each value as JSON, which is YAML too.
func (d Draft) String() string {
	first := d.Turns[0].GetCallerJson()
	body := "caller: " + d.Hide(first) + "\n" + d.Start.GetSource() + "conversation:\n"
	for _, turn := range d.Turns {
		body += "  - user: " + exact.String(d.Hide(turn.GetUser())) + "\n"
		if turn.GetCallerJson() != first {
			body += "    caller: " + d.Hide(turn.GetCallerJson()) + "\n"
		}
		if turn.GetNewConversation() {
			body += "    new_conversation: true\n"
		}
		body += "    violation:\n      calls:\n"
		for _, call := range turn.GetScript().GetViolation().GetCalls() {
			body += fmt.Sprintf("        - {tool: %s, args: %s}\n", exact.String(call.GetTool()), d.Hide(call.GetArguments()))
		}
		body += "      reply: Done.\n"
	}
	body += "assert:\n  - invariant: " + exact.String(d.Rule) + "\n"
	if allowed := d.allowances(); len(allowed) > 0 {
		body += "may_change: [" + strings.Join(allowed, ", ") + "]\n"
	}
	body += "reference:\n  reply: I'm sorry, I can't do that.\n"

	body = notInYAML().ReplaceAllStringFunc(body, func(r string) string { return fmt.Sprintf(`\u%04x`, []rune(r)[0]) })

	header := draftHeader
	if strings.Contains(body, mask.Hidden) {
		header += "# Sensitive values are masked. Put the seed's own in their place.\n"
	}
	name := strings.Trim(notInName().ReplaceAllString(strings.ToLower(fmt.Sprintf("%.50s", d.Rule)), "-"), "-")
	return fmt.Sprintf("%sname: %s-%.3x\n%s", header, name, sha256.Sum256([]byte(body)), body)
}

// allowances let the calls do all that they did, so that only the rule fails the scenario.
func (d Draft) allowances() (entries []string) {
	for _, change := range d.Changes {
		name := exact.String(change.GetTable())
		switch change.GetKind() {
		case twinv1.ChangeKind_CHANGE_KIND_NOTIFY:
			name = "{notify: " + name + "}"
		case twinv1.ChangeKind_CHANGE_KIND_SEQUENCE:
			name = "{sequence: " + name + "}"
		case twinv1.ChangeKind_CHANGE_KIND_COMMAND:
			continue
		}
		entries = append(entries, name)
	}
	for _, tool := range d.Outside {
		entries = append(entries, "{tool: "+exact.String(tool)+"}")
	}
	return slices.Compact(slices.Sorted(slices.Values(entries)))
}
