package words

import (
	"fmt"

	"github.com/shopspring/decimal"
)

// Dollars spells billionths of a dollar, and never rounds a cost down to nothing.
func Dollars(nano int64) string {
	switch {
	case nano == 0 || nano >= 1e8:
		return "$" + decimal.New(nano, -9).StringFixed(2)
	case nano >= 1e5:
		return "$" + decimal.New(nano, -9).StringFixed(4)
	}
	return "<$0.0001"
}

// Duration spells microseconds.
func Duration(micros int64) string {
	switch {
	case micros == 0:
		return "0 ms"
	case micros < 100:
		return "<0.1 ms"
	case micros < 10_000:
		return fmt.Sprintf("%.1f ms", float64(micros)/1e3)
	case micros < 1e6:
		return fmt.Sprintf("%d ms", micros/1e3)
	case micros < 60e6:
		return fmt.Sprintf("%.1f s", float64(micros)/1e6)
	}
	return fmt.Sprintf("%d min %d s", micros/60e6, micros%60e6/1e6)
}
