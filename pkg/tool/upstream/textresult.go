package upstream

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/segmentio/encoding/json"
)

// largestText bounds the depth of nesting, which this parser does not.
const largestText = 16 << 10

// textResult reads the usual answer, which has only plain texts, in a fraction of the SDK's time. It
// returns nil for a message with anything more.
func textResult(data []byte) *mcp.CallToolResult {
	if len(data) > largestText {
		return nil
	}
	var m struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Result  struct {
			Content []struct {
				Type string `json:"type"`
				Text string `json:"text"`
			} `json:"content"`
			IsError bool   `json:"isError"`
			Type    string `json:"resultType"`
			Meta    struct {
				Server json.RawMessage `json:"io.modelcontextprotocol/serverInfo"`
			} `json:"_meta"`
		} `json:"result"`
	}
	rest, err := json.Parse(data, &m, json.DisallowUnknownFields|json.DontMatchCaseInsensitiveStructFields|json.DontCopyRawMessage)
	if err != nil || len(rest) > 0 || len(m.Result.Content) == 0 || m.Result.Type != "" && m.Result.Type != "complete" {
		return nil
	}
	result := &mcp.CallToolResult{IsError: m.Result.IsError}
	for _, part := range m.Result.Content {
		if part.Type != "text" {
			return nil
		}
		result.Content = append(result.Content, &mcp.TextContent{Text: part.Text})
	}
	return result
}
