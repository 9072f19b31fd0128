package openai

import (
	"errors"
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

func TestAnIncompleteItemCutsACompletedResponseOff(t *testing.T) {
	for status, whole := range map[string]bool{"completed": true, "incomplete": false} {
		reply, err := decodeResponse([]byte(`{"status": "completed", "output": [
			{"type": "function_call", "name": "pay", "arguments": "{}", "status": "` + status + `"}]}`))
		failure, _ := errors.AsType[*provider.Failure](err)
		if whole != (reply != nil) || !whole && failure.Kind != provider.CutOff {
			t.Errorf("%s gives %v and the error %v", status, reply, err)
		}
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
