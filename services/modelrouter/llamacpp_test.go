package modelrouter

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// The stand-in answers as build 9222 does. Its model would say 30 tokens after 100, and a request's limit replaces its own, of 12.
func TestAReplyThatALocalServerCutsAtItsOwnLimitIsNotWhole(t *testing.T) {
	for _, tc := range []struct {
		context int64
		listed  bool
		code    codes.Code
		text    string
	}{
		{131, true, codes.OK, ""},
		{120, true, codes.OutOfRange, "context of 120 tokens"},
		{131, false, codes.FailedPrecondition, "Chat Completions"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Server", "llama.cpp")
			if r.Method == http.MethodGet && r.URL.Path == "/v1/models" {
				if tc.listed {
					_, _ = fmt.Fprintf(w, `{"data":[{"id":"m","meta":{"n_ctx":%d}}]}`, tc.context)
				}
				return
			}
			body, _ := io.ReadAll(r.Body)
			limit := max(12, gjson.GetBytes(body, "max_output_tokens").Int())
			_, _ = fmt.Fprintf(w, `{"status":"completed","usage":{"input_tokens":100,"output_tokens":%d},`+
				`"output":[{"type":"message","content":[{"text":"Once upon a"}]}]}`, min(30, limit, tc.context-100))
		}))
		defer server.Close()
		router := open(t, configFor(t, server.URL))
		for _, original := range []*modelv1.Original{nil, {Protocol: modelv1.Protocol_PROTOCOL_RESPONSES, Body: []byte("{}")}} {
			req := responsesDialect.request()
			req.Price, req.Original = &modelv1.Price{Input: "0", Output: "0"}, original
			if tc.code != codes.OK {
				wantFailure(t, router, req, tc.code, tc.text)
			} else if res, err := router.Chat(t.Context(), req); res.GetUsage().GetOutputTokens() != 30 {
				t.Errorf("got %v, %v", res, err)
			}
		}
	}
}
