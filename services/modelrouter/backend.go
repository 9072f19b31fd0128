package modelrouter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ollama"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/openai"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/retry"
)

// A backend is a provider with its limits.
type backend struct {
	provider provider.Provider
	// unusable says which setting is missing, if one is.
	unusable error
	address  string
	key      string
	free     bool
	timeout  time.Duration
	slots    chan struct{}
}

// newBackends is the table of real providers.
func newBackends(cfg Config) map[string]*backend {
	return map[string]*backend{
		modelname.Ollama: newOllama(cfg),
		modelname.OpenAI: newOpenAI(cfg),
	}
}

func newBackend(cfg Config, address *url.URL, concurrency int) *backend {
	return &backend{
		address: address.String(),
		timeout: cmp.Or(cfg.Timeout, defaultTimeout),
		slots:   make(chan struct{}, cmp.Or(cfg.Concurrency, concurrency)),
	}
}

func newOllama(cfg Config) *backend {
	host := cmp.Or(cfg.OllamaHost, &url.URL{Scheme: "http", Host: "127.0.0.1:" + ollamaPort})
	b := newBackend(cfg, host, defaultOllamaConcurrency)
	b.provider, b.free = ollama.New(host, provider.NewHTTPClient(cap(b.slots))), true
	return b
}

func newOpenAI(cfg Config) *backend {
	if cfg.OpenAIBaseURL == nil && cfg.OpenAIKey == "" {
		return &backend{unusable: errors.New("set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs no key")}
	}
	baseURL := cmp.Or(cfg.OpenAIBaseURL, &url.URL{Scheme: "https", Host: "api.openai.com", Path: "/v1"})
	b := newBackend(cfg, baseURL, defaultOpenAIConcurrency)
	b.provider, b.key = openai.New(baseURL, cfg.OpenAIKey, provider.NewHTTPClient(cap(b.slots))), cfg.OpenAIKey
	return b
}

// try holds a slot for one try only, so a call that is backing off delays nobody.
func (b *backend) try(ctx context.Context, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	res, err := b.provider.Chat(ctx, req)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w (SHIPYARD_MODEL_TIMEOUT is %s)", retry.ErrTimeout, b.timeout)
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return nil, transport.Err // The rest repeats the address.
	}
	return res, err
}

// maxCause keeps a proxy's error page from flooding a report.
const maxCause = 500

// describe gives the cause as one short line of printable text, without the key.
func (b *backend) describe(err error) string {
	cause := err.Error()
	if b.key != "" {
		cause = strings.ReplaceAll(cause, b.key, "[key]")
	}
	if len(cause) > maxCause {
		cause = cause[:maxCause] + "..."
	}
	// Map also replaces invalid UTF-8.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, cause)
}
