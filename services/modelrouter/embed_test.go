package modelrouter

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func embedConfig(t *testing.T, handle http.HandlerFunc) Config {
	s := httptest.NewServer(handle)
	t.Cleanup(s.Close)
	return configFor(t, s.URL)
}

func TestGoogleEmbeds(t *testing.T) {
	router := open(t, embedConfig(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		texts := gjson.GetBytes(body, "requests.#.content.parts.0.text").Raw
		if r.URL.Path != "/v1/models/e:batchEmbedContents" || r.Header.Get("X-Goog-Api-Key") != testKey ||
			texts != `["a","b"]` {
			t.Errorf("%s %s", r.URL, body)
		}
		respond(200, `{"embeddings":[{"values":[1,0]},{"values":[0,0.5]}]}`)(w, r)
	}))
	res, err := router.Embed(t.Context(), &modelv1.EmbedRequest{Model: "google/e", Texts: []string{"a", "b"}})
	if err != nil || len(res.Vectors) != 2 || !slices.Equal(res.Vectors[1].Values, []float32{0, 0.5}) ||
		res.Usage.CostNanoUsd == 0 {
		t.Errorf("%v %v", res, err)
	}
}

func TestEmbeddingFailures(t *testing.T) {
	for name, c := range map[string]struct {
		model string
		reply http.HandlerFunc
		want  codes.Code
	}{
		"too long":        {"openai/e", respond(400, `{"error":{"message":"This model's maximum context length is 8192 tokens"}}`), codes.OutOfRange},
		"one too long":    {"openai/e", respond(400, `{"error":{"message":"Invalid 'input[3]': maximum input length is 8192 tokens."}}`), codes.OutOfRange},
		"too long, again": {"google/e", respond(400, `{"error":{"message":"The input exceeds the maximum number of tokens"}}`), codes.OutOfRange},
		"a vector short":  {"google/e", respond(200, `{"embeddings":[]}`), codes.FailedPrecondition},
		"down":            {"google/e", respond(503, `{}`), codes.Unavailable},
	} {
		_, err := open(t, embedConfig(t, c.reply)).Embed(t.Context(), &modelv1.EmbedRequest{Model: c.model, Texts: []string{"a"}})
		if status.Code(err) != c.want {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestEmbeddingsNeverPassTheCap(t *testing.T) {
	var sent atomic.Int64
	cfg := embedConfig(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Add(1)
		respond(200, `{"data":[{"index":0,"embedding":[1]}],"usage":{"prompt_tokens":1000}}`)(w, r)
	})
	cfg.BudgetNanoUSD = new(int64(10 * cent))
	router := open(t, cfg)
	var calls sync.WaitGroup
	for range 32 {
		calls.Go(func() { // Each costs a cent.
			_, err := router.Embed(
				t.Context(),
				&modelv1.EmbedRequest{Model: "openai/e", Texts: []string{"a"}, Price: &modelv1.Price{Input: "10", Output: "0"}},
			)
			if err != nil && !strings.Contains(err.Error(), "cap of $0.1 ") {
				t.Error(err)
			}
		})
	}
	if calls.Wait(); sent.Load() != 9 {
		t.Errorf("%d calls were sent, and a tenth could have cost more than the last cent", sent.Load())
	}
}
