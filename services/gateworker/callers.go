package gateworker

import (
	"cmp"
	"crypto/rand"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/earlier"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/external"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// callers holds the conversations of one play. They share its trace, and the numbers of its turns and calls.
type callers struct {
	e *execution
	c *agent.Conversation
	// latest has each caller's, by their canonical JSON.
	latest  map[string]*callersConversation
	current *callersConversation
	begun   int32
}

// A callersConversation is what a model and the policies know of one conversation, while another goes on.
type callersConversation struct {
	number   int32
	caller   string
	messages []*modelv1.Message
	calls    []*gatev1.CallStep
	// id and said are an external agent's.
	id   string
	said []external.Message
}

func (e *execution) callersOf(c *agent.Conversation) *callers {
	e.playing = c
	return &callers{e: e, c: c, latest: map[string]*callersConversation{}}
}

// beginTurn sets the clock, and takes up the conversation that a turn is part of.
func (who *callers) beginTurn(turn *gatev1.Turn) error {
	caller := cmp.Or(turn.GetCallerJson(), who.e.scenario.GetCallerJson(), "{}")
	key := caller
	if turn.GetCallerJson() != "" || grade.SeveralConversations(who.e.scenario) {
		key = exact.Canonical(exact.Object(caller))
	}
	if who.latest[key] == nil || turn.GetNewConversation() {
		who.begun++
		who.latest[key] = &callersConversation{number: who.begun, caller: caller, id: rand.Text()}
	}
	if next := who.latest[key]; next != who.current {
		who.switchTo(next)
	}
	who.e.speaking = who.current.number
	return who.e.setClock(turn.GetNow())
}

func (who *callers) switchTo(next *callersConversation) {
	c, last := who.c, cmp.Or(who.current, &callersConversation{})
	c.Run.Unseen += len(c.Run.Calls) - len(next.calls)
	last.messages, c.Messages = c.Messages, next.messages
	last.calls, c.Run.Calls = c.Run.Calls, next.calls
	c.Run.Caller, who.current = exact.Object(next.caller), next
	if who.e.isExternal(c) {
		turn := &who.e.external.turn
		last.said, turn.Messages = turn.Messages, next.said
		turn.Conversation, turn.Caller = next.id, []byte(next.caller)
	}
}

// label says, on the user's message at some place in the trace, whose it is.
func (who *callers) label(at int) {
	if at < len(who.c.Trace) && grade.SeveralConversations(who.e.scenario) {
		who.c.Trace[at].Conversation, who.c.Trace[at].CallerJson = who.current.number, who.current.caller
	}
}

// filled gives a scripted call the values that it takes from earlier results.
func (e *execution) filled(call *modelv1.ToolCall) *modelv1.ToolCall {
	arguments := earlier.Fill(call.GetArguments(), func(number int) string {
		for _, made := range callsIn(e.playing.Trace) {
			if made.GetTool() == bundle.NoTool {
				continue
			}
			if number--; number == 0 {
				return made.GetResult()
			}
		}
		return ""
	})
	if arguments == call.GetArguments() {
		return call
	}
	return &modelv1.ToolCall{Id: call.GetId(), Tool: call.GetTool(), Arguments: arguments}
}
