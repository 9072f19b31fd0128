package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/anthropic"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/google"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/openai"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// The wanted values are what each maker's Go SDK sends.
func TestRequestsAreAddressedAsTheMakersDo(t *testing.T) {
	var got string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got = fmt.Sprint(r.URL, r.Header["Authorization"], r.Header["X-Goog-Api-Key"], r.Header["Anthropic-Version"])
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL + "/gateway/")
	gemini := func(version string) provider.Provider {
		t.Setenv("GOOGLE_GENAI_API_VERSION", version)
		return google.New(base, "k", server.Client())
	}
	for _, c := range []struct {
		provider    provider.Provider
		model, want string
	}{
		{openai.New(base, "k", server.Client()), "m", "/gateway/chat/completions [Bearer k] [] []"},
		{anthropic.New(base, "k", server.Client()), "m", "/gateway/v1/messages [Bearer k] [] [2026-10-21]"},
		{gemini(""), "m", "/gateway/v1/models/m:generateContent [] [k] []"},
		{gemini("beta"), "models/m", "/gateway/v1beta/models/m:generateContent [] [k] []"},
		{gemini("v1alpha"), "tunedModels/m", "/gateway/v1alpha/tunedModels/m:generateContent [] [k] []"},
		{gemini(""), "../m", ""},
		{gemini(""), "%2e%2e/m", ""},
	} {
		got = ""
		if _, err := c.provider.Chat(t.Context(), &modelv1.ChatRequest{Model: c.model}, nil); got != c.want {
			t.Errorf("%s: got %q (%v), want %q", c.model, got, err, c.want)
		}
	}
}
