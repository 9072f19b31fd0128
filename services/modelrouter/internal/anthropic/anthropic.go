// Package anthropic speaks the Messages API. The SDK carries the requests. The bodies are encoded
// here, so that schemas, arguments and thinking blocks keep their exact bytes.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Provider is one Messages server.
type Provider struct {
	// post stands in for the sdk.Client, which as a field would link the whole SDK into the program.
	post func(ctx context.Context, path string, body, result any, options ...option.RequestOption) error
}

// New contacts nothing.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	// sdk.NewClient would look for credentials in the environment and in files.
	return &Provider{(&sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(baseURL.String()),
		option.WithAPIKey(key),
		option.WithHTTPClient(provider.Recording(client)),
		option.WithMaxRetries(0),
		option.WithoutOpenTelemetry(),
	}}).Post}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest) (*provider.Reply, error) {
	request, err := encodeRequest(req)
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "encode the request: %v", err)
	}
	res, err := provider.Exchange(ctx, func(ctx context.Context) error {
		return p.post(ctx, "v1/messages", request, nil)
	})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return decodeReply(res.Content)
}

// outOfMoney matches the 400s for an empty balance and for a limit that the account set itself.
var outOfMoney = regexp.MustCompile(`credit balance|usage limit|spend limit`)

func explain(res *provider.Response) error {
	detail := cmp.Or(gjson.GetBytes(res.Content, "error.message").Str, string(res.Content))
	failure := provider.StatusFailure(res.Response, detail)
	switch {
	case res.StatusCode == http.StatusUnauthorized:
		return provider.KeyFailure(res.Response, "ANTHROPIC_API_KEY")
	case res.StatusCode == http.StatusTooManyRequests && res.Header.Get("Retry-After") == "": // The monthly cap.
		return failure.Reclass(provider.Quota)
	case res.StatusCode == http.StatusBadRequest && outOfMoney.MatchString(detail):
		return failure.Reclass(provider.Quota)
	case res.StatusCode == http.StatusRequestEntityTooLarge || strings.Contains(detail, "prompt is too long") ||
		strings.Contains(detail, "exceed context limit"):
		return failure.Reclass(provider.CutOff)
	}
	return failure
}
