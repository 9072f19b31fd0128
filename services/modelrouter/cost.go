package modelrouter

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ledger"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const (
	// maxExponent refuses a price such as 1e999999999, which would take minutes to add up.
	maxExponent = 30
	// Servers add tokens of their own: a preamble on tools, and markers around each item.
	preambleTokens = 1024
	itemTokens     = 32
)

// rates are US dollars for a million tokens.
type rates struct{ input, cachedInput, output decimal.Decimal }

var (
	// cautiousRates are charged for a paid model that has no price.
	cautiousRates = rates{decimal.NewFromInt(5), decimal.NewFromInt(5), decimal.NewFromInt(25)}
	// cacheWriteFactor is OpenAI's, and Anthropic's for its five-minute cache.
	cacheWriteFactor = decimal.New(125, -2)
)

func parseRates(price *modelv1.Price) (rates, error) {
	input, inputErr := parseRate("input", price.GetInput())
	output, outputErr := parseRate("output", price.GetOutput())
	cached, cachedErr := parseRate("cached_input", cmp.Or(price.GetCachedInput(), price.GetInput()))
	return rates{input, cached, output}, errors.Join(cmp.Or(inputErr, cachedErr), outputErr)
}

func parseRate(name, text string) (decimal.Decimal, error) {
	rate, ok := parseDollars(text)
	if !ok {
		return decimal.Zero, fmt.Errorf("its %s price is %q, want US dollars for a million tokens, such as 0.15", name, text)
	}
	return rate, nil
}

func parseDollars(text string) (decimal.Decimal, bool) {
	d, err := decimal.NewFromString(text)
	return d, err == nil && !d.IsNegative() && d.Exponent() <= maxExponent && d.Exponent() >= -maxExponent
}

func toNano(whole decimal.Decimal) int64 {
	return decimal.Min(whole, decimal.NewFromInt(ledger.MaxAmount)).IntPart()
}

func (r rates) free() bool { return r.input.IsZero() && r.cachedInput.IsZero() && r.output.IsZero() }

// cost is in billionths of a dollar, rounded up.
func (r rates) cost(u provider.Usage) int64 {
	input := decimal.NewFromInt(u.InputTokens - u.CachedInputTokens - u.CacheWriteTokens)
	if u.CacheWriteTokens > 0 {
		input = input.Add(cacheWriteFactor.Mul(decimal.NewFromInt(u.CacheWriteTokens)))
	}
	microUSD := r.input.Mul(input).
		Add(r.cachedInput.Mul(decimal.NewFromInt(u.CachedInputTokens))).
		Add(r.output.Mul(decimal.NewFromInt(u.OutputTokens)))
	return toNano(microUSD.Shift(3).Ceil())
}

// worstCase is the dearest usage that an encoded request can have. No token is shorter than a byte.
func (r rates) worstCase(req *modelv1.ChatRequest, chargesCacheWrites bool) provider.Usage {
	items := len(req.Messages) + len(req.Tools)
	for _, message := range req.Messages {
		items += len(message.Calls)
	}
	u := provider.Usage{
		InputTokens:  int64(proto.Size(req) + preambleTokens + items*itemTokens),
		OutputTokens: min(cmp.Or(max(req.GetSampling().GetMaxTokens(), 0), provider.DefaultMaxTokens), ledger.MaxAmount),
	}
	dearest := r.input
	if chargesCacheWrites {
		u.CacheWriteTokens, dearest = u.InputTokens, r.input.Mul(cacheWriteFactor)
	}
	if r.cachedInput.GreaterThan(dearest) {
		u.CacheWriteTokens, u.CachedInputTokens = 0, u.InputTokens
	}
	return u
}
