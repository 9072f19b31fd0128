package modelrouter

import (
	"context"
	"net/http"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// StreamChat is Chat, with the text sent ahead as the model writes it.
func (r *Router) StreamChat(req *modelv1.StreamChatRequest, stream modelv1.ModelRouterService_StreamChatServer) error {
	response, err := r.chat(stream.Context(), req.GetRequest(), func(token *modelv1.Token) {
		// If the caller has gone, the context ends the call.
		_ = stream.Send(&modelv1.StreamChatResponse{Event: &modelv1.StreamChatResponse_Token{Token: token}})
	})
	if err != nil {
		return err
	}
	return stream.Send(&modelv1.StreamChatResponse{Event: &modelv1.StreamChatResponse_Response{Response: response}})
}

// A habit is a model with the settings that may turn its thinking on.
type habit struct{ model, api, effort, extra string }

func habitOf(c *modelCall) habit {
	s := c.request.GetSampling()
	return habit{c.claim.Model, s.GetApi(), s.GetReasoningEffort(), s.GetExtraJson()}
}

// learnHabit notes whether a model's text may begin as thinking with no tag to say so. Once is enough.
func (r *Router) learnHabit(c *modelCall, text string) {
	if thinking.OpenedByPrompt(text) {
		r.startsPlainly.Store(habitOf(c), false)
	} else if strings.TrimSpace(text) != "" {
		r.startsPlainly.LoadOrStore(habitOf(c), true)
	}
}

// streamed makes each try of a call send its text. Until a model is known to start plainly, its text
// is held back up to a closing tag, or to its end.
func (r *Router) streamed(c *modelCall, send func(*modelv1.Token)) {
	whole := c.ask
	c.ask = func(ctx context.Context) (*provider.Reply, error) {
		plain, _ := r.startsPlainly.Load(habitOf(c))
		filter, sent := thinking.Filter{Inside: plain != true}, false
		reply, err := c.backend.provider.Chat(ctx, c.request, func(piece string) {
			if text := filter.Next(piece); text != "" {
				send(&modelv1.Token{Text: strings.ToValidUTF8(text, "\uFFFD")})
				sent = true
			}
		})
		if sent && (err != nil || reply.Message.GetText() == "") {
			send(&modelv1.Token{Discard: true})
		}
		// Some servers and accounts refuse a stream, and answer the same request without one.
		if failure := failureOf(err); failure.Kind == provider.Permanent &&
			(failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity) {
			return whole(ctx)
		}
		return reply, err
	}
}
