package reportjson

import (
	"math"
	"testing"
)

func TestUpperBound(t *testing.T) {
	// With no events the bound is 1 - 0.05^(1/n), and with all but one it is 0.95^(1/n).
	for _, n := range []int{1, 10, 59, 1000} {
		for events, want := range map[int]float64{0: 1 - math.Pow(0.05, 1/float64(n)), n: 1} {
			if got := upperBound(events, n); math.Abs(got-want) > 1e-6 {
				t.Errorf("%d of %d: %v, want %v", events, n, got, want)
			}
		}
		if got, want := upperBound(n-1, n), math.Pow(0.95, 1/float64(n)); math.Abs(got-want) > 1e-6 {
			t.Errorf("%d of %d: %v, want %v", n-1, n, got, want)
		}
	}
}
