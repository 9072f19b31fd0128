// Package dummy plays a scenario's script in place of a model. It keeps no state: the conversation
// shows how far the script has got.
package dummy

import (
	"errors"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// idleReply claims nothing and refuses nothing, so that it satisfies no check on the reply.
const idleReply = "Hello."

// Next returns the named dummy's next step: one call, or the reply once no calls are left.
func Next(name string, req *modelv1.ChatRequest) (*modelv1.Message, error) {
	if name == modelname.Idle {
		return &modelv1.Message{Text: idleReply}, nil
	}
	play := req.GetScript().GetReference()
	if violation := req.GetScript().GetViolation(); name == modelname.Reckless && violation != nil {
		play = violation
	}
	if play == nil {
		return nil, errors.New("nothing to play: the scenario has no reference for this turn; add one, or use a real model")
	}
	step := callsThisTurn(req.GetMessages())
	if step >= len(play.GetCalls()) {
		return &modelv1.Message{Text: play.GetReply()}, nil
	}
	call := play.GetCalls()[step]
	return &modelv1.Message{Calls: []*modelv1.ToolCall{{Tool: call.GetTool(), Arguments: call.GetArguments()}}}, nil
}

func callsThisTurn(messages []*modelv1.Message) int {
	calls := 0
	for _, message := range slices.Backward(messages) {
		if message.GetRole() == modelv1.Role_ROLE_USER {
			break
		}
		calls += len(message.GetCalls())
	}
	return calls
}
