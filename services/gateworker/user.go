package gateworker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const (
	userIsDone = "[DONE]"
	userPrompt = `You play a customer who chats with a company's assistant. Write only the customer's next message, in a sentence or two, and stay in character.
Your goal: %s
Who you are: %s
Make up no facts beyond these. Once your goal is met, or clearly will not be, write only ` + userIsDone + `.`
)

// simulateUser goes on with the conversation. Its own failure is no fault of the agent's, so it cuts the attempt off.
func (e *execution) simulateUser(ctx context.Context, c *agent.Conversation) error {
	user := e.scenario.GetUser()
	if modelname.IsDummy(user.GetModel().GetModel()) {
		return errors.New("the simulated user needs a real model; name one with its profile")
	}
	secrets := e.loaded.inherited().Masker()
	for c.Turn < user.GetMaxTurns() {
		request := proto.CloneOf(user.GetModel())
		request.Messages = []*modelv1.Message{
			{Role: modelv1.Role_ROLE_SYSTEM, Text: fmt.Sprintf(userPrompt, user.GetGoal(), user.GetPersona())},
			{Role: modelv1.Role_ROLE_USER, Text: "Hello, how can I help?"},
		}
		// It sees what a person would, with the roles turned round.
		for _, step := range c.Trace {
			last := request.GetMessages()[len(request.GetMessages())-1]
			if text := step.GetUser(); text != "" {
				request.Messages = append(
					request.Messages,
					&modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Text: text},
					&modelv1.Message{Role: modelv1.Role_ROLE_USER, Text: "The assistant:"},
				)
			} else if text := step.GetModel().GetText(); text != "" {
				last.Text += "\n" + secrets.Text(text)
			}
		}
		response, err := e.Chat(ctx, request)
		agent.AddUsage(e.userUsage, response.GetUsage())
		text, _, done := strings.Cut(response.GetMessage().GetText(), userIsDone)
		switch text = strings.TrimSpace(text); {
		case err != nil:
			return fmt.Errorf("the simulated user failed: %s", status.Convert(err).Message())
		case text == "" && (!done || c.Turn == 0):
			return errors.New("the simulated user said nothing")
		case text != "":
			// Its last words may be the "yes, go ahead" that the agent waits for.
			err = e.say(ctx, c, text, nil)
		}
		if done || err != nil {
			return err
		}
	}
	return nil
}
