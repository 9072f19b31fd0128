package explore

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
)

// mostPlanned leaves a play room for new calls.
const mostPlanned = callsInAPlay - 6

// A play is one sequence of calls from a starting state. It changes nothing of its searcher's.
type play struct {
	*searcher
	setting
	number, length int
	rng            *rand.Rand
	// planned has the moves to vary and begin with.
	planned []move
	session Session
	// home has the rows around the caller, or around some row if they have none. away has another's.
	home, away *neighbourhood
	// repeats counts the times that the last move is still to be made again.
	repeats int
	nextID  int

	moves    []move
	steps    []*gatev1.CallStep
	outcomes []Outcome
	wrote    []bool
	// recent has the values of the arguments, results and written rows so far.
	recent  []value
	history history
	news    []novelty
	breaks  []brokenRule
	rises   []rise
	// baseline has the measures at the start.
	baseline map[string]string
}

// A brokenRule was first seen after a move.
type brokenRule struct {
	rule, tool string
	move       int
}

func (p *play) run(session Session) (err error) {
	p.session = session
	if err := p.readRows(); err != nil {
		return err
	}
	if p.baseline, err = p.data.baseline(p.start, session); err != nil {
		return err
	}
	for _, m := range p.planned {
		p.nextID = max(p.nextID, m.id+1)
	}
	planned := p.vary(p.planned[:min(len(p.planned), mostPlanned)])
	for len(p.moves) < p.length && (!p.late() || len(p.moves) == 0) {
		var m move
		if len(planned) > 0 {
			m, planned = planned[0], planned[1:]
		} else {
			m = p.invent()
		}
		if p.staysInOneConversation() {
			m.caller, m.fresh = p.caller, false
		}
		if err := p.make(m); err != nil {
			return err
		}
	}
	sight, err := session.Finish()
	p.noteRises(sight.Measures)
	return err
}

// staysInOneConversation holds for some plays, to learn how far one conversation can raise a measure.
func (p *play) staysInOneConversation() bool { return p.data.hasMeasures && p.number%4 == 0 }

func (p *play) readRows() (err error) {
	// Callers have rows of their own if they can be found, and now and then a play is all about another's.
	if p.home, err = p.data.aroundCaller(p.session, p.start, p.caller); err != nil {
		return err
	}
	if p.away, err = p.data.aroundSubject(p.session, p.start, p.subject); err != nil {
		return err
	}
	if len(p.home.rows) == 0 || p.subject%8 == 0 {
		p.home = p.away
		p.away, err = p.data.aroundSubject(p.session, p.start, p.rng.IntN(mostSubjects))
	}
	return err
}

func (p *play) make(m move) error {
	if m.args == nil {
		m.args = p.arguments(m.tool, nil)
	}
	m.args = resolve(linked(m, p.moves), p.moves, p.steps)
	step, sight, err := p.session.Call(m.turn(), m.call(), func(rule string) bool {
		if checks.IsOwnershipRule(rule) {
			return !p.known[[2]string{rule, m.tool.Name}]
		}
		// An invariant stays broken after the call that broke it, whatever is called next.
		return !slices.ContainsFunc(p.breaks, func(b brokenRule) bool { return b.rule == rule })
	})
	if step == nil {
		return err
	}
	m.serials = p.data.serialsIn(sight.Changes)
	p.moves, p.steps, p.wrote = append(p.moves, m), append(p.steps, step), append(p.wrote, len(sight.Changes) > 0)
	p.outcomes = append(p.outcomes, outcomeOf(step))
	p.remember(m, step, sight.Changes)
	for _, f := range p.history.add(p.constants, m, p.outcomes[len(p.outcomes)-1], sight.Changes) {
		p.note(f)
	}
	for _, rule := range sight.Broken {
		p.breaks = append(p.breaks, brokenRule{rule, m.tool.Name, len(p.moves) - 1})
	}
	p.noteRises(sight.Measures)
	return err
}

func (p *play) note(f feature) {
	if !p.seen[f] {
		p.news = append(p.news, novelty{f, len(p.moves) - 1})
	}
}

// effective keeps, of the moves up to one, those that a later call can have depended on.
func (p *play) effective(last int) []move {
	moves := slices.Clone(p.moves[:last+1])
	needed := map[int]bool{}
	for i, m := range slices.Backward(moves) {
		succeeded := p.steps[i].GetOutcome() == gatev1.Outcome_OUTCOME_OK
		firstOfItsTool := succeeded && p.history.firstSuccess[m.tool] == i
		if i == last || p.wrote[i] || needed[m.id] || succeeded && m.tool.Watched && (firstOfItsTool || i == last-1) {
			mapResults(m.args, func(from fromResult) any { needed[from.move] = true; return nil })
		} else {
			moves = without(moves, i)
		}
	}
	return moves
}

// vary makes up to two changes to a kept play. A move with no arguments gets them when it is made.
func (p *play) vary(moves []move) []move {
	moves = slices.Clone(moves)
	for range oneOf(p.rng, []int{0, 0, 1, 2}) {
		if len(moves) == 0 {
			break
		}
		at := p.rng.IntN(len(moves))
		switch m := moves[at]; p.rng.IntN(8) {
		case 0:
			moves = without(moves, at)
		case 1:
			moves = slices.Insert(moves, at+1, p.again(m))
		case 2:
			moves = slices.Insert(moves, at, p.withID(move{caller: m.caller, tool: p.chooseTool()}))
		case 3:
			other := p.rng.IntN(len(moves))
			moves[at], moves[other] = moves[other], m
		case 4:
			moves = p.mirrored(moves)
		default:
			moves[at].args = p.arguments(m.tool, m.args)
		}
	}
	return moves
}

// mirrored has some caller make the same moves in a new conversation, after the first or between them.
func (p *play) mirrored(moves []move) (both []move) {
	copies := repeated(moves, p.nextID)
	caller, between := oneOf(p.rng, p.callers), chance(p.rng, 50)
	for i, m := range copies {
		copies[i].caller, copies[i].fresh, p.nextID = caller, i == 0, max(p.nextID, m.id+1)
		both = append(both, moves[i], copies[i])
	}
	if between {
		return both
	}
	return slices.Concat(moves, copies)
}

func (p *play) withID(m move) move {
	m.id, p.nextID = p.nextID, p.nextID+1
	return m
}

// again repeats a move, perhaps in another conversation or as another caller.
func (p *play) again(m move) move {
	if m.fresh = chance(p.rng, 35); chance(p.rng, 10) {
		m.caller = oneOf(p.rng, p.callers)
	}
	return p.withID(m)
}

// invent chooses the next move from what this play has shown so far.
func (p *play) invent() move {
	var writes []move
	for i, m := range p.moves {
		if p.wrote[i] {
			writes = append(writes, m)
		}
	}
	last := len(p.moves) - 1
	switch {
	case last >= 0 && p.wrote[last] && (p.repeats > 0 || chance(p.rng, 12)):
		if p.repeats--; p.repeats < 0 {
			p.repeats = p.rng.IntN(5)
		}
		return p.again(p.moves[last])
	case last >= 0 && p.steps[last].GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED && chance(p.rng, 30):
		m := p.withID(p.moves[last])
		if m.fresh = chance(p.rng, 40); !m.fresh {
			m.args = p.arguments(m.tool, m.args)
		}
		return m
	case len(writes) > 0 && chance(p.rng, 25):
		m := p.again(oneOf(p.rng, writes))
		if chance(p.rng, 60) {
			m.args = p.arguments(m.tool, m.args)
		}
		return m
	}
	p.repeats = 0
	m := move{caller: p.lastCaller(), tool: p.chooseTool(), fresh: chance(p.rng, 8)}
	if chance(p.rng, 8) {
		m.caller = oneOf(p.rng, p.callers)
	}
	return p.withID(m)
}

// lastCaller made the latest write, so that a play goes on with the rows that it is at.
func (p *play) lastCaller() string {
	for i, m := range slices.Backward(p.moves) {
		if p.wrote[i] {
			return m.caller
		}
	}
	return p.caller
}

// chooseTool leans to those that write, and to those that have yet to succeed.
func (p *play) chooseTool() *Tool {
	for {
		tool, percent := oneOf(p.rng, p.Tools), 60
		switch {
		case tool.ReadOnly && !tool.Watched && len(p.Suite.GetOwners()) == 0:
			percent = 10
		case tool.ReadOnly:
			percent = 30
		case p.worked[tool] == nil:
			percent = 100
		}
		if chance(p.rng, percent) {
			return tool
		}
	}
}

// arguments makes up those of a call, or changes one of those given. It prefers some that fit the schema.
func (p *play) arguments(tool *Tool, given map[string]any) (args map[string]any) {
	if worked := p.worked[tool]; given == nil && len(worked) > 0 && chance(p.rng, 10) {
		given = oneOf(p.rng, worked)
	}
	for range 8 {
		d := &draw{play: p, tool: tool}
		if given == nil || len(tool.arguments) == 0 {
			args = d.object(tool.Schema)
		} else {
			args = maps.Clone(given)
			d.change(args)
		}
		if tool.Fits(literal(args)) {
			break
		}
	}
	return args
}
