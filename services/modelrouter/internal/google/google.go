// Package google speaks the Gemini API. The SDK carries the requests. The bodies are encoded here,
// because the SDK's types pass money through floats and cannot spell skipSignature.
package google

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/genai"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Provider is one Gemini server.
type Provider struct {
	client func() (*genai.Client, error)
}

// New contacts nothing.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	return &Provider{sync.OnceValues(func() (*genai.Client, error) {
		return genai.NewClient(context.Background(), &genai.ClientConfig{
			Backend:     genai.BackendGeminiAPI, // Left open, a variable could choose Vertex AI and its search for credentials.
			APIKey:      key,
			HTTPClient:  provider.Recording(client),
			HTTPOptions: genai.HTTPOptions{BaseURL: baseURL.String()},
		})
	})}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest) (*provider.Reply, error) {
	client, clientErr := p.client()
	body, encodeErr := encodeRequest(req)
	if err := cmp.Or(clientErr, encodeErr); err != nil {
		return nil, provider.Fail(provider.Permanent, "%v", err)
	}
	res, err := provider.Exchange(ctx, func(ctx context.Context) error {
		options := &genai.HTTPOptions{ExtrasRequestProvider: func(object) object { return body }}
		_, err := client.Models.GenerateContent(ctx, req.GetModel(), nil, &genai.GenerateContentConfig{HTTPOptions: options})
		return err
	})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return decodeReply(res.Content)
}

// explain goes by the error's details, because a minute's limit and a day's have the same words.
func explain(res *provider.Response) error {
	problem := gjson.GetBytes(res.Content, "error")
	message := cmp.Or(problem.Get("message").Str, string(res.Content))
	failure := provider.StatusFailure(res.Response, message)
	if res.StatusCode == http.StatusUnauthorized || problem.Get(`details.#(reason=="API_KEY_INVALID")`).Exists() {
		return provider.KeyFailure(res.Response, "GOOGLE_API_KEY or GEMINI_API_KEY")
	}
	if strings.Contains(message, "exceeds the maximum number of tokens") {
		return failure.Reclass(provider.CutOff)
	}
	for _, detail := range problem.Get("details").Array() {
		if detail.Get(`violations.#(quotaId%"*PerDay*")`).Exists() {
			return failure.Reclass(provider.Quota)
		}
		if delay, err := time.ParseDuration(detail.Get("retryDelay").Str); err == nil {
			failure.RetryAfter = delay
		}
	}
	return failure
}
