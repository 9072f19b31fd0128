package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func open(t testing.TB, store Store, budget int64) *Ledger {
	l := New(store, budget)
	t.Cleanup(l.Close)
	return l
}

// reserve waits for as long as it is told to.
func reserve(t testing.TB, l *Ledger, c Claim) (*Hold, error) {
	for {
		hold, wait, err := l.Reserve(c)
		if hold != nil || err != nil {
			return hold, err
		}
		if err := wait.Sleep(t.Context()); err != nil {
			return nil, err
		}
	}
}

func spend(t testing.TB, l *Ledger, c Claim, used Used) {
	hold, err := reserve(t, l, c)
	if err == nil {
		err = l.Settle(hold, used)
	}
	if err != nil {
		t.Error(err)
	}
}

func wantSpent(t *testing.T, l *Ledger, want int64) {
	t.Helper()
	_, err := reserve(t, l, Claim{Cost: MaxAmount})
	if refusal, ok := errors.AsType[*CapError](err); !ok || refusal.Spent != want {
		t.Errorf("got %#v, want %d spent", err, want)
	}
}

func TestCallsWaitForTheLivingAndNotForTheDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home, started := t.TempDir(), time.Now()
		a, b := open(t, NewFile(home), 10), open(t, NewFile(home), 10)
		slow, _ := reserve(t, a, Claim{Cost: 8})
		time.AfterFunc(time.Minute, func() { _ = a.Settle(slow, Used{Cost: 1}) })
		if _, err := reserve(t, b, Claim{Cost: 8}); err != nil || time.Since(started) < time.Minute {
			t.Fatalf("got %v after %v", err, time.Since(started))
		}
		b.Close()
		started = time.Now()
		if _, err := reserve(t, a, Claim{Cost: 8}); err == nil || time.Since(started) > lease+pollInterval {
			t.Errorf("got %v after %v", err, time.Since(started))
		}
		wantSpent(t, a, 9)
	})
}

func TestYesterdaysCallGivesNothingBackToday(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, NewFile(t.TempDir()), 10)
		time.Sleep(24*time.Hour - time.Second)
		late, _ := reserve(t, l, Claim{Cost: 10})
		time.Sleep(time.Second)
		spend(t, l, Claim{Cost: 10}, Used{Cost: 7})
		if err := l.Settle(late, Used{Cost: 1}); err != nil {
			t.Fatal(err)
		}
		wantSpent(t, l, 7)
	})
}

func TestRatesHoldOverTime(t *testing.T) {
	for _, limit := range []Limit{{"a", 60, false}, {"a", 6000, true}} {
		synctest.Test(t, func(t *testing.T) {
			l, started := open(t, NewFile(t.TempDir()), 0), time.Now()
			for range 180 {
				spend(t, l, Claim{Tokens: 400, Limits: []Limit{limit}}, Used{Tokens: 100})
			}
			if took := time.Since(started); took < 2*time.Minute || took > 2*time.Minute+4*time.Second {
				t.Errorf("%v: three minutes' allowance took %v, want two after the first burst", limit, took)
			}
		})
	}
}

func TestWildPauseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, NewFile(t.TempDir()), 0)
		spend(t, l, Claim{Model: "a"}, Used{Pause: 1000 * time.Hour})
		spend(t, l, Claim{Model: "b"}, Used{})
		if _, _, err := l.Reserve(Claim{Model: "a", Patience: time.Minute}); err == nil {
			t.Error("the model is not paused")
		}
		time.Sleep(maxPause)
		spend(t, l, Claim{Model: "a"}, Used{})
	})
}

func TestReservationOutlivesAKilledProcess(t *testing.T) {
	if home := os.Getenv("LEDGER_TEST_HOME"); home != "" {
		l := New(NewFile(home), 10)
		_, err := reserve(t, l, Claim{Cost: 6})
		fmt.Println(err)
		for { // So that the kill is likely to land inside an update.
			spend(t, l, Claim{}, Used{})
		}
	}
	home := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "LEDGER_TEST_HOME="+home)
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	bufio.NewScanner(out).Scan()
	_ = child.Process.Kill()
	_ = child.Wait()
	l := open(t, NewFile(home), 10)
	if hold, _, _ := l.Reserve(Claim{Cost: 5}); hold != nil {
		t.Error("the killed process's reservation is forgotten")
	}
	spend(t, l, Claim{Cost: 4}, Used{Cost: 4})
}

func TestReplicasThatStartTogetherLoseNoUpdate(t *testing.T) {
	home, url := t.TempDir(), pgtest.URL(t)
	stores := []func() Store{func() Store { return NewFile(home) }}
	for _, url := range []string{url, pgtest.Pooler(t, pgtest.URL(t), false), pgtest.Pooler(t, pgtest.URL(t), true)} {
		stores = append(stores, func() Store { return NewPostgres(url) })
	}
	for _, store := range stores {
		var replicas sync.WaitGroup
		for range 8 {
			l := open(t, store(), 1e6)
			replicas.Go(func() {
				for range 25 {
					spend(t, l, Claim{Cost: 5}, Used{Cost: 1})
				}
			})
		}
		replicas.Wait()
		wantSpent(t, open(t, store(), 1e6), 200)
	}
}

type slowStore struct {
	Store
	updates int
}

func (s *slowStore) Update(ctx context.Context, change func([]byte, time.Time) ([]byte, error)) error {
	s.updates++
	time.Sleep(10 * time.Millisecond)
	return s.Store.Update(ctx, change)
}

func TestCallsThatComeTogetherShareAnUpdateAndKeepTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{Store: NewFile(t.TempDir())}
		l := open(t, store, 150)
		var calls sync.WaitGroup
		var admitted atomic.Int32
		for range 100 {
			calls.Go(func() {
				if hold, _ := reserve(t, l, Claim{Cost: 2}); hold != nil && l.Settle(hold, Used{Cost: 2}) == nil {
					admitted.Add(1)
				}
			})
		}
		if calls.Wait(); admitted.Load() != 75 || store.updates > 10 {
			t.Errorf("%d calls were admitted in %d updates, want 75 in a few", admitted.Load(), store.updates)
		}
		wantSpent(t, l, 150)
	})
}

// BenchmarkCall is what the ledger adds to one call: a reservation and its settlement.
func BenchmarkCall(b *testing.B) {
	for name, store := range map[string]Store{"file": NewFile(b.TempDir()), "postgres": NewPostgres(pgtest.URL(b))} {
		l := open(b, store, MaxAmount)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				spend(b, l, Claim{Cost: 5}, Used{Cost: 1})
			}
		})
	}
}
