package gateworker

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

const volatileForms = `\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?` +
	`|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16,}\b)|\b[a-z]{2,8}_[A-Za-z0-9]{14,}\b|\b1[6-9]\d{11}\b`

var (
	// volatile matches times, dates and random ids, which differ from one play to the next.
	volatile = lazy.Regexp(volatileForms)
	// placeholder names a value by its place: among the volatile ones, or with a length in the request's text.
	// With no number, it is the model's own «.
	placeholder = lazy.Regexp(`«\d*»|«\d+\+\d+(:[^«»]+)?»`)
	recordable  = lazy.Regexp(`«|` + volatileForms)
	dayOfTime   = lazy.Regexp(`^(\d{4}-\d\d-\d\d)[T ]`)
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

// edit returns a copy with its text and its calls' arguments changed.
func edit(message *modelv1.Message, change func(string) string) *modelv1.Message {
	message = proto.CloneOf(message)
	message.Text = change(message.GetText())
	for _, call := range message.GetCalls() {
		call.Arguments = change(call.GetArguments())
	}
	return message
}

func rewrite(message *modelv1.Message, pattern *regexp.Regexp, replace func(string) string) *modelv1.Message {
	return edit(message, func(text string) string { return pattern.ReplaceAllStringFunc(text, replace) })
}

// An exchange is a request and its reply, as they were.
type exchange struct {
	request *modelv1.ChatRequest
	reply   *modelv1.Message
}

// A recording follows the volatile values of one attempt. The judge and the simulated user meet them too, in the agent's replies.
type recording struct {
	// written is what the scenario has the user say. A value in it counts as it is.
	written string
	// times is what the scenario sets its clock to.
	times string
	// values are those of the tool results so far, in order. A time is followed by its day.
	values []string
	// reference has the arguments of the scenario's reference, which a model may work out for itself.
	reference string
	// exchanges wait for the attempt's end, when all its sensitive values are known.
	exchanges []exchange
	// madeUp has what stands for each sensitive value that a model invented.
	madeUp map[string]string
	// thought has the recorded text of each replayed reply that had thinking in it, since later requests had that too.
	thought map[string]string
}

func tapeOf(scenario *gatev1.Scenario) *recording {
	t := &recording{
		written: scenario.GetUser().GetGoal() + "\n" + scenario.GetUser().GetPersona(),
		madeUp:  map[string]string{},
		thought: map[string]string{},
	}
	for _, turn := range scenario.GetTurns() {
		t.written += "\n" + turn.GetUser()
		for _, call := range turn.GetScript().GetReference().GetCalls() {
			t.reference += call.GetArguments()
		}
	}
	return t
}

// steady returns the digest of a request without its volatile values. The lane is a part of it, since
// every lane's simulated user starts with the same request.
func (t *recording) steady(lane string, request *modelv1.ChatRequest) (string, error) {
	request = proto.CloneOf(request)
	demands := request.GetOriginal().GetDemands()
	if request.Price, request.Script, request.Original = nil, nil, nil; demands != "" {
		request.Original = &modelv1.Original{Demands: demands}
	}
	var values []string
	for i, message := range request.GetMessages() {
		if message.GetRole() == modelv1.Role_ROLE_SYSTEM {
			continue
		}
		if text, ok := t.thought[thoughtKey(message)]; ok && message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			message.Text = text
		}
		request.Messages[i] = rewrite(message, volatile(), func(value string) string {
			if message.GetRole() == modelv1.Role_ROLE_USER && strings.Contains(t.written, value) {
				return value
			}
			if message.GetRole() == modelv1.Role_ROLE_TOOL {
				values = append(values, value)
				if day := dayOfTime().FindStringSubmatch(value); day != nil {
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
	return blobs.Digest(append([]byte(lane+t.times+"\n"), encoded...)), err
}

func thoughtKey(message *modelv1.Message) string {
	key := message.GetText()
	for _, call := range message.GetCalls() {
		key += "\n" + call.GetId()
	}
	return key
}

// asReplayed returns a message as a replay will have it: with no invented sensitive value, and with
// no provider data, since thinking can quote anything.
func (t *recording) asReplayed(message *modelv1.Message, m *mask.Mask) *modelv1.Message {
	message = edit(message, func(text string) string {
		if len(t.madeUp) == 0 {
			return text
		}
		return mask.Replace(text, m.Spans(text), func(value string) string { return cmp.Or(t.madeUp[value], value) })
	})
	message.ProviderData = nil
	for _, call := range message.GetCalls() {
		call.ProviderData = nil
	}
	return message
}

// record returns the digest of an exchange's request, and its reply with placeholders.
func (t *recording) record(lane string, x exchange, m *mask.Mask) (digest string, reply *modelv1.Message, err error) {
	request := proto.CloneOf(x.request)
	for i, message := range request.GetMessages() {
		request.Messages[i] = t.asReplayed(message, m)
	}
	digest, err = t.steady(lane, request)
	if modelapi.Embeds(request.GetOriginal()) {
		return digest, vectorsToKeep(x, m), err
	}
	source := sync.OnceValue(func() *quotable { return quotableOf(request, t.reference) })
	reply = edit(x.reply, func(text string) string {
		var out strings.Builder
		at := 0
		for _, span := range t.outsideVolatile(text, m.Spans(text)) {
			value := text[span.Start:span.End]
			mark := t.madeUp[value]
			if mark == "" {
				mark = source().quote(value)
			}
			if mark == "" {
				mark = madeUp(value)
				t.madeUp[value] = mark
			}
			out.WriteString(t.placeVolatile(text[at:span.Start]) + mark)
			at = span.End
		}
		return out.String() + t.placeVolatile(text[at:])
	})
	return digest, t.asReplayed(reply, nil), err
}

// vectorsToKeep leaves out those of a sensitive text, since much of a text can be worked out from its vector.
func vectorsToKeep(x exchange, m *mask.Mask) *modelv1.Message {
	sensitive := func(message *modelv1.Message) bool { return len(m.Spans(message.GetText())) > 0 }
	if slices.ContainsFunc(x.request.GetMessages(), sensitive) {
		return nil
	}
	return x.reply
}

// placeOf is negative unless a value is a volatile one of the tool results.
func (t *recording) placeOf(value string) int {
	if strings.Contains(t.written, value) {
		return -1
	}
	return slices.Index(t.values, value)
}

func (t *recording) placeVolatile(text string) string {
	return recordable().ReplaceAllStringFunc(text, func(value string) string {
		if value == "«" {
			return "«»"
		}
		if i := t.placeOf(value); i >= 0 {
			return fmt.Sprintf("«%d»", i)
		}
		return value
	})
}

// outsideVolatile drops the spans that the placeholder of a volatile value hides already.
func (t *recording) outsideVolatile(text string, spans []mask.Span) []mask.Span {
	for _, match := range volatile().FindAllStringIndex(text, -1) {
		if t.placeOf(text[match[0]:match[1]]) >= 0 {
			spans = slices.DeleteFunc(spans, func(s mask.Span) bool { return s.Start >= match[0] && s.End <= match[1] })
		}
	}
	return spans
}

func (t *recording) replay(request *modelv1.ChatRequest, recorded *modelv1.Message) *modelv1.Message {
	source := sync.OnceValue(func() *quotable { return quotableOf(request, t.reference) })
	reply := rewrite(recorded, placeholder(), func(mark string) string {
		if strings.Contains(mark, "+") {
			return source().unquote(mark)
		}
		if i, err := strconv.Atoi(strings.Trim(mark, "«»")); err == nil && i < len(t.values) {
			return t.values[i]
		}
		return strings.Replace(mark, "«»", "«", 1)
	})
	if text := reply.GetText(); thinking.Strip(text) != text {
		reply.Text = thinking.Strip(text)
		t.thought[thoughtKey(reply)] = text
	}
	return reply
}

func (e *execution) replyKey(digest string) replyKey {
	return replyKey{e.scenario.GetAgent() + "/" + e.scenario.GetName(), e.event.GetRun(), digest}
}

// Chat is the router as an attempt sees it: with a recording, if the gate makes one or plays one.
func (e *execution) Chat(
	ctx context.Context,
	request *modelv1.ChatRequest,
	options ...grpc.CallOption,
) (*modelv1.ChatResponse, error) {
	if modelname.IsDummy(request.GetModel()) {
		response, err := e.Router.Chat(ctx, request, options...)
		for i, call := range response.GetMessage().GetCalls() {
			response.Message.Calls[i] = e.filled(call)
		}
		return response, err
	}
	if e.loaded.replies == nil && !e.loaded.suite.GetRecord() {
		return e.Router.Chat(ctx, request, options...)
	}
	if e.recording == nil {
		e.recording = tapeOf(e.scenario)
		e.recording.times = e.times()
	}
	asked := proto.CloneOf(request)
	if e.speaking > 1 { // Two callers may say the same, and get different replies.
		asked.Model += fmt.Sprintf(" in conversation %d", e.speaking)
	}
	if e.loaded.replies == nil {
		response, err := e.Router.Chat(ctx, request, options...)
		if err == nil {
			reply := proto.CloneOf(response.GetMessage())
			if modelapi.Embeds(request.GetOriginal()) {
				reply.ProviderData = &modelv1.ProviderData{Content: response.GetOriginal()}
			}
			e.recording.exchanges = append(e.recording.exchanges, exchange{asked, reply})
		}
		return response, err
	}
	digest, err := e.recording.steady(e.event.GetModel(), asked)
	if err != nil {
		return nil, err
	}
	recorded := e.loaded.replies[e.replyKey(digest)]
	if recorded == nil {
		return nil, status.Error(codes.FailedPrecondition, "the recording has no reply to this request; record it again")
	}
	if modelapi.Embeds(request.GetOriginal()) {
		return &modelv1.ChatResponse{Model: request.GetModel(), Original: recorded.GetProviderData().GetContent()}, nil
	}
	return &modelv1.ChatResponse{Model: request.GetModel(), Message: e.recording.replay(request, recorded)}, nil
}
