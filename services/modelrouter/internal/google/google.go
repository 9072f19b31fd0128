// Package google speaks the Gemini API.
package google

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Provider is one Gemini server.
type Provider struct {
	api provider.API
	// root stops short of the API's version.
	root *url.URL
}

// New contacts nothing.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	version := cmp.Or(os.Getenv("GOOGLE_GENAI_API_VERSION"), "v1")
	if version == "beta" {
		version = "v1beta"
	}
	api := provider.API{Base: baseURL.JoinPath(version), Client: client, Header: http.Header{"X-Goog-Api-Key": {key}}}
	return &Provider{api, baseURL}
}

// resource is a model's name in a path, which it must not be able to leave.
func resource(model string) (string, error) {
	switch {
	case strings.ContainsAny(model, `?&#%\ `) || strings.Contains(model, ".."):
		return "", provider.Fail(provider.Permanent, "%q is not the name of a Gemini model", model)
	case strings.HasPrefix(model, "models/") || strings.HasPrefix(model, "tunedModels/"):
		return model, nil
	}
	return "models/" + model, nil
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*provider.Reply, error) {
	model, err := resource(req.GetModel())
	if err != nil {
		return nil, err
	}
	body, err := encodeRequest(req)
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "%v", err)
	}
	to := p.api.Base.JoinPath(model + ":generateContent")
	if onText != nil {
		to = p.api.Base.JoinPath(model + ":streamGenerateContent")
		to.RawQuery = "alt=sse"
	}
	res, err := p.api.Ask(ctx, to, body, req.GetSampling().GetExtraJson(), provider.Watch(onText, textOf))
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return res.Read(joinChunks, decodeReply)
}

func textOf(chunk gjson.Result) (text string) {
	for _, part := range chunk.Get("candidates.0.content.parts").Array() {
		if !part.Get("thought").Bool() {
			text += part.Get("text").Str
		}
	}
	return text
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
