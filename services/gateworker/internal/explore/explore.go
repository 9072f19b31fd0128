// Package explore searches for sequences of calls that break a project's rules. It needs no model. Plays
// that show something new are kept and varied, and the same seed and number of calls give the same result.
package explore

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

const (
	// A round's plays run at once, and learn only from earlier rounds, so their timing changes nothing.
	playsInARound = 8
	callsInAPlay  = 24
	mostFindings  = 20
)

// A World plays on twins. It is safe for concurrent use.
type World interface {
	// Play gives work a fresh twin in one of the starting states. The plays are numbered from 0.
	Play(ctx context.Context, start, number int, work func(Session) error) error
}

// A Session is one play on a twin.
type Session interface {
	// Query sees every row.
	Query([]*twinv1.Statement) ([]*twinv1.QueryResult, error)
	// Random has the values that the setup wrote here, and writes otherwise on another twin.
	Random() (map[string]bool, error)
	// Call makes one call as a turn's caller, and checks the rules. It may leave out those that are not wanted.
	Call(turn *gatev1.Turn, call *modelv1.ToolCall, wanted func(rule string) bool) (*gatev1.CallStep, grade.Sight, error)
	// Measure gives every measure's value.
	Measure() (map[string]string, error)
	// Finish reads the measures that are too costly for each call.
	Finish() (grade.Sight, error)
}

// A Search has all that is known before the first call.
type Search struct {
	World  World
	Budget *gatev1.Budget
	Starts []*gatev1.Start
	Tools  []*Tool
	Tables map[string]*twinv1.Table
	Suite  *gatev1.Suite
	// AtOnce is how many plays may run at a time.
	AtOnce int
	// Slow means that each play costs too much to shrink a finding for long.
	Slow bool
}

// A Finding is the fewest and plainest calls that were found to break a rule.
type Finding struct {
	Rule  string
	Start int
	// Turns have the calls as their violations.
	Turns []*gatev1.Turn
}

// A Result holds what was found, even if the search was cut short.
type Result struct {
	Calls    int
	Took     time.Duration
	Findings []Finding
	Exposure []*gatev1.Exposure
	// Outcomes counts how each tool's calls ended.
	Outcomes map[string]map[Outcome]int
	// Fired has the policies that denied a call, or sent one for approval.
	Fired map[string]bool
}

// An Outcome is how a call ended, without the values in its message.
type Outcome struct {
	Kind    gatev1.Outcome
	Message string
}

// CompareOutcomes gives outcomes a fixed order.
func CompareOutcomes(a, b Outcome) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message))
}

// A searcher's fields change only between rounds.
type searcher struct {
	Search
	result    Result
	rng       *rand.Rand
	deadline  time.Time
	data      *dataSet
	constants *constants
	callers   []string
	plays     int

	seen map[feature]bool
	kept []*keptPlay
	// worked has, by tool, some arguments with which it succeeded.
	worked map[*Tool][]map[string]any
	// known has each rule and tool whose break has been seen, and told each rule and set of tools with a finding.
	known, told map[[2]string]bool
	records     map[string]*records
}

// A keptPlay showed something new at its last move.
type keptPlay struct {
	setting
	moves  []move
	chosen int
}

// A setting is where a play starts, who calls first, and whose rows it draws on.
type setting struct {
	start   int
	caller  string
	subject int
}

// Run searches until its budget is spent.
func Run(ctx context.Context, search Search) (Result, error) {
	s := &searcher{
		Search: search, rng: rand.New(rand.NewPCG(uint64(search.Budget.GetSeed()), 0)),
		result: Result{Outcomes: map[string]map[Outcome]int{}, Fired: map[string]bool{}},
		seen:   map[feature]bool{}, worked: map[*Tool][]map[string]any{},
		known: map[[2]string]bool{}, told: map[[2]string]bool{}, records: map[string]*records{},
	}
	s.prepare()
	if seconds := s.Budget.GetSeconds(); seconds > 0 {
		s.deadline = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	for planned := 0; !s.over(planned); {
		var round []*play
		for len(round) < playsInARound && !s.over(planned) {
			length := callsInAPlay
			if limit := int(s.Budget.GetCalls()); limit > 0 {
				length = min(length, limit-planned)
			}
			round, planned = append(round, s.plan(length)), planned+length
		}
		if err := s.playRound(ctx, round); err != nil {
			return s.result, err
		}
	}
	return s.result, s.reportExposure(ctx)
}

func (s *searcher) over(planned int) bool {
	return s.late() || s.Budget.GetCalls() > 0 && planned >= int(s.Budget.GetCalls()) ||
		s.Budget.GetFailFast() && len(s.result.Findings) > 0
}

func (s *searcher) late() bool { return !s.deadline.IsZero() && time.Now().After(s.deadline) }

func (s *searcher) prepare() {
	s.data = newDataSet(s.Tables, s.Suite)
	for _, tool := range s.Tools {
		s.result.Outcomes[tool.Name] = map[Outcome]int{}
		tool.study(s.data, s.Suite)
	}
	s.data.chooseSubjects(s.Tools)
	s.constants = constantsOf(s.Tools)
	callers := map[string]bool{}
	for _, start := range s.Starts {
		for _, sample := range start.GetSamples() {
			callers[sample.GetCallerJson()] = true
			for _, m := range s.movesOf(sample) {
				s.noteWorked(m)
			}
		}
	}
	s.callers = slices.Sorted(maps.Keys(callers))
}

// playRound learns from the plays that ended before an error too.
func (s *searcher) playRound(ctx context.Context, round []*play) error {
	var group errgroup.Group
	group.SetLimit(s.AtOnce)
	began := time.Now()
	for _, p := range round {
		group.Go(func() error {
			if s.late() && p.number > 0 {
				return nil
			}
			return s.World.Play(ctx, p.start, p.number, p.run)
		})
	}
	err := group.Wait()
	s.result.Took += time.Since(began)
	for _, p := range round {
		s.learn(p)
	}
	for _, p := range round {
		for _, broken := range p.breaks {
			err = cmp.Or(s.report(ctx, p, broken), err)
		}
	}
	return err
}

func (s *searcher) learn(p *play) {
	s.result.Calls += len(p.steps)
	for i, step := range p.steps {
		s.result.Outcomes[step.GetTool()][p.outcomes[i]]++
		if step.GetPolicy() != "" && step.GetOutcome() != gatev1.Outcome_OUTCOME_BROKEN {
			s.result.Fired[step.GetPolicy()] = true
		}
	}
	last := -1
	for _, found := range p.news {
		if !s.seen[found.feature] && found.move != last {
			last = found.move
			s.kept = append(s.kept, &keptPlay{setting: p.setting, moves: p.effective(found.move)})
			if p.steps[found.move].GetOutcome() == gatev1.Outcome_OUTCOME_OK {
				s.noteWorked(p.moves[found.move])
			}
		}
		s.seen[found.feature] = true
	}
	s.learnRises(p)
}

func (s *searcher) noteWorked(m move) {
	const most = 32
	if len(s.worked[m.tool]) < most {
		s.worked[m.tool] = append(s.worked[m.tool], literal(m.args))
	}
}

// report shrinks a break, unless that tool is already known to break that rule.
func (s *searcher) report(ctx context.Context, p *play, broken brokenRule) error {
	key := [2]string{broken.rule, broken.tool}
	if s.known[key] || len(s.result.Findings) >= mostFindings || s.Budget.GetFailFast() && len(s.result.Findings) > 0 {
		return nil
	}
	s.known[key] = true
	k := &shrinker{searcher: s, rule: broken.rule, start: p.start, moves: p.moves[:broken.move+1]}
	err := k.shrink(ctx, p.effective(broken.move))
	if key := [2]string{broken.rule, toolsOf(k.moves)}; !s.told[key] {
		s.told[key] = true
		s.result.Findings = append(s.result.Findings, Finding{Rule: broken.rule, Start: k.start, Turns: turnsOf(k.moves)})
	}
	return err
}

// plan chooses how the next play begins: from a kept play, from a scenario's script, or afresh.
func (s *searcher) plan(length int) *play {
	p := &play{searcher: s, number: s.plays, length: length, rng: rand.New(rand.NewPCG(s.rng.Uint64(), s.rng.Uint64()))}
	s.plays++
	if len(s.kept) > 0 && chance(s.rng, 70) {
		// Of a few, take the one that has had the fewest turns, and then the newest.
		at := s.rng.IntN(len(s.kept))
		for range 3 {
			other := s.rng.IntN(len(s.kept))
			if cmp.Or(s.kept[other].chosen-s.kept[at].chosen, at-other) < 0 {
				at = other
			}
		}
		s.kept[at].chosen++
		p.setting, p.planned = s.kept[at].setting, s.kept[at].moves
		return p
	}
	// Half of these take the first state, which is the seed's own if any scenario has it.
	if chance(s.rng, 50) {
		p.start = s.rng.IntN(len(s.Starts))
	}
	sample := oneOf(s.rng, s.Starts[p.start].GetSamples())
	p.caller, p.subject = sample.GetCallerJson(), s.rng.IntN(mostSubjects)
	if chance(s.rng, 30) {
		p.planned = s.movesOf(sample)
	} else if chance(s.rng, 25) {
		p.caller = oneOf(s.rng, s.callers)
	}
	return p
}

func chance(rng *rand.Rand, percent int) bool { return rng.IntN(100) < percent }

func oneOf[T any](rng *rand.Rand, choices []T) T { return choices[rng.IntN(len(choices))] }
