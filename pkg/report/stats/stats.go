// Package stats has the exact tests and bounds that reports give. Each is at 95% confidence.
package stats

import "math"

// Significance is the chance below which a result is not put down to chance.
const Significance = 0.05

// atMost is the chance of so many events or fewer in n tries.
func atMost(events, n int, rate float64) (chance float64) {
	logFactorial := func(x int) float64 {
		value, _ := math.Lgamma(float64(x + 1))
		return value
	}
	for k := range events + 1 {
		ways := logFactorial(n) - logFactorial(k) - logFactorial(n-k)
		chance += math.Exp(ways + float64(k)*math.Log(rate) + float64(n-k)*math.Log1p(-rate))
	}
	return chance
}

// UpperBound is the one-sided bound of Clopper and Pearson on the rate of an event.
func UpperBound(events, n int) float64 {
	low, high := 0.0, 1.0
	for step := 0; step < 40 && events < n; step++ {
		if rate := (low + high) / 2; atMost(events, n, rate) > Significance {
			low = rate
		} else {
			high = rate
		}
	}
	return high
}

// TriesFor is the fewest tries without an event whose UpperBound is at most a rate between 0 and 1.
func TriesFor(rate float64) int {
	return int(min(math.Ceil(math.Log(Significance)/math.Log1p(-rate)), math.MaxInt32))
}

// SignTest is the two-sided chance of so uneven a split of the pairs that are not tied, if neither side is better.
// On outcomes of pass or fail it is McNemar's exact test.
func SignTest(wins, losses int) float64 {
	return min(1, 2*atMost(min(wins, losses), wins+losses, 0.5))
}
