package modelrouter

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
)

// signature is what the stand-ins sign thinking with.
const signature = "c2lnbmVk"

const thinkingBlock = `{"type":"thinking","thinking":"Hm.","signature":"` + signature + `"}`

var anthropicDialect = dialect{
	name: "anthropic", path: "/v1/messages", check: checkAnthropic,
	encode: func(t turn) string {
		blocks := []string{thinkingBlock, `{"type":"text","text":` + quote(t.text) + `}`}
		stop := "end_turn"
		for _, c := range t.calls {
			blocks = append(blocks, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":%s}`, c.Id, quote(c.Tool), c.Arguments))
			stop = "tool_use"
		}
		return anthropicReply(cmp.Or(map[string]string{"stop": stop, "length": "max_tokens"}[t.finish], t.finish), blocks...)
	},
	problem: `{"type":"error","error":{"message":%q}}`,
	badCall: respond(200, anthropicReply("schema_enforcement_failed")),
	tooLong: respond(400, `{"error":{"message":"prompt is too long: 250000 tokens > 200000 maximum"}}`),
	noQuota: respond(429, `{"error":{"type":"rate_limit_error","message":"enforced_spend_limit_reached"}}`),
	limited: retryAfter,
	cached: `{"content":[],"stop_reason":"end_turn",
		"usage":{"input_tokens":400,"cache_creation_input_tokens":200,"cache_read_input_tokens":400,"output_tokens":7}}`,
	keyHeader: "Authorization",
	tool:      "tools.0", arguments: "messages.1.content.0.input", maxTokens: "max_tokens",
	sampling: map[string]string{"temperature": "", "seed": "", "top_p": ""},
}

func anthropicReply(stop string, blocks ...string) string {
	return fmt.Sprintf(
		`{"content":[%s],"stop_reason":%q,"usage":{"input_tokens":100,"output_tokens":20}}`,
		strings.Join(blocks, ","),
		stop,
	)
}

var anthropicID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func checkAnthropic(body gjson.Result) error {
	if body.Get("model").Str != "org/m" || body.Get("max_tokens").Int() < 1 || body.Get("temperature").Exists() {
		return fmt.Errorf("wrong model, no max_tokens, or a temperature")
	}
	for _, tool := range body.Get("tools").Array() {
		if !legalName.MatchString(tool.Get("name").Str) || tool.Get("input_schema.type").Str != "object" {
			return fmt.Errorf("illegal tool %s", tool.Raw)
		}
	}
	unanswered, seen := map[string]bool{}, map[string]bool{}
	for i, message := range body.Get("messages").Array() {
		blocks := message.Get("content").Array()
		if message.Get("role").Str != []string{"user", "assistant"}[i%2] || len(blocks) == 0 {
			return fmt.Errorf("an empty message, or one out of turn: %s", message.Raw)
		}
		for ; len(blocks) > 0 && unanswered[blocks[0].Get("tool_use_id").Str]; blocks = blocks[1:] {
			delete(unanswered, blocks[0].Get("tool_use_id").Str)
		}
		if len(unanswered) > 0 {
			return fmt.Errorf("results must lead the very next message: %s", message.Raw)
		}
		for _, block := range blocks {
			legal, id := false, block.Get("id").Str
			switch block.Get("type").Str {
			case "text":
				legal = strings.TrimSpace(block.Get("text").Str) != ""
			case "thinking", "redacted_thinking":
				legal = block.Raw == thinkingBlock || block.Get("data").Exists()
			case "tool_use":
				legal = anthropicID.MatchString(id) && !seen[id] && legalName.MatchString(block.Get("name").Str) &&
					block.Get("input").IsObject()
				unanswered[id], seen[id] = true, true
			}
			if !legal {
				return fmt.Errorf("illegal block %s", block.Raw)
			}
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("unanswered calls %v", unanswered)
	}
	return nil
}

func TestAnthropicThinkingGoesBackInOrderAndThePromptIsCached(t *testing.T) {
	d := anthropicDialect
	blocks := []string{
		thinkingBlock,
		`{"text":"Né ","type":"text"}`,
		`{"id":"a","input":{"n":1.10},"name":"accounts__get","type":"tool_use"}`,
		`{"type":"redacted_thinking","data":"xyz"}`,
		`{"text":"two","type":"text"}`,
		`{"id":"b","input":{},"name":"plain__name","type":"tool_use"}`,
	}
	router, s := d.start(t, respond(200, anthropicReply("tool_use", blocks...)), d.say("Done."))
	req := d.request()
	req.Tools[1].InputSchema = `{"properties":{}}`
	if got := step(t, router, req).Message; got.Text != "Né two" ||
		strings.Contains(string(got.ProviderData.Content), "1.10") {
		t.Errorf("got %v", got)
	}
	step(t, router, req)
	sent := s.requests()[1]
	if got := sent.Get("messages.1.content").Raw; got != "["+strings.Join(blocks, ",")+"]" {
		t.Errorf("sent back %s", got)
	}
	if sent.Get("cache_control.type").Str != "ephemeral" || sent.Get("system.0.cache_control.type").Str != "ephemeral" {
		t.Errorf("nothing is cached: %s", sent.Raw)
	}
}

func TestAnthropicStops(t *testing.T) {
	d := anthropicDialect
	const text, use = `{"type":"text","text":"No."}`, `{"type":"tool_use","id":"a","name":"x","input":{}}`
	for _, stop := range []string{"refusal", "stop_sequence"} {
		router, _ := d.start(t, respond(200, anthropicReply(stop, text)))
		if got := step(t, router, d.request()).Message.Text; got != "No." {
			t.Errorf("%s gave %q", stop, got)
		}
	}
	for _, stop := range []string{"refusal", "pause_turn", "model_context_window_exceeded"} {
		router, _ := d.start(t, respond(200, anthropicReply(stop, use)))
		wantFailure(t, router, d.request(), codes.OutOfRange, "cut off")
	}
	router, _ := d.start(t, d.fail(529, "Overloaded"), d.fail(400, "You have reached your specified API usage limits."))
	wantFailure(t, router, d.request(), codes.FailedPrecondition, "out of quota")
}
