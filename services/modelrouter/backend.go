package modelrouter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/anthropic"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/google"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ollama"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/openai"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/retry"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/slots"
)

// A backend is a provider with its limits.
type backend struct {
	provider provider.Provider
	// unusable says which setting is missing, if one is.
	unusable error
	address  *url.URL
	key      string
	// free means that no bill comes, even if a project states a price.
	free               bool
	chargesCacheWrites bool
	timeout            time.Duration
	client             *http.Client
	slots              *slots.Pool
}

// providers is the table of real providers.
var providers = map[string]func(Config) *backend{
	modelname.Ollama: func(cfg Config) *backend {
		host := cmp.Or(cfg.OllamaHost, &url.URL{Scheme: "http", Host: "127.0.0.1:" + ollamaPort})
		b := newBackend(cfg, host, defaultOllamaConcurrency)
		b.provider, b.free = ollama.New(host, b.client), true
		return b
	},
	modelname.OpenAI: func(cfg Config) *backend {
		if cfg.OpenAI == (Endpoint{}) {
			return lacking("OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs no key")
		}
		b := hosted(cfg, cfg.OpenAI, "api.openai.com", "/v1", openai.New)
		b.chargesCacheWrites = true
		return b
	},
	modelname.Groq: func(cfg Config) *backend {
		if cfg.Groq.Key == "" {
			return lacking("GROQ_API_KEY")
		}
		return hosted(cfg, cfg.Groq, "api.groq.com", "", openai.NewGroq)
	},
	modelname.Anthropic: func(cfg Config) *backend {
		if cfg.Anthropic.Key == "" {
			return lacking("ANTHROPIC_API_KEY")
		}
		b := hosted(cfg, cfg.Anthropic, "api.anthropic.com", "", anthropic.New)
		b.chargesCacheWrites = true
		return b
	},
	modelname.Google: func(cfg Config) *backend {
		if cfg.Google.Key == "" {
			return lacking("GOOGLE_API_KEY or GEMINI_API_KEY")
		}
		return hosted(cfg, cfg.Google, "generativelanguage.googleapis.com", "", google.New)
	},
}

func lacking(setting string) *backend { return &backend{unusable: errors.New("set " + setting)} }

func hosted[P provider.Provider](
	cfg Config,
	at Endpoint,
	host, path string,
	open func(*url.URL, string, *http.Client) P,
) *backend {
	baseURL := cmp.Or(at.BaseURL, &url.URL{Scheme: "https", Host: host, Path: path})
	b := newBackend(cfg, baseURL, defaultHostedConcurrency)
	b.provider, b.key = open(baseURL, at.Key, b.client), at.Key
	return b
}

func newBackend(cfg Config, address *url.URL, concurrency int) *backend {
	concurrency = cmp.Or(cfg.Concurrency, concurrency)
	return &backend{
		address: address,
		timeout: cmp.Or(cfg.Timeout, defaultTimeout),
		client:  provider.NewHTTPClient(concurrency),
		slots:   slots.New(concurrency),
	}
}

// send makes one try. A request that never had a connection cannot have been billed.
func (b *backend) send(
	ctx context.Context,
	ask func(context.Context) (*provider.Reply, error),
) (reply *provider.Reply, connected bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	var gotConn atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { gotConn.Store(true) }}
	reply, err = ask(httptrace.WithClientTrace(ctx, trace))
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w (SHIPYARD_MODEL_TIMEOUT is %s)", retry.ErrTimeout, b.timeout)
	} else if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err // The rest repeats the address.
	}
	return reply, gotConn.Load(), err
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
