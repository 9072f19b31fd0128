package openai

import (
	"net/http"
	"testing"

	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

func TestContentMayBeAListOfParts(t *testing.T) {
	reply, err := decodeReply([]byte(`{"choices": [{"finish_reason": "stop", "message": {"content": [
		{"type": "thinking", "text": "Hm."}, {"type": "text", "text": "It is "}, {"type": "text", "text": "yours."}]}}]}`))
	if err != nil || reply.Message.GetText() != "It is yours." {
		t.Errorf("got %v and the error %v", reply, err)
	}
}

func TestACallThatOllamaCannotParseIsNoOutage(t *testing.T) {
	for detail, malformed := range map[string]bool{
		"failed to parse JSON: unexpected end": true, "XML syntax error on line 1": true, "the runner has stopped": false,
	} {
		body := []byte(`{"error": {"message": "` + detail + `"}}`)
		failed := &http.Response{StatusCode: http.StatusInternalServerError}
		reply, _ := (&Provider{}).explain(&provider.Response{Response: failed, Content: body}, "qwen3")
		if (reply != nil) != malformed {
			t.Errorf("%s gives %v", detail, reply)
		}
	}
}
