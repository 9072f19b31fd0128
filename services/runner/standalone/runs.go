package standalone

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	// runLife is how long a run with a name is kept after its last call.
	runLife = 24 * time.Hour
	// These limits are in bytes, with an overhead for each run and each call. Nothing is forgotten early
	// to stay under them, since that would lift a limit: calls are refused instead.
	largestHistory = 4 << 20
	allRuns        = 128 << 20
	runOverhead    = 512
	callOverhead   = 256
	countOverhead  = 16
	sweepEvery     = 10 * time.Second
)

var (
	errRunsFull = errors.New(
		"nothing was changed: the server holds as many runs as it can, and this tool's policies need to remember the call",
	)
	errLongRun = fmt.Errorf(
		"nothing was changed: this tool's policies read the run's calls, which are past the limit of %d MiB; start another run",
		largestHistory>>20,
	)
)

// runs remembers as much of each run as the bundle's policies can ask about.
type runs struct {
	// window is how far back a run with no name goes.
	window time.Duration
	// keepHistory means that some policy reads run.
	keepHistory bool

	// mu guards each run's fields too.
	mu sync.Mutex
	// byName has each name's runs by caller.
	byName map[string]map[string]*run
	size   int
	swept  time.Time
}

type run struct {
	// turn is held through a call whose policies depend on the run.
	turn     sync.Mutex
	windowed bool
	users    int
	used     time.Time
	// counted has, by tool, the time of each call that counts against a limit.
	counted map[string][]int64
	history []pastCall
	// lost is the time of the latest call that the history had no room for.
	lost                  time.Time
	historySize, overhead int
}

type pastCall struct {
	at   time.Time
	step *gatev1.CallStep
}

func sizeOf(step *gatev1.CallStep) int {
	return callOverhead + len(step.GetArguments()) + len(step.GetResult())
}

// open finds a run, which is kept until it is closed.
func (all *runs) open(name, caller string) (*run, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	if now.Sub(all.swept) > sweepEvery {
		all.sweep(now)
	}
	r := all.byName[name][caller]
	if r == nil {
		if all.size > allRuns {
			return nil, errRunsFull
		}
		r = &run{windowed: name == "", counted: map[string][]int64{}, overhead: runOverhead + len(name) + len(caller)}
		if all.byName == nil {
			all.byName = map[string]map[string]*run{}
		}
		if all.byName[name] == nil {
			all.byName[name] = map[string]*run{}
		}
		all.byName[name][caller] = r
		all.size += r.overhead
	}
	r.users++
	return r, nil
}

func (all *runs) close(r *run) {
	all.mu.Lock()
	defer all.mu.Unlock()
	r.users--
	r.used = time.Now()
}

func (all *runs) sweep(now time.Time) {
	all.swept = now
	for name, byCaller := range all.byName {
		for caller, r := range byCaller {
			all.expire(r, now)
			if idle := now.Sub(r.used); r.users == 0 && (r.windowed && idle > all.window || !r.windowed && idle > runLife) {
				all.drop(name, caller)
			}
		}
	}
}

func (all *runs) drop(name, caller string) {
	r := all.byName[name][caller]
	all.size -= r.overhead + r.historySize
	if delete(all.byName[name], caller); len(all.byName[name]) == 0 {
		delete(all.byName, name)
	}
}

// end forgets a name's runs. One that still has a call under way is left to the sweep.
func (all *runs) end(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for caller, r := range all.byName[name] {
		if r.users == 0 {
			all.drop(name, caller)
		}
	}
}

// expire forgets the calls that have left the window.
func (all *runs) expire(r *run, now time.Time) {
	if !r.windowed {
		return
	}
	start := now.Add(-all.window)
	for tool, times := range r.counted {
		gone, _ := slices.BinarySearch(times, int64(start.Sub(epoch)))
		r.counted[tool] = times[gone:]
		r.overhead, all.size = r.overhead-gone*countOverhead, all.size-gone*countOverhead
	}
	for len(r.history) > 0 && r.history[0].at.Before(start) {
		size := sizeOf(r.history[0].step)
		r.historySize, all.size = r.historySize-size, all.size-size
		r.history[0], r.history = pastCall{}, r.history[1:]
	}
	if r.lost.Before(start) {
		r.lost = time.Time{}
	}
}

// epoch makes times small and monotonic.
var epoch = time.Now()

// recall returns the counts of a run's calls by tool, and the calls themselves if they are wanted.
func (all *runs) recall(r *run, withHistory bool) (counts map[string]int, history []*gatev1.CallStep, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.expire(r, time.Now())
	switch {
	case all.size > allRuns:
		return nil, nil, errRunsFull
	case withHistory && !r.lost.IsZero():
		return nil, nil, errLongRun
	}
	counts = make(map[string]int, len(r.counted))
	for tool, times := range r.counted {
		counts[tool] = len(times)
	}
	for i := 0; withHistory && i < len(r.history); i++ {
		history = append(history, r.history[i].step)
	}
	return counts, history, nil
}

func (all *runs) record(r *run, step *gatev1.CallStep, limited bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	if limited && toolcall.Counts(step) {
		r.counted[step.GetTool()] = append(r.counted[step.GetTool()], int64(now.Sub(epoch)))
		r.overhead, all.size = r.overhead+countOverhead, all.size+countOverhead
	}
	if !all.keepHistory {
		return
	}
	all.expire(r, now)
	if size := sizeOf(step); r.historySize+size > largestHistory || all.size > allRuns {
		r.lost = now
	} else {
		kept := &gatev1.CallStep{
			Tool:      step.GetTool(),
			Arguments: step.GetArguments(),
			Outcome:   step.GetOutcome(),
			Result:    step.GetResult(),
		}
		r.history, r.historySize, all.size = append(r.history, pastCall{now, kept}), r.historySize+size, all.size+size
	}
}
