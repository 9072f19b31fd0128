package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqlclock"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	// watchFor is how long after its answer an app is watched for work that a call left behind.
	watchFor = time.Second
	// betweenCalls stands for the call of what an app writes while none is under way.
	betweenCalls = math.MaxInt32
	lateAdvice   = "; say with settled when the app's background work is done"
)

// An appError means that an app misbehaved, which playing again would hide.
type appError struct{ error }

func (e appError) Unwrap() error { return e.error }

func (k *loadedBundle) hasApps() bool { return len(k.bundle.Server.Apps) > 0 }

// openApps readies the bundle's apps for a play on the twin as it is now.
func (e *execution) openApps(ctx context.Context) error {
	if !e.loaded.hasApps() {
		return nil
	}
	if e.CommandDir == "" {
		return appError{errors.New("an app runs only from the local CLI, never on a server; use shipyard deploy, without --hold")}
	}
	twin := e.twin.Opened.GetUrl()
	if e.apps != nil && e.apps.twin != twin {
		e.closeApps()
	}
	if e.apps == nil {
		e.apps = e.warm.take(e.loaded, twin)
	}
	if e.apps == nil {
		instance, err := app.Open(e.CommandDir, e.loaded.bundle.Server.Apps, twin)
		if err != nil {
			return appError{err}
		}
		e.apps = &warmApps{Instance: instance, loaded: e.loaded, twin: twin}
		if agent := e.loaded.bundle.ExternalAgent(); agent != nil && agent.External.App != "" {
			if e.apps.agent, err = serveAgent(instance); err != nil {
				return e.appsFailed(err)
			}
		}
	}
	if err := e.shareClock(e.apps.Instance, e.apps.Relay); err != nil {
		return e.appsFailed(err)
	}
	e.apps.Outside.Answer(slices.Concat(e.scenario.GetOutside(), e.loaded.suite.GetOutside()))
	e.apps.Relay.Open(betweenCalls)
	started, err := e.apps.Prepare(ctx)
	if err == nil && started {
		err = e.undoStart(ctx)
	}
	return e.appsFailed(err)
}

// undoStart takes back what the apps wrote as they started, which only the first attempt would see.
func (e *execution) undoStart(ctx context.Context) error {
	if err := e.apps.Settle(ctx, e.holds, true); err != nil {
		return err
	}
	e.apps.Relay.TakeNotified()
	if err := e.twin.Rewind(ctx); err != nil {
		return err
	}
	if e.twin.Opened.GetUrl() != e.apps.twin {
		return errors.New("the app changes the schema as it starts; put that in the project's schema, and start it without migrating")
	}
	e.apps.Relay.Open(betweenCalls)
	return nil
}

// appsFailed ends the apps after an error, and shuts them out of the twin.
func (e *execution) appsFailed(err error) error {
	if err == nil || e.apps == nil {
		return err
	}
	e.closeApps()
	return errors.Join(appError{err}, e.fence())
}

func (e *execution) closeApps() {
	e.noteSQL(e.apps.Relay)
	e.apps.Close()
	e.appLogs = append(e.appLogs, e.apps.Logs()...)
	e.apps = nil
}

// holds runs a settled query.
func (e *execution) holds(ctx context.Context, sql string) (bool, error) {
	conn, err := e.twin.Conn(ctx)
	if err != nil {
		return false, err
	}
	if e.startTime() != "" {
		if sql, err = sqlclock.Rewrite(sql, nil); err != nil {
			return false, err
		}
	}
	results, err := conn.Run(ctx, pgtext.SQL(sql))
	if err != nil {
		return false, err
	}
	if rows := results[0].Rows; len(rows) == 1 && len(rows[0]) == 1 && slices.Contains([]string{"t", "f"}, string(rows[0][0])) {
		return string(rows[0][0]) == "t", nil
	}
	return false, errors.New("it must select one boolean, as select not exists (...) does")
}

// shutApps ends a play. With watch, some attempt that has no result yet is left to see the apps' late work.
func (e *execution) shutApps(ctx context.Context, watch bool) error {
	if e.apps == nil {
		return nil
	}
	for watch && ctx.Err() == nil && time.Now().Before(e.apps.watchUntil) && !e.warm.handOver() {
		time.Sleep(2 * time.Millisecond)
	}
	err := e.apps.Settle(ctx, e.holds, true)
	e.noteSQL(e.apps.Relay)
	return e.appsFailed(cmp.Or(err, e.lateRequest(), e.journalAppNotifications(ctx)))
}

func (e *execution) lateRequest() error {
	requests, err := e.apps.Outside.Take()
	if len(requests) > 0 {
		return fmt.Errorf(
			"the app sent %s %.300s while no call was under way"+lateAdvice,
			requests[0].GetMethod(),
			requests[0].GetUrl(),
		)
	}
	return cmp.Or(err, e.apps.agent.TakeLate())
}

func (e *execution) journalAppNotifications(ctx context.Context) (err error) {
	for call, channels := range e.apps.Relay.TakeNotified() {
		err = cmp.Or(err, e.twin.JournalNotifications(ctx, call, channels))
	}
	return err
}

// lateWrite looks in a graded diff for a write of no call, which may be an earlier attempt's.
func lateWrite(diff *twinv1.Diff) error {
	changes := slices.Concat(diff.GetChanges(), diff.GetUndone())
	for _, omitted := range diff.GetOmitted() {
		changes = append(changes, omitted.GetLike())
	}
	for _, change := range changes {
		if slices.Contains(change.GetCalls(), betweenCalls) && !change.GetIgnored() {
			return appError{fmt.Errorf("the app wrote to %s while no call was under way"+lateAdvice, change.GetTable())}
		}
	}
	return nil
}

// leaveApps keeps the apps for the twin's next attempt, and shows their logs with a failure.
func (e *execution) leaveApps() {
	e.result.Unisolated = e.result.GetUnisolated() || e.loaded.hasApps() && !sandbox.Isolates()
	if e.apps != nil {
		e.appLogs = append(e.appLogs, e.apps.Logs()...)
		e.warm.keep(e.apps)
	}
	if e.result.GetStatus() != gatev1.Status_STATUS_PASSED {
		e.result.Logs = e.appLogs
	}
}

// An appCall is one call of a tool that runs in an app.
type appCall struct {
	*app.Program
	e    *execution
	tool *bundle.Tool
}

// App implements toolcall.AppHost.
func (r *rehearsal) App(tool *bundle.Tool) toolcall.App {
	spec := r.e.loaded.bundle.AppOf(tool.Name)
	if spec == nil || r.e.apps == nil {
		return nil
	}
	return &appCall{r.e.apps.Program(spec.Name), r.e, tool}
}

func (c *appCall) Proxy(ctx context.Context, arguments string) (*mcp.CallToolResult, error) {
	return c.Program.Proxy(ctx, c.e.loaded.bundle, c.tool, arguments)
}

func (c *appCall) Call(ctx context.Context, step *gatev1.CallStep, work func() bool) ([]*gatev1.HttpRequest, error) {
	e, apps := c.e, c.e.apps
	if err := e.lateRequest(); err != nil {
		return nil, e.appsFailed(err)
	}
	apps.Relay.Open(step.GetNumber())
	before, succeeded := apps.Activity(), work()
	kind := callKind{c.tool.Name, fmt.Sprint(succeeded, min(apps.Activity()-before, 3)), step.GetArguments()}
	apps.watchUntil = time.Now().Add(watchFor)
	var err error
	if c.tool.ReadOnly {
		err = apps.Settle(ctx, e.holds, false)
	} else {
		err = e.awaitApps(ctx, kind)
	}
	apps.Relay.Open(betweenCalls)
	requests, unanswered := apps.Outside.Take()
	return requests, e.appsFailed(cmp.Or(unanswered, err, e.journalAppNotifications(ctx)))
}
