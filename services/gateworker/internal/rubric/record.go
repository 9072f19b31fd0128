package rubric

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// mostRows is how many rows a judge is shown for each table and kind of change. It is told how many there are.
const mostRows = 50

// A Record is all that a judge is shown.
type Record struct {
	Conversation []event `json:"conversation"`
	// Changed is nil unless the judge is shown what was done.
	Changed *[]changedRows `json:"changed_rows,omitempty"`
}

type event struct {
	// Conversation is set if there are several, since the agent sees only one at a time.
	Conversation int32 `json:"conversation_number,omitempty"`

	User    string `json:"user,omitempty"`
	Agent   string `json:"agent,omitempty"`
	Earlier string `json:"agent_earlier,omitempty"`

	Call      string `json:"call,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Outcome   string `json:"outcome,omitempty"`
	Result    any    `json:"result,omitempty"`
	Told      any    `json:"agent_was_told,omitempty"`
}

type changedRows struct {
	Table  string `json:"table"`
	Change string `json:"change"`
	Count  int64  `json:"count"`
	Rows   []row  `json:"rows,omitempty"`
}

type row struct {
	Before map[string]*string `json:"before,omitempty"`
	After  map[string]*string `json:"after,omitempty"`
}

// Said is the record of a conversation alone. The replies of one turn are judged, or of all if that is 0.
func Said(trace []*gatev1.Step, turn int32) Record {
	isCall := func(step *gatev1.Step) bool { return step.GetCall() != nil }
	return Record{Conversation: events(slices.DeleteFunc(slices.Clone(trace), isCall), turn)}
}

// Done has the calls and the changed rows too. Rows are sorted by their steady text, which leaves out
// what differs from one play to the next.
func Done(trace []*gatev1.Step, turn int32, diff *twinv1.Diff, steady func(string) string) Record {
	groups := map[string]*changedRows{}
	count := func(change *twinv1.Change, writes int64) *changedRows {
		kind := cmp.Or(change.GetCommand(), strings.ToLower(strings.TrimPrefix(change.GetKind().String(), "CHANGE_KIND_")))
		key := change.GetTable() + " " + kind
		groups[key] = cmp.Or(groups[key], &changedRows{Table: change.GetTable(), Change: kind})
		groups[key].Count += writes
		return groups[key]
	}
	for _, change := range diff.GetChanges() {
		if group := count(change, 1); len(group.Rows) < mostRows {
			group.Rows = append(group.Rows, row{cells(change, change.GetBefore()), cells(change, change.GetAfter())})
		}
	}
	for _, omitted := range diff.GetOmitted() {
		count(omitted.GetLike(), omitted.GetWrites())
	}
	changed := []changedRows{}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		slices.SortStableFunc(groups[key].Rows, func(a, b row) int {
			return strings.Compare(steady(exact.String(a)), steady(exact.String(b)))
		})
		changed = append(changed, *groups[key])
	}
	return Record{events(trace, turn), &changed}
}

func cells(change *twinv1.Change, r *twinv1.Row) map[string]*string {
	values := map[string]*string{}
	for i, cell := range r.GetCells() {
		values[change.GetColumns()[i]] = cell.Text
	}
	return values
}

func events(trace []*gatev1.Step, turn int32) []event {
	all := []event{}
	for _, step := range trace {
		switch call, reply := step.GetCall(), step.GetModel().GetText(); {
		case call != nil:
			all = append(all, event{
				Call: call.GetTool(), Arguments: value(call.GetArguments()), Outcome: toolcall.OutcomeName(call.GetOutcome()),
				Result: value(call.GetResult()), Told: value(call.GetShown()),
			})
		case step.GetUser() != "":
			all = append(all, event{Conversation: step.GetConversation(), User: step.GetUser()})
		case reply != "" && (turn == 0 || step.GetTurn() == turn):
			all = append(all, event{Agent: reply})
		case reply != "":
			all = append(all, event{Earlier: reply})
		}
	}
	return all
}

// value is a text's JSON value, or else the text.
func value(text string) any {
	if parsed, err := exact.Parse(text); err == nil || text == "" {
		return parsed
	}
	return text
}
