package modelrouter

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const (
	defaultTimeout    = 5 * time.Minute
	defaultRetryDelay = 250 * time.Millisecond
	defaultBudget     = 8_000_000_000
	// Ollama answers one request at a time by default, so more would only wait out their timeouts there.
	defaultOllamaConcurrency = 2
	defaultHostedConcurrency = 64
	ollamaPort               = "11434"
)

// Config says where the providers are and how hard to press them. A zero field means its default.
type Config struct {
	// Home is the folder that holds the ledger of spend and rate limits, unless PostgresURL is set.
	// With neither, a call that needs the ledger fails.
	Home string
	// PostgresURL is the database that holds the ledger, for replicas that share no folder.
	PostgresURL string
	// BudgetNanoUSD caps the spend of one UTC day.
	BudgetNanoUSD *int64
	// RequestsPerMinute and TokensPerMinute are keyed by PROVIDER or PROVIDER/MODEL.
	RequestsPerMinute, TokensPerMinute map[string]int

	OllamaHost                      *url.URL
	OpenAI, Groq, Anthropic, Google Endpoint
	// Timeout bounds one try, not counting its wait for a turn.
	Timeout time.Duration
	// Concurrency bounds the calls in flight to each provider.
	Concurrency int
	// RetryDelay is the first wait of the back-off.
	RetryDelay time.Duration
}

// An Endpoint is where a hosted provider is, and the key to it.
type Endpoint struct {
	BaseURL *url.URL
	Key     string
}

// ConfigFromEnv reads the variables that docs/reference/models.md lists, and reports every bad one.
// It leaves Home and PostgresURL to the caller.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	var cfg Config
	key := func(name string) string { return strings.TrimSpace(getenv(name)) }
	cfg.OpenAI.Key = key("OPENAI_API_KEY")
	cfg.Groq.Key = key("GROQ_API_KEY")
	cfg.Anthropic.Key = key("ANTHROPIC_API_KEY")
	cfg.Google.Key = cmp.Or(key("GOOGLE_API_KEY"), key("GEMINI_API_KEY"), key("GOOGLE_GENERATIVE_AI_API_KEY"))
	err := errors.Join(
		read(getenv, "OLLAMA_HOST", parseOllamaHost, &cfg.OllamaHost),
		read(getenv, "OPENAI_BASE_URL", parseOpenAIURL, &cfg.OpenAI.BaseURL),
		read(getenv, "GROQ_BASE_URL", parseURL, &cfg.Groq.BaseURL),
		read(getenv, "ANTHROPIC_BASE_URL", parseURL, &cfg.Anthropic.BaseURL),
		read(getenv, "GOOGLE_GEMINI_BASE_URL", parseURL, &cfg.Google.BaseURL),
		read(getenv, "SHIPYARD_MODEL_TIMEOUT", parseTimeout, &cfg.Timeout),
		read(getenv, "SHIPYARD_MODEL_CONCURRENCY", parseCount, &cfg.Concurrency),
		read(getenv, "SHIPYARD_MODEL_RPM", parseLimits, &cfg.RequestsPerMinute),
		read(getenv, "SHIPYARD_MODEL_TPM", parseLimits, &cfg.TokensPerMinute),
		read(getenv, "SHIPYARD_BUDGET_USD", parseBudget, &cfg.BudgetNanoUSD),
	)
	return cfg, err
}

func read[T any](getenv func(string) string, name string, parse func(string) (T, error), into *T) (err error) {
	text := strings.TrimSpace(getenv(name))
	if text == "" {
		return nil
	}
	if *into, err = parse(text); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("is %q, want a duration such as 90s or 5m", text)
	}
	return timeout, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("is %q, want a whole number, 1 or more", text)
	}
	return n, nil
}

func parseBudget(text string) (*int64, error) {
	dollars, ok := parseDollars(text)
	if !ok {
		return nil, fmt.Errorf("is %q, want US dollars for a day, such as 8 or 0.50", text)
	}
	return new(toNano(dollars.Shift(9).Floor())), nil
}

func parseLimits(text string) (map[string]int, error) {
	limits := map[string]int{}
	for item := range strings.SplitSeq(text, ",") {
		name, number, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		limit, err := parseCount(strings.TrimSpace(number))
		if err != nil {
			return nil, fmt.Errorf("has %q, want a list such as groq=30,openai/gpt-4o=500", item)
		}
		if _, isProvider := providers[name]; !isProvider {
			if _, _, err := modelname.Parse(name); err != nil || modelname.IsDummy(name) {
				return nil, fmt.Errorf("names %q, which is neither a real provider nor one's PROVIDER/MODEL", name)
			}
		}
		if limits[name] != 0 {
			return nil, fmt.Errorf("names %q twice", name)
		}
		limits[name] = limit
	}
	return limits, nil
}

// parseURL never quotes its input, which may hold a secret. What it accepts is safe to show.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("is not an http:// or https:// address")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("may not hold a user, password, query or fragment")
	}
	return u, nil
}

var azureVersion = lazy.Regexp(`\?(api-version=[\w.-]{1,40})$`)

// parseOpenAIURL takes the one query that Azure needs.
func parseOpenAIURL(text string) (*url.URL, error) {
	u, err := parseURL(azureVersion().ReplaceAllString(text, ""))
	if version := azureVersion().FindStringSubmatch(text); err == nil && version != nil {
		u.RawQuery = version[1]
	}
	return u, err
}

// parseOllamaHost takes Ollama's own short forms too: host, host:port and :port.
func parseOllamaHost(text string) (*url.URL, error) {
	if strings.Contains(text, "://") {
		return parseURL(text)
	}
	if net.ParseIP(text) != nil {
		text = net.JoinHostPort(text, ollamaPort)
	}
	u, err := parseURL("http://" + text)
	if err != nil {
		return nil, err
	}
	u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), ollamaPort))
	return u, nil
}
