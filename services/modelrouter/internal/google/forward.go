package google

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Speaks implements provider.Forwarder.
func (p *Provider) Speaks(protocol modelv1.Protocol) bool {
	return protocol == modelv1.Protocol_PROTOCOL_GEMINI || protocol == modelv1.Protocol_PROTOCOL_GEMINI_EMBEDDINGS
}

// Forward implements provider.Forwarder. The path is /VERSION/models/MODEL:METHOD.
func (p *Provider) Forward(ctx context.Context, model string, req *modelv1.Original, limit int64) (*provider.Reply, error) {
	model, err := resource(model)
	if err != nil {
		return nil, err
	}
	path, body, decode := req.GetPath(), string(req.GetBody()), decodeReply
	version, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	to := p.root.JoinPath(version, model+":"+path[strings.LastIndexByte(path, ':')+1:])
	if req.GetStream() {
		to.RawQuery = "alt=sse"
	}
	if req.GetProtocol() == modelv1.Protocol_PROTOCOL_GEMINI_EMBEDDINGS {
		decode = checkEmbeddings
	}
	if config := "generationConfig"; limit > 0 {
		if gjson.Get(body, "generation_config").Exists() {
			config = "generation_config"
		}
		body = exact.Set(body, config+".maxOutputTokens", strconv.FormatInt(limit, 10))
	}
	res, err := p.api.Forward(ctx, to, req.GetHeaders(), body)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return res.Decode(req, joinChunks, decode)
}

func joinChunks(chunks []gjson.Result) string {
	whole, parts := `{"candidates":[{}]}`, []string(nil)
	for _, chunk := range chunks {
		for _, part := range chunk.Get("candidates.0.content.parts").Array() {
			parts = append(parts, part.Raw)
		}
		for _, path := range []string{"candidates.0.finishReason", "candidates.0.finishMessage", "promptFeedback", "usageMetadata"} {
			if latest := chunk.Get(path); latest.Exists() {
				whole = exact.Set(whole, path, latest.Raw)
			}
		}
	}
	return exact.Set(whole, "candidates.0.content.parts", "["+strings.Join(parts, ",")+"]")
}

// checkEmbeddings reports no usage, since the API gives none.
func checkEmbeddings(body []byte) (*provider.Reply, error) {
	if !gjson.ValidBytes(body) || !gjson.GetBytes(body, "embedding").Exists() && !gjson.GetBytes(body, "embeddings.0").Exists() {
		return nil, provider.Fail(provider.Transient, "the reply has no embeddings: %s", body)
	}
	return &provider.Reply{Message: &modelv1.Message{}}, nil
}
