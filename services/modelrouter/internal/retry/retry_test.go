package retry

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

var errDown = errors.New("down")

// run returns the tries and the simulated time of one call whose every try ends in err.
func run(t *testing.T, r *Retrier, model string, err error) (tries int, took time.Duration) {
	started := time.Now()
	if got := r.Do(t.Context(), model, func() error { tries++; return err }); !errors.Is(got, err) {
		t.Errorf("got %v, want %v", got, err)
	}
	return tries, time.Since(started)
}

func TestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(250 * time.Millisecond)
		_, first := run(t, r, "a", errDown)
		_, second := run(t, r, "b", errDown)
		if first < 2800*time.Millisecond || first > 4700*time.Millisecond || first == second {
			t.Errorf("waited %v and %v, want about 3.75s with jitter", first, second)
		}
		_, took := run(t, r, "c", &provider.Failure{RetryAfter: time.Minute})
		if took < 4*time.Minute || took > 4*time.Minute+2*time.Second {
			t.Errorf("waited %v, want Retry-After four times", took)
		}
	})
}

func TestDeadModelGetsOneTryUntilItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(time.Second)
		expect := func(when, model string, want int) {
			if tries, took := run(t, r, model, errDown); tries != want || want == 1 && took > 0 {
				t.Errorf("%s: %d tries in %v, want %d", when, tries, took, want)
			}
		}
		expect("at first", "a", 5)
		expect("once down", "a", 1)
		expect("another model", "b", 5)
		run(t, r, "a", nil)
		expect("after an answer", "a", 5)
		time.Sleep(2 * memory)
		expect("much later", "a", 5)
	})
}

func TestModelThatAnswersOthersIsNotDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(time.Second)
		time.AfterFunc(time.Second, func() { run(t, r, "a", nil) })
		run(t, r, "a", errDown)
		if tries, _ := run(t, r, "a", errDown); tries != 5 {
			t.Errorf("made %d tries, want 5", tries)
		}
	})
}
