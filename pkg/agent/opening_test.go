package agent

import (
	"context"
	"testing"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

type echo struct{ asked chan string }

func (e echo) Chat(_ context.Context, request *modelv1.ChatRequest, _ ...grpc.CallOption) (*modelv1.ChatResponse, error) {
	text := request.GetMessages()[len(request.GetMessages())-1].GetText()
	e.asked <- text
	return &modelv1.ChatResponse{Message: &modelv1.Message{Text: text}, Usage: &modelv1.Usage{InputTokens: 7}}, nil
}

func TestAnOpeningAnswersItsOwnRequestOnce(t *testing.T) {
	router := echo{make(chan string, 10)}
	toolbox, err := toolcall.New(&bundle.Bundle{})
	if err != nil {
		t.Fatal(err)
	}
	conversation := func(opening *Opening) *Conversation {
		return &Conversation{
			Agent: &bundle.Agent{MaxSteps: 1, Models: []bundle.Model{{Name: "m"}}}, Models: []string{"m"}, Router: router,
			Opening: opening,
			Run:     &toolcall.Run{Toolbox: toolbox}, Observe: func(*gatev1.Step) error { return nil },
		}
	}
	opening := conversation(nil).Open(t.Context(), "hello", nil)
	<-router.asked
	for _, step := range []struct {
		text          string
		asked, wasted int
	}{{"other", 1, 7}, {"hello", 1, 0}, {"hello", 2, 0}} {
		c := conversation(opening)
		if err := c.Say(t.Context(), step.text, nil); err != nil {
			t.Fatal(err)
		}
		reply, wasted := c.Trace[1].GetModel().GetText(), int(opening.Wasted().GetInputTokens())
		if reply != step.text || len(router.asked) != step.asked || wasted != step.wasted {
			t.Fatalf("%+v: the reply is %q, after %d more calls, with %d tokens wasted", step, reply, len(router.asked), wasted)
		}
	}
}
