// Package anthropic speaks the Messages API. Schemas, arguments and thinking blocks keep their exact bytes.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const apiVersion = "2026-10-21"

// Provider is one Messages server.
type Provider struct{ api provider.API }

// New contacts nothing.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	return &Provider{
		provider.API{
			Base:   baseURL,
			Client: client,
			Header: http.Header{"Authorization": {"Bearer " + key}, "Anthropic-Version": {apiVersion}},
		},
	}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*provider.Reply, error) {
	body := encodeRequest(req)
	if onText != nil {
		body["stream"] = true
	}
	watch := provider.Watch(onText, func(event gjson.Result) string {
		return event.Get("content_block.text").Str + event.Get("delta.text").Str
	})
	res, err := p.api.Ask(ctx, p.api.Base.JoinPath("v1/messages"), body, req.GetSampling().GetExtraJson(), watch)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return res.Read(joinEvents, decodeReply)
}

// outOfMoney matches the 400s for an empty balance and for a limit that the account set itself.
var outOfMoney = lazy.Regexp(`credit balance|usage limit|spend limit`)

func explain(res *provider.Response) error {
	detail := cmp.Or(gjson.GetBytes(res.Content, "error.message").Str, string(res.Content))
	failure := provider.StatusFailure(res.Response, detail)
	switch {
	case res.StatusCode == http.StatusUnauthorized:
		return provider.KeyFailure(res.Response, "ANTHROPIC_API_KEY")
	case res.StatusCode == http.StatusTooManyRequests && res.Header.Get("Retry-After") == "": // The monthly cap.
		return failure.Reclass(provider.Quota)
	case res.StatusCode == http.StatusBadRequest && outOfMoney().MatchString(detail):
		return failure.Reclass(provider.Quota)
	case res.StatusCode == http.StatusRequestEntityTooLarge || strings.Contains(detail, "prompt is too long") ||
		strings.Contains(detail, "exceed context limit"):
		return failure.Reclass(provider.CutOff)
	}
	return failure
}
