package agent

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// An Opening is a conversation's first model call, made while its tools are still being got ready.
// Its answer goes, once, to the conversation that makes the very same request. A nil Opening has none.
type Opening struct {
	request *modelv1.ChatRequest
	done    chan struct{}
	answer  answer
	taken   bool
}

// Open starts the call that Say would begin with, and leaves the conversation as it is.
func (c *Conversation) Open(ctx context.Context, text string, script *modelv1.Script) *Opening {
	request, err := c.request([]*modelv1.Message{{Role: modelv1.Role_ROLE_USER, Text: text}}, script)
	if err != nil {
		return nil // Say reports it.
	}
	o := &Opening{request: request, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.answer = c.chat(ctx, request)
	}()
	return o
}

// Pending reports whether the model has yet to answer.
func (o *Opening) Pending() bool {
	if o == nil {
		return false
	}
	select {
	case <-o.done:
		return false
	default:
		return true
	}
}

func (o *Opening) take(request *modelv1.ChatRequest) (answer, bool) {
	if o == nil || o.taken || !proto.Equal(o.request, request) {
		return answer{}, false
	}
	<-o.done
	o.taken = true
	return o.answer, true
}

// Wasted waits for an answer that no conversation took, and returns what it cost.
func (o *Opening) Wasted() *modelv1.Usage {
	if o == nil || o.taken {
		return nil
	}
	<-o.done
	return o.answer.step.GetModel().GetUsage()
}
