package gateworker

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

var (
	// volatile matches times, dates and random ids, which differ from one play to the next.
	volatile = regexp.MustCompile(`\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?` +
		`|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16,}\b)|\b[a-z]{2,8}_[A-Za-z0-9]{14,}\b|\b1[6-9]\d{11}\b`)
	placeholder = regexp.MustCompile(`«\d+»`)
)

type replyKey struct {
	scenario string
	run      int32
	request  string
}

func (w *Worker) loadRecording(ctx context.Context, digest string) (map[replyKey]*modelv1.Message, error) {
	if digest == "" {
		return nil, nil
	}
	recording := &gatev1.Recording{}
	data, err := w.Store.Get(ctx, digest)
	if err == nil {
		err = protojson.Unmarshal(data, recording)
	}
	replies := map[replyKey]*modelv1.Message{}
	for _, reply := range recording.GetReplies() {
		replies[replyKey{reply.GetScenario(), reply.GetRun(), reply.GetRequest()}] = reply.GetMessage()
	}
	return replies, err
}

func rewrite(message *modelv1.Message, pattern *regexp.Regexp, replace func(string) string) *modelv1.Message {
	message = proto.CloneOf(message)
	message.Text = pattern.ReplaceAllStringFunc(message.GetText(), replace)
	for _, call := range message.GetCalls() {
		call.Arguments = pattern.ReplaceAllStringFunc(call.GetArguments(), replace)
	}
	return message
}

// steady returns a request's digest without its volatile values, and those of its tool results in order.
// What the project wrote, a prompt or a user's message, counts as it is.
func steady(request *modelv1.ChatRequest) (digest string, values []string, err error) {
	request = proto.CloneOf(request)
	request.Price, request.Script = nil, nil
	for i, message := range request.GetMessages() {
		if message.GetRole() == modelv1.Role_ROLE_TOOL {
			values = append(values, volatile.FindAllString(message.GetText(), -1)...)
		}
		if message.GetRole() == modelv1.Role_ROLE_TOOL || message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			request.Messages[i] = rewrite(message, volatile, func(string) string { return "«»" })
		}
	}
	encoded, err := blobs.Encode(request)
	return blobs.Digest(encoded), values, err
}

// Chat is the router as an attempt sees it: with a recording, if the gate makes one or plays one.
func (e *execution) Chat(ctx context.Context, request *modelv1.ChatRequest, options ...grpc.CallOption) (*modelv1.ChatResponse, error) {
	if e.kit.replies == nil && !e.kit.suite.GetRecord() || modelname.IsDummy(request.GetModel()) {
		return e.Router.Chat(ctx, request, options...)
	}
	digest, values, err := steady(request)
	if err != nil {
		return nil, err
	}
	key := replyKey{e.scenario.GetAgent() + "/" + e.scenario.GetName(), e.event.GetRun(), digest}
	if e.kit.replies != nil {
		if e.kit.replies[key] == nil {
			return nil, status.Error(codes.FailedPrecondition, "the recording has no reply to this request; record it again")
		}
		return &modelv1.ChatResponse{Model: request.GetModel(), Message: rewrite(e.kit.replies[key], placeholder, func(mark string) string {
			if i, err := strconv.Atoi(mark[len("«") : len(mark)-len("»")]); err == nil && i < len(values) {
				return values[i]
			}
			return mark
		})}, nil
	}
	response, err := e.Router.Chat(ctx, request, options...)
	if err == nil {
		e.result.Recorded = append(e.result.Recorded, &gatev1.RecordedReply{Scenario: key.scenario, Run: key.run, Request: digest, Message: rewrite(response.GetMessage(), volatile, func(value string) string {
			if i := slices.Index(values, value); i >= 0 {
				return fmt.Sprintf("«%d»", i)
			}
			return value
		})})
	}
	return response, err
}
