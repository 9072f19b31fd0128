package upstream

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func TestATextResultIsReadAsTheSDKReadsIt(t *testing.T) {
	const usual = `{"jsonrpc":"2.0","id":"call-1","result":{"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"s"}},"content":[{"type":"text","text":"hi"}],"resultType":"complete"}}`
	for short, changes := range map[bool][][]string{
		true: {
			{}, {"hi", `\"é\u2028\ud83d\ude00\n<`}, {"hi", `\ud83d`}, {"hi", "\xff"}, {"hi", ""},
			{`"resultType":"complete"`, `"isError":true`},
			{`}]`, `},{"type":"text","text":"more"}]`}, {`{"jsonrpc"`, ` {"jsonrpc"`, `"complete"}}`, "\"complete\"}}\n"},
		},
		false: {
			{"complete", "input_required"}, {`"type":"text"`, `"type":"image"`}, {`"hi"`, `"hi","annotations":{"priority":1}`},
			{`"hi"`, `3`},
			{`"_meta":{`, `"_meta":{"own":1,`}, {`"content"`, `"structuredContent":{},"content"`},
			{`"result"`, `"error":{"code":1},"result"`},
			{`"result"`, `"method":"ping","result"`}, {`{"type":"text","text":"hi"}`, "null"},
			{`"complete"}}`, `"complete"}} x`},
			{`"call-1"`, strings.Repeat("[", 8<<20)},
		},
	} {
		for _, change := range changes {
			data := []byte(strings.NewReplacer(change...).Replace(usual))
			got := textResult(data)
			if (got != nil) != short {
				t.Errorf("%.80q: the short way is %t", change, !short)
			}
			var m message
			if got != nil &&
				(json.Unmarshal(data, &m) != nil || exact.String(got) != exact.String(&mcp.CallToolResult{Content: m.Result.Content, IsError: m.Result.IsError})) {
				t.Errorf("%q: got %s, want %s", change, exact.String(got), exact.String(m.Result))
			}
		}
	}
}
