package slots

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// round takes every free slot, then releases them all, and returns how many there were.
func round(t *testing.T, p *Pool, outcome Outcome) int {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	var taken []Slot
	for slot, err := p.Acquire(ctx); err == nil; slot, err = p.Acquire(ctx) {
		taken = append(taken, slot)
	}
	for _, slot := range taken {
		slot.Release(outcome)
	}
	return len(taken)
}

func TestHalvesOncePerBurstAndGrowsBackToTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(8)
		for _, want := range []int{8, 4, 2, 1, 1} {
			if got := round(t, p, Overloaded); got != want {
				t.Errorf("had %d slots, want %d", got, want)
			}
		}
		last := 1
		for range 20 {
			got := round(t, p, Answered)
			if got < last || got > last+1 {
				t.Errorf("went from %d slots to %d", last, got)
			}
			last = got
		}
		if last != 8 {
			t.Errorf("ended with %d slots", last)
		}
	})
}
