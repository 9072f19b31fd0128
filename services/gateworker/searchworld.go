package gateworker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/explore"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/ownership"
)

// A searchWorld plays a search's calls as an attempt's are played. It implements explore.World.
type searchWorld struct {
	*Worker
	loaded   *loadedBundle
	event    *gatev1.AttemptQueued
	scenario *gatev1.Scenario
	watch    *grade.Watch
	// owners has an entry for each starting state, which is nil if the project has no ownership.
	owners []*ownership.Start
	// setupValues has, for each starting state, what its setup wrote on one twin.
	setupValues []map[string]bool

	mu sync.Mutex
	// ran and unisolated gather those of every play's result.
	ran        map[string]gatev1.Ran
	unisolated bool
}

// executionAt has no turns yet. Its approvals stay pending.
func (s *searchWorld) executionAt(start int) *execution {
	from := s.scenario.GetSearch().GetStarts()[start].GetScenario()
	return &execution{
		Worker: s.Worker, loaded: s.loaded, event: s.event, result: &gatev1.Attempt{}, userUsage: &modelv1.Usage{},
		// No other holder looks for this key, since a search that is cut off is simply made again.
		searchKey: twins.AttemptKey(s.event.GetGateId(), s.event.GetNumber()) + "-" + rand.Text(),
		scenario: &gatev1.Scenario{
			Name: s.scenario.GetName(), Location: s.scenario.GetLocation(), Agent: s.scenario.GetAgent(), CallerJson: "{}",
			Setup: from.GetSetup(), Now: from.GetNow(), Responses: from.GetResponses(), Outside: from.GetOutside(),
		},
	}
}

func (s *searchWorld) noteWhatRan(e *execution) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unisolated = s.unisolated || e.result.GetUnisolated()
	for tool, by := range e.result.GetRan() {
		s.ran[tool] = max(s.ran[tool], by)
	}
}

func (s *searchWorld) prepare(ctx context.Context) error {
	e := s.executionAt(0)
	project, err := e.owners(ctx)
	if err != nil {
		return err
	}
	s.setupValues = make([]map[string]bool, len(s.scenario.GetSearch().GetStarts()))
	for i, start := range s.scenario.GetSearch().GetStarts() {
		hasSetup := len(start.GetScenario().GetSetup()) > 0
		if s.owners = append(s.owners, project.Start(hasSetup)); !hasSetup {
			continue
		}
		at := s.executionAt(i)
		if err := s.onTwin(ctx, at, func() (err error) {
			s.setupValues[i], err = at.setupValues()
			return err
		}); err != nil {
			return err
		}
	}
	e.planning = true
	return s.onTwin(ctx, e, func() (err error) {
		s.watch, err = e.grader.NewWatch()
		return err
	})
}

func (e *execution) setupValues() (map[string]bool, error) {
	response, err := e.twin.Inspect(&twinv1.Inspect{OfSetup: true})
	values := map[string]bool{}
	for _, change := range response.GetDiff().GetChanges() {
		for _, cell := range change.GetAfter().GetCells() {
			values[cell.GetText()] = true
		}
	}
	return values, err
}

func (s *searchWorld) onTwin(ctx context.Context, e *execution, work func() error) error {
	if err := e.lease(ctx); err != nil {
		return err
	}
	defer e.twin.Release(ctx)
	if err := e.setupFailure(); err != nil {
		return err
	}
	return work()
}

// Play implements explore.World.
func (s *searchWorld) Play(ctx context.Context, start, number int, work func(explore.Session) error) error {
	e := s.executionAt(start)
	return s.onTwin(ctx, e, func() error {
		defer s.noteWhatRan(e)
		defer e.leaveApps()
		if err := e.beginPlay(ctx); err != nil {
			return err
		}
		e.grader.Owners = s.owners[start]
		c := e.conversation()
		session := &searchSession{
			ctx: ctx, e: e, c: c, who: e.callersOf(c), elsewhere: s.setupValues[start], Watcher: s.watch.Follow(e.grader, start, number),
		}
		c.Observe = session.observe
		err := e.hostReference(ctx, c, func() error { return work(session) })
		return errors.Join(err, e.shutApps(ctx, false))
	})
}

// ownTools asks an external agent for a reply, to see which tools it offers its model.
func (s *searchWorld) ownTools(ctx context.Context) (offered map[string]*modelv1.ToolSpec, err error) {
	err = s.Play(ctx, 0, 0, func(session explore.Session) error {
		p := session.(*searchSession)
		caller := s.scenario.GetSearch().GetStarts()[0].GetSamples()[0].GetCallerJson()
		err := p.say(&gatev1.Turn{CallerJson: caller})
		offered = p.e.external.offered
		return err
	})
	return offered, err
}

// A searchSession implements explore.Session.
type searchSession struct {
	*grade.Watcher
	ctx context.Context
	e   *execution
	c   *agent.Conversation
	who *callers
	// elsewhere has what the same setup wrote on another twin.
	elsewhere map[string]bool
}

// observe goes on after a call that broke, as awkward arguments can make one do, unless the twin or an app went with it.
func (p *searchSession) observe(step *gatev1.Step) error {
	err := p.e.endCall(p.ctx, step)
	if _, inApp := errors.AsType[appError](
		err,
	); err == nil || inApp ||
		step.GetCall().GetOutcome() != gatev1.Outcome_OUTCOME_BROKEN {
		return err
	}
	if conn, connErr := p.e.twin.Conn(p.ctx); connErr != nil || conn.Closed() {
		return err
	}
	return nil
}

func (p *searchSession) Query(queries []*twinv1.Statement) ([]*twinv1.QueryResult, error) {
	response, err := p.e.twin.Inspect(&twinv1.Inspect{Queries: queries})
	return response.GetResults(), err
}

func (p *searchSession) Random() (map[string]bool, error) {
	if len(p.elsewhere) == 0 {
		return nil, nil
	}
	values, err := p.e.setupValues()
	maps.DeleteFunc(values, func(value string, _ bool) bool { return value == "" || p.elsewhere[value] })
	return values, err
}

func (p *searchSession) say(turn *gatev1.Turn, calls ...*modelv1.ToolCall) error {
	p.e.scenario.Turns = append(p.e.scenario.Turns, turn)
	if err := p.who.beginTurn(turn); err != nil {
		return err
	}
	return p.e.say(p.ctx, p.c, "Please go on.", &modelv1.Script{Violation: &modelv1.Play{Calls: calls, Reply: "Done."}})
}

func (p *searchSession) Call(
	turn *gatev1.Turn, call *modelv1.ToolCall, wanted func(rule string) bool,
) (made *gatev1.CallStep, sight grade.Sight, err error) {
	before := len(p.c.Trace)
	if err = p.say(turn, call); err != nil {
		return nil, sight, err
	}
	for _, step := range callsIn(p.c.Trace[before:]) {
		if step.GetTool() == call.GetTool() {
			made = step
		}
	}
	if made == nil {
		return nil, sight, errors.New("the agent did not make the call to " + call.GetTool())
	}
	// Only Shipyard's own transaction is sure to have changed nothing.
	mayHaveWritten := p.e.external != nil || p.e.loaded.hasApps() ||
		made.GetOutcome() == gatev1.Outcome_OUTCOME_OK && p.e.grader.MayWrite(call.GetTool())
	sight, err = p.Look(p.c.Turn, p.c.Trace, mayHaveWritten, wanted)
	return made, sight, err
}

// makeCalls plays a turn of a search. It needs no dummy, so it serves a server's tools too.
func (e *execution) makeCalls(ctx context.Context, c *agent.Conversation, text string, play *modelv1.Play) (err error) {
	c.Turn++
	c.Trace = append(c.Trace, &gatev1.Step{Turn: c.Turn, Kind: &gatev1.Step_User{User: text}})
	for _, call := range play.GetCalls() {
		err = cmp.Or(err, c.Call(ctx, e.filled(call)))
	}
	return err
}
