package signin

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
)

const (
	askLimit = 5 * time.Second
	// The provider's keys are read again after keysFresh, so that one it has withdrawn stops working.
	// While it cannot be reached they are used until keysStale.
	keysFresh = 5 * time.Minute
	keysStale = time.Hour
)

var errProviderDown = status.Error(codes.Unavailable, "the sign-in provider cannot be reached; the server's log says why")

// A Provider is safe for concurrent use. It is first contacted when it is needed, so a server starts without it.
type Provider struct {
	Config
	client *http.Client

	mu            sync.Mutex
	found         *discovery
	foundAt, next time.Time
}

// A discovery is what the provider says of itself.
type discovery struct {
	*oidc.Provider
	verifier *oidc.IDTokenVerifier
}

// New returns nil if no provider is set.
func New(cfg Config) *Provider {
	if cfg.Issuer == "" {
		return nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = loopback.Redirect(transport.DialContext)
	return &Provider{Config: cfg, client: &http.Client{Transport: transport, Timeout: askLimit}}
}

func (p *Provider) discover() (*discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.next) {
		p.refresh()
	}
	if time.Since(p.foundAt) > keysStale {
		return nil, errProviderDown
	}
	return p.found, nil
}

func (p *Provider) refresh() {
	found, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.Issuer)
	if err != nil {
		slog.Error("the sign-in provider cannot be read", "issuer", p.Issuer, "error", err)
		if p.next = time.Now().Add(time.Second); time.Since(p.foundAt) < keysStale {
			p.next = time.Now().Add(time.Minute)
		}
		return
	}
	// A token with an unknown key makes the verifier read the keys, and any stranger can send one.
	keys := &http.Client{Timeout: askLimit, Transport: paced{p.client.Transport, rate.NewLimiter(1, 3)}}
	verifier := found.VerifierContext(oidc.ClientContext(context.Background(), keys), &oidc.Config{SkipClientIDCheck: true})
	p.found, p.foundAt, p.next = &discovery{found, verifier}, time.Now(), time.Now().Add(keysFresh)
}

type paced struct {
	next    http.RoundTripper
	limiter *rate.Limiter
}

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}

// verify checks a token's signature, issuer and expiry. The caller must check its audience.
func (p *Provider) verify(ctx context.Context, raw string) (*oidc.IDToken, error) {
	found, err := p.discover()
	if err != nil {
		return nil, err
	}
	token, err := found.verifier.Verify(ctx, raw)
	switch {
	case err == nil:
		return token, nil
	case strings.Contains(err.Error(), "signature: fetching keys"): // The library gives this error no type.
		slog.Error("the sign-in provider's keys cannot be read", "issuer", p.Issuer, "error", err)
		return nil, errProviderDown
	}
	return nil, status.Errorf(codes.Unauthenticated, "the provider's token is not valid: %.200s", err)
}

// UnmarshalJSON keeps every digit of a number, which may be a caller's id.
func (c *claims) UnmarshalJSON(text []byte) error {
	*c = exact.Object(string(text))
	return nil
}
