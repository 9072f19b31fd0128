package gateworker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// mostSpellings bounds the waiting that free text in a tool's arguments can cause.
const mostSpellings = 16

var digits = lazy.Regexp(`\d+`)

// A callKind tells apart the calls that may take different paths through an app.
type callKind struct {
	// subject is a tool, or an agent's turn.
	subject string
	// outcome has what can be seen of the path, and arguments what may have chosen it.
	outcome, arguments string
}

// lateWork is what has been learnt of whether apps go on working after they have answered.
type lateWork struct {
	mu   sync.Mutex
	seen map[string]bool
	// quiet has, by subject and outcome, the arguments that were followed by a quiet time, without their digits.
	quiet map[[2]string][]string
}

func (l *lateWork) possible(kind callKind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	quiet := l.quiet[[2]string{kind.subject, kind.outcome}]
	return l.seen[kind.subject] ||
		len(quiet) < mostSpellings && !slices.Contains(quiet, digits().ReplaceAllString(kind.arguments, ""))
}

func (l *lateWork) learn(kind callKind, seen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil {
		l.seen, l.quiet = map[string]bool{}, map[[2]string][]string{}
	}
	key, spelling := [2]string{kind.subject, kind.outcome}, digits().ReplaceAllString(kind.arguments, "")
	if seen {
		l.seen[kind.subject] = true
	} else if !slices.Contains(l.quiet[key], spelling) {
		l.quiet[key] = append(l.quiet[key], spelling)
	}
}

// finishWatch does not leave the apps' late work for the next attempt to see, if a reset or a restart would drop it.
func (e *execution) finishWatch() {
	forgets := func(spec bundle.App) bool { return spec.Restart || len(spec.Reset) > 0 }
	if e.apps != nil && slices.ContainsFunc(e.loaded.bundle.Server.Apps, forgets) && !e.loaded.hasSettled() {
		time.Sleep(time.Until(e.apps.watchUntil))
	}
}

func (k *loadedBundle) hasSettled() bool {
	return slices.ContainsFunc(k.bundle.Server.Apps, func(spec bundle.App) bool { return spec.Settled != "" })
}

// awaitApps waits for the work that a call has left. Unless an app says when that is done, it waits for a
// quiet time: after the first call of each kind, and after all calls of a tool that was ever seen to leave work.
func (e *execution) awaitApps(ctx context.Context, kind callKind) error {
	if e.searchKey != "" && !e.confirming {
		kind.arguments = "" // Nearly every call of a search has new ones, and it would do nothing but wait.
	}
	if e.loaded.hasSettled() || !e.loaded.lateWork.possible(kind) {
		return e.apps.Settle(ctx, e.holds, false)
	}
	answered, seen := time.Now(), e.apps.Activity()
	for ctx.Err() == nil && time.Now().Before(e.apps.watchUntil) {
		if time.Sleep(5 * time.Millisecond); e.apps.Activity() != seen {
			e.loaded.lateWork.learn(kind, true)
			seen, e.apps.watchUntil = e.apps.Activity(), time.Now().Add(watchFor)
		}
		if time.Since(answered) > app.Grace {
			return fmt.Errorf("the app was still at work %s after it had answered"+lateAdvice, app.Grace)
		}
	}
	e.loaded.lateWork.learn(kind, false)
	return e.apps.Settle(ctx, e.holds, false)
}
