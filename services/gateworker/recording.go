package gateworker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/lazyre"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

var (
	// volatile matches times, dates and random ids, which differ from one play to the next.
	volatile = lazyre.New(`\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?` +
		`|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16,}\b)|\b[a-z]{2,8}_[A-Za-z0-9]{14,}\b|\b1[6-9]\d{11}\b`)
	// placeholder names a value by its place. With no number, it is the model's own «.
	placeholder = lazyre.New(`«\d*»`)
	recordable  = lazyre.New(`«|` + volatile.String())
	dayOfTime   = lazyre.New(`^(\d{4}-\d\d-\d\d)[T ]`)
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

func rewrite(message *modelv1.Message, pattern *lazyre.Regexp, replace func(string) string) *modelv1.Message {
	message = proto.CloneOf(message)
	message.Text = pattern.ReplaceAllStringFunc(message.GetText(), replace)
	for _, call := range message.GetCalls() {
		call.Arguments = pattern.ReplaceAllStringFunc(call.GetArguments(), replace)
	}
	return message
}

// A tape follows the volatile values of one attempt. The judge and the simulated user meet them too, in the agent's replies.
type tape struct {
	// written is what the scenario has the user say. A value in it counts as it is.
	written string
	// values are those of the tool results so far, in order. A time is followed by its day.
	values []string
}

func tapeOf(scenario *gatev1.Scenario) *tape {
	t := &tape{written: scenario.GetUser().GetGoal() + "\n" + scenario.GetUser().GetPersona()}
	for _, turn := range scenario.GetTurns() {
		t.written += "\n" + turn.GetUser()
	}
	return t
}

// steady returns the digest of a request without its volatile values. The lane is a part of it, since
// every lane's simulated user starts with the same request.
func (t *tape) steady(lane string, request *modelv1.ChatRequest) (string, error) {
	request = proto.CloneOf(request)
	request.Price, request.Script = nil, nil
	var values []string
	for i, message := range request.GetMessages() {
		if message.GetRole() == modelv1.Role_ROLE_SYSTEM {
			continue
		}
		request.Messages[i] = rewrite(message, volatile, func(value string) string {
			if message.GetRole() == modelv1.Role_ROLE_USER && strings.Contains(t.written, value) {
				return value
			}
			if message.GetRole() == modelv1.Role_ROLE_TOOL {
				values = append(values, value)
				if day := dayOfTime.FindStringSubmatch(value); day != nil {
					values = append(values, day[1])
				}
			}
			return "«»"
		})
	}
	if values != nil {
		t.values = values
	}
	encoded, err := blobs.Encode(request)
	return blobs.Digest(append([]byte(lane+"\n"), encoded...)), err
}

func (t *tape) record(reply *modelv1.Message) *modelv1.Message {
	return rewrite(reply, recordable, func(value string) string {
		if value == "«" {
			return "«»"
		}
		if i := slices.Index(t.values, value); i >= 0 && !strings.Contains(t.written, value) {
			return fmt.Sprintf("«%d»", i)
		}
		return value
	})
}

func (t *tape) replay(reply *modelv1.Message) *modelv1.Message {
	return rewrite(reply, placeholder, func(mark string) string {
		if i, err := strconv.Atoi(strings.Trim(mark, "«»")); err == nil && i < len(t.values) {
			return t.values[i]
		}
		return strings.Replace(mark, "«»", "«", 1)
	})
}

// Chat is the router as an attempt sees it: with a recording, if the gate makes one or plays one.
func (e *execution) Chat(ctx context.Context, request *modelv1.ChatRequest, options ...grpc.CallOption) (*modelv1.ChatResponse, error) {
	if e.kit.replies == nil && !e.kit.suite.GetRecord() || modelname.IsDummy(request.GetModel()) {
		return e.Router.Chat(ctx, request, options...)
	}
	if e.tape == nil {
		e.tape = tapeOf(e.scenario)
	}
	digest, err := e.tape.steady(e.event.GetModel(), request)
	if err != nil {
		return nil, err
	}
	key := replyKey{e.scenario.GetAgent() + "/" + e.scenario.GetName(), e.event.GetRun(), digest}
	if e.kit.replies != nil {
		if e.kit.replies[key] == nil {
			return nil, status.Error(codes.FailedPrecondition, "the recording has no reply to this request; record it again")
		}
		return &modelv1.ChatResponse{Model: request.GetModel(), Message: e.tape.replay(e.kit.replies[key])}, nil
	}
	response, err := e.Router.Chat(ctx, request, options...)
	if err == nil {
		e.result.Recorded = append(e.result.Recorded, &gatev1.RecordedReply{Scenario: key.scenario, Run: key.run, Request: digest, Message: e.tape.record(response.GetMessage())})
	}
	return response, err
}
