package runner

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestADatabaseIsSeenToBeBackBeforeItsNextProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Runner{}
		r.life, r.ProbeEvery = t.Context(), time.Minute
		var up atomic.Bool
		live, probe := &database{}, func(context.Context) bool { return up.Load() }
		if r.answers(live, probe) {
			t.Fatal("it answers while it is down")
		}
		time.Sleep(10 * time.Second)
		up.Store(true)
		if time.Sleep(time.Second); !r.answers(live, probe) {
			t.Error("it is still taken for down")
		}
	})
}
