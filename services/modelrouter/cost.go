package modelrouter

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// maxExponent refuses a price such as 1e999999999, which would take minutes to add up.
const maxExponent = 30

// rates are US dollars for a million tokens.
type rates struct{ input, cachedInput, output decimal.Decimal }

// parseRates returns nil when no price is stated.
func parseRates(price *modelv1.Price) (*rates, error) {
	if price == nil {
		return nil, nil
	}
	input, inputErr := parseRate("input", price.GetInput())
	output, outputErr := parseRate("output", price.GetOutput())
	cached, cachedErr := parseRate("cached_input", cmp.Or(price.GetCachedInput(), price.GetInput()))
	return &rates{input, cached, output}, errors.Join(cmp.Or(inputErr, cachedErr), outputErr)
}

func parseRate(name, text string) (decimal.Decimal, error) {
	rate, err := decimal.NewFromString(text)
	if err != nil || rate.IsNegative() || rate.Exponent() > maxExponent || rate.Exponent() < -maxExponent {
		return decimal.Zero, fmt.Errorf("its %s price is %q, want US dollars for a million tokens, such as 0.15", name, text)
	}
	return rate, nil
}

// charge fills in the cost. A nil usage means that the server reported none.
func charge(usage *modelv1.Usage, price *rates, free bool) *modelv1.Usage {
	if usage == nil {
		return &modelv1.Usage{Unpriced: !free}
	}
	usage.CachedInputTokens = min(usage.CachedInputTokens, usage.InputTokens)
	if price == nil {
		usage.Unpriced = !free
		return usage
	}
	microUSD := price.input.Mul(decimal.NewFromInt(usage.InputTokens - usage.CachedInputTokens)).
		Add(price.cachedInput.Mul(decimal.NewFromInt(usage.CachedInputTokens))).
		Add(price.output.Mul(decimal.NewFromInt(usage.OutputTokens)))
	usage.CostNanoUsd = decimal.Min(microUSD.Shift(3).Ceil(), decimal.NewFromInt(math.MaxInt64)).IntPart()
	return usage
}
