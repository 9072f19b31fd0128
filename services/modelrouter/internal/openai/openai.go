// Package openai speaks Responses and Chat Completions, to OpenAI, Azure, Groq or any server that copies them.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const (
	// OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
	oldLimitField = "max_tokens"
	newLimitField = "max_completion_tokens"
	// statusNoCapacity is Groq's own.
	statusNoCapacity = 498
)

var (
	azureHost = lazy.Regexp(`\.azure\.(com|us|cn)$`)
	// azureMethod ends the address that Azure's portal shows for a deployment.
	azureMethod     = lazy.Regexp(`/(chat/completions|responses)/?$`)
	azureDeployment = lazy.Regexp(`/deployments/[^/]+/?$`)
)

type object = map[string]any

// Provider is one server.
type Provider struct {
	api         provider.API
	keyVariable string
	limitField  string
	defaultAPI  string
	azure       bool
	// wishes holds each wish that a model's refusal has taught.
	wishes sync.Map
}

// A wish is something that one model wants otherwise than most.
type wish struct{ model, what string }

const (
	noEncryptedReasoning = "no encrypted reasoning"
	reasoningOnEveryCall = "reasoning_content on every call"
)

func (p *Provider) wants(model, what string) bool {
	_, wanted := p.wishes.Load(wish{model, what})
	return wanted
}

// New contacts nothing. An empty key sends no credentials.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	base, host := *baseURL, strings.ToLower(baseURL.Hostname())
	p := &Provider{
		api: provider.API{Base: &base, Client: client}, keyVariable: "OPENAI_API_KEY", limitField: oldLimitField,
		defaultAPI: modelname.ChatAPI, azure: azureHost().MatchString(host) || base.Query().Has("api-version"),
	}
	if p.azure {
		base.Path, p.limitField = azureMethod().ReplaceAllString(base.Path, ""), newLimitField
	} else if strings.HasSuffix(host, ".openai.com") {
		p.defaultAPI, p.limitField = modelname.ResponsesAPI, newLimitField
	}
	// At Azure only an Entra token, which is a JWT, is a bearer's.
	if isToken := strings.HasPrefix(key, "eyJ"); key != "" && p.azure && !isToken {
		p.api.Header = http.Header{"Api-Key": {key}}
	} else if key != "" {
		p.api.Header = http.Header{"Authorization": {"Bearer " + key}}
	}
	return p
}

// NewGroq is New for Groq, whose base URL stops short of the API's path.
func NewGroq(baseURL *url.URL, key string, client *http.Client) *Provider {
	const path = "/openai/v1"
	if !strings.HasSuffix(strings.TrimSuffix(baseURL.Path, "/"), path) {
		baseURL = baseURL.JoinPath(path)
	}
	p := New(baseURL, key, client)
	p.keyVariable, p.limitField = "GROQ_API_KEY", newLimitField
	return p
}

// address is that of a method. Azure serves Responses beside its deployments, and not under one.
func (p *Provider) address(method string) *url.URL {
	base := *p.api.Base
	if p.azure && method == "responses" {
		base.Path = azureDeployment().ReplaceAllString(base.Path, "")
	}
	return base.JoinPath(method)
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*provider.Reply, error) {
	if cmp.Or(req.GetSampling().GetApi(), p.defaultAPI) == modelname.ResponsesAPI {
		return p.respond(ctx, req, onText)
	}
	model := req.GetModel()
	body := encodeRequest(req, p.limitFieldOf(model), p.wants(model, reasoningOnEveryCall))
	if onText != nil {
		body["stream"], body["stream_options"] = true, object{"include_usage": true}
	}
	watch := provider.Watch(onText, func(chunk gjson.Result) string { return textOf(chunk.Get("choices.0.delta.content")) })
	res, err := p.api.Ask(ctx, p.address("chat/completions"), body, req.GetSampling().GetExtraJson(), watch)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, model)
	}
	return res.Read(joinChunks, decodeReply)
}

func (p *Provider) respond(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*provider.Reply, error) {
	body := encodeResponsesRequest(req, !p.wants(req.GetModel(), noEncryptedReasoning))
	// Without a limit a local server would use its own, and not say when a reply has reached it.
	limit := cmp.Or(req.GetSampling().GetMaxTokens(), provider.DefaultMaxTokens)
	if body["max_output_tokens"] = limit; onText != nil {
		body["stream"] = true
	}
	res, err := p.api.Ask(ctx, p.address("responses"), body, req.GetSampling().GetExtraJson(), provider.Watch(onText, textAdded))
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, req.GetModel())
	}
	reply, err := res.Read(lastResponse, responseDecoder(limit))
	if err != nil {
		return nil, err
	}
	return p.checkContext(ctx, res, reply)
}

func (p *Provider) limitFieldOf(model string) string {
	if p.wants(model, newLimitField) {
		return newLimitField
	}
	return p.limitField
}
