package modelapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func read(history *History, path, body string) (*Request, error) {
	return Read(httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), history)
}

func spell(r *Request) (text string) {
	for _, message := range r.Messages {
		text += fmt.Sprintf("%d %s%s", message.GetRole(), message.GetTool(), message.GetText())
		for _, call := range message.GetCalls() {
			text += call.GetTool() + call.GetArguments()
		}
		text += "|"
	}
	return text
}

func TestEachProtocolReadsAsOneConversation(t *testing.T) {
	for path, body := range map[string]string{
		"/v1/chat/completions": `{"model":"m","n":1,"tools":[{"function":{"name":"pay","strict":false}}],"messages":[
			{"role":"developer","content":"Rule"},{"role":"user","content":[{"type":"text","text":"Hi"}]},
			{"role":"assistant","content":"On it","tool_calls":[{"id":"c","function":{"name":"pay","arguments":"{\"n\":1}"}}]},
			{"role":"tool","tool_call_id":"c","content":"{\"ok\":1}"}]}`,
		"/v1/responses": `{"model":"m","include":[],"instructions":"Rule","tools":[{"type":"function","name":"pay"}],"input":[
			{"role":"user","content":"Hi"},{"type":"reasoning"},{"role":"assistant","content":[{"type":"output_text","text":"On it"}]},
			{"type":"function_call","call_id":"c","name":"pay","arguments":"{\"n\":1}"},
			{"type":"function_call_output","call_id":"c","output":"{\"ok\":1}"}]}`,
		"/v1/messages": `{"model":"m","max_tokens":9,"system":"Rule","tools":[{"name":"pay","input_schema":{}}],"messages":[
			{"role":"user","content":"Hi"},{"role":"assistant","content":[{"type":"thinking"},{"type":"text","text":"On it"},
			{"type":"tool_use","id":"c","name":"pay","input":{"n": 1}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"{\"ok\":1}"}]}]}]}`,
		"/v1beta/models/m:generateContent": `{"systemInstruction":{"parts":[{"text":"Rule"}]},
			"tools":[{"functionDeclarations":[{"name":"pay"}]}],"contents":[{"role":"user","parts":[{"text":"Hi"}]},
			{"role":"model","parts":[{"text":"On it"},{"functionCall":{"name":"pay","args":{"n":1}}}]},
			{"role":"user","parts":[{"functionResponse":{"name":"pay","response":{"ok":1}}}]}]}`,
	} {
		t.Run(path, func(t *testing.T) {
			const want = `1 Rule|2 Hi|3 On itpay{"n":1}|4 pay{"ok":1}|`
			r, err := read(NewHistory(), path, body)
			if err != nil || spell(r) != want || len(r.Tools) != 1 || len(r.Original.GetUntranslatable()) > 0 {
				t.Fatalf("read %s, losing %v: %v", spell(r), r.Original.GetUntranslatable(), err)
			}
			r.Show(r.Results[0], `{"error":"late"}`)
			again, err := read(NewHistory(), path, string(r.Original.GetBody()))
			if err != nil || spell(again) != strings.Replace(want, `{"ok":1}`, `{"error":"late"}`, 1) {
				t.Errorf("the provider would get %s: %v", r.Original.GetBody(), err)
			}
		})
	}
}

func TestWhatTranslationWouldLoseIsNamed(t *testing.T) {
	r, err := read(
		NewHistory(),
		"/v1/chat/completions",
		`{"model":"m","stop":["x"],"parallel_tool_calls":false,"reasoning_effort":"low",
		"tools":[{"function":{"name":"pay","strict":true}}],"messages":[{"role":"user","content":[{"type":"image_url"}]}]}`,
	)
	want := []string{"stop", "parallel_tool_calls", "reasoning_effort", "content of type image_url", "strict"}
	if err != nil || !slices.Equal(r.Original.GetUntranslatable(), want) {
		t.Errorf("it would lose %q: %v", r.Original.GetUntranslatable(), err)
	}
}

func TestWhatAGateCouldNotSeeIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"/v1/responses", `{"tools":[{"type":"mcp"}]}`, `type "mcp"`},
		{"/v1/responses", `{"background":true}`, "background"},
		{"/v1/responses", `{"previous_response_id":"other"}`, "outside the attempt"},
		{"/v1/messages", `{"mcp_servers":[{}]}`, `type "mcp"`},
		{"/v1beta/models/m:generateContent", `{"tools":[{"googleSearch":{}}]}`, "googleSearch"},
		{"/v1/chat/completions", `{"n":2,"tools":[{"function":{}}]}`, "several choices"},
		{"/v1/chat/completions", `[]`, "not a JSON object"},
		{"/v1/files", `{}`, "is not served"},
	} {
		if _, err := read(NewHistory(), c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %s: %v", c[0], c[1], err)
		}
	}
}

func TestResponsesMayReferToEarlierOnes(t *testing.T) {
	history := NewHistory()
	r, _ := read(history, "/v1/responses", `{"model":"m","input":"Hi"}`)
	reply := gjson.ParseBytes(r.Answer(&modelv1.ChatResponse{Message: &modelv1.Message{
		Role: assistant, Calls: []*modelv1.ToolCall{{Id: "c", Tool: "pay", Arguments: "{}"}},
	}}))
	const result = `{"type":"function_call_output","call_id":"c","output":"ok"}`
	for _, body := range []string{
		fmt.Sprintf(`{"previous_response_id":%s,"input":[%s]}`, reply.Get("id").Raw, result),
		fmt.Sprintf(`{"input":[{"role":"user","content":"Hi"},{"type":"item_reference","id":%s},%s]}`, reply.Get("output.0.id").Raw, result),
	} {
		if next, err := read(history, "/v1/responses", body); err != nil || spell(next) != "2 Hi|3 pay{}|4 payok|" {
			t.Errorf("%s reads as %s: %v", body, spell(next), err)
		}
	}
}

func TestAThreadOfMessagesKeepsItsToolsAndItsConversation(t *testing.T) {
	history := NewHistory()
	r, _ := read(history, "/v1/messages", `{"stream":true,"thread":{"type":"create"},"system":"Rule",
		"tools":[{"name":"pay","input_schema":{}}],"messages":[{"role":"user","content":"Hi"}]}`)
	stream := string(r.Answer(&modelv1.ChatResponse{Message: &modelv1.Message{
		Role: assistant, Calls: []*modelv1.ToolCall{{Id: "c", Tool: "pay", Arguments: "{}"}},
	}}))
	next, err := read(history, "/v1/messages", fmt.Sprintf(`{"thread":{"type":"continue","previous_message_id":%s},
		"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}]}`,
		gjson.Get(stream[strings.Index(stream, "{"):], "message.id").Raw))
	if err != nil || spell(next) != "1 Rule|2 Hi|3 pay{}|4 payok|" || len(next.Tools) != 1 {
		t.Errorf("it reads as %s with %v: %v", spell(next), next.Tools, err)
	}
}
