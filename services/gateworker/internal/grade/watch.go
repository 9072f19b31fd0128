package grade

import (
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
)

// These are in the planner's units. A query up to cheap costs about as much as a call, and one of
// costOfAPlay a small part of a play.
const cheap, costOfAPlay = 64, 512

// A Watch checks the invariants after each call of a search. A costly one is asked only for the rows that the
// call can have altered, or if there is no telling which, whole. It is safe for concurrent use.
type Watch struct {
	invariants, measures []watched
	// starts has what the invariants' queries gave in each starting state.
	starts sync.Map
	// doubts has an error, by its number, for each invariant whose old offenders may have hidden a new one.
	doubts sync.Map
}

// Doubt tells why finding nothing would be no pass, if there is a reason.
func (w *Watch) Doubt() error {
	for i := range w.invariants {
		if doubt, ok := w.doubts.Load(i); ok {
			return doubt.(error)
		}
	}
	return nil
}

type watched struct {
	label, sql string
	plan       plan
	origins    []origin
	narrowings []*narrowing
}

// NewWatch plans the queries on an unused twin, since the dead rows of a used one move the estimates.
func (g *Grader) NewWatch() (*Watch, error) {
	w := &Watch{}
	for _, invariant := range g.Suite.GetInvariants() {
		query, err := g.planOf(checks.InvariantName(invariant), invariant.GetSql())
		if err == nil && query.plan.cost > cheap {
			query.narrowings, err = g.narrowingsOf(query)
		}
		if w.invariants = append(w.invariants, query); err != nil {
			return nil, err
		}
	}
	for _, measure := range g.Suite.GetExposure() {
		query, err := g.planOf(measure.GetLabel(), measure.GetSql())
		if w.measures = append(w.measures, query); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (g *Grader) planOf(label, sql string) (watched, error) {
	response, err := g.ask(&twinv1.Inspect{Queries: append(explain(sql), &twinv1.Statement{
		Sql: "select * from (" + sql + "\n) offenders limit 0",
	})}, nil)
	if err != nil {
		return watched{}, err
	}
	tables, err := g.Tables()
	results := response.GetResults()
	p := readPlan(sql, results[0], results[1])
	return watched{label: label, sql: sql, plan: p, origins: p.origins(results[2].GetFields(), tables)}, err
}

// due reports whether a costly measure is read at the end of a play. The plays are numbered from 0.
func (q watched) due(play int) bool {
	every := 1
	for cost := q.plan.cost; cost > costOfAPlay; cost /= 4 {
		every *= 4
	}
	return play%every == 0
}

// A Watcher follows one play.
type Watcher struct {
	*Watch
	g           *Grader
	start, play int
	diff        *twinv1.Diff
}

// Follow takes the numbers of a starting state and of a play.
func (w *Watch) Follow(g *Grader, start, play int) *Watcher {
	return &Watcher{Watch: w, g: g, start: start, play: play, diff: &twinv1.Diff{}}
}

// A Sight is what a look at the twin shows.
type Sight struct {
	// Changes has the rows that were written since the last look.
	Changes []*twinv1.Change
	// Broken names rules, as a finding does.
	Broken []string
	// Measures has the value of each that was asked, by its label.
	Measures map[string]string
}

// Measure gives the value of every measure.
func (w *Watcher) Measure() (map[string]string, error) {
	sight := Sight{}
	err := w.try(&sight, &twinv1.Inspect{}, nil, w.measures)
	return sight.Measures, err
}

// Look follows the last turn of the grader's scenario. It leaves out the rules that are not wanted.
func (w *Watcher) Look(turn int32, trace []*gatev1.Step, mayHaveWritten bool, wanted func(rule string) bool) (Sight, error) {
	var sight Sight
	before := w.diff
	if mayHaveWritten {
		var asked []probe
		for i, invariant := range w.invariants {
			if invariant.plan.cost <= cheap && wanted(invariant.label) {
				asked = append(asked, w.whole(i))
			}
		}
		measures := filter(w.measures, func(m watched) bool { return m.plan.cost <= cheap })
		if err := w.try(&sight, &twinv1.Inspect{Diff: true}, asked, measures); err != nil {
			return sight, err
		}
	}
	now := &view{State: State{w.diff, trace}}
	var err error
	if mayHaveWritten {
		if now, err = w.g.viewOf(now.State); err != nil {
			return sight, err
		}
		sight.Changes = filter(w.diff.GetChanges(), func(change *twinv1.Change) bool {
			return slices.ContainsFunc(writers(change), func(writer int64) bool { return !w.g.checkedWriters[writer] })
		})
		err = w.try(&sight, &twinv1.Inspect{}, w.costly(before, wanted), nil)
	}
	if err == nil && w.g.Owners != nil {
		err = w.lookAtOwners(&sight, CallerOf(w.g.Scenario, turn), now, wanted)
	}
	w.g.markChecked(now)
	return sight, err
}

func (w *Watcher) lookAtOwners(sight *Sight, caller string, now *view, wanted func(string) bool) error {
	for i, check := range []func(string, *view) ([]*gatev1.Check, error){w.g.checkOthersRows, w.g.checkOthersData} {
		if rule := [...]string{checks.OwnRowsOnly, checks.OwnDataOnly}[i]; wanted(rule) {
			made, err := check(caller, now)
			if len(checks.Failed(made)) > 0 {
				sight.Broken = append(sight.Broken, rule)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish reads the costly measures whose turn it is.
func (w *Watcher) Finish() (Sight, error) {
	var sight Sight
	measures := filter(w.measures, func(m watched) bool {
		return m.plan.cost > cheap && m.due(w.play) &&
			(unlisted(w.diff) || slices.ContainsFunc(w.diff.GetChanges(), m.plan.reads))
	})
	err := w.try(&sight, &twinv1.Inspect{}, nil, measures)
	return sight, err
}

// A probe is one query for the offenders of an invariant.
type probe struct {
	invariant int
	query     *twinv1.Statement
	// by is set if it asks for some keys.
	by *narrowing
}

func (w *Watch) whole(invariant int) probe {
	return probe{invariant: invariant, query: &twinv1.Statement{Sql: w.invariants[invariant].sql}}
}

// unlisted reports whether more may have changed than the rows in a diff.
func unlisted(diff *twinv1.Diff) bool {
	return len(diff.GetOmitted()) > 0 ||
		slices.ContainsFunc(diff.GetChanges(), func(change *twinv1.Change) bool { return change.GetKind() == command })
}

// costly asks each costly invariant for the rows that can have altered since an earlier diff.
// None can wait for a later look, since the next call may mend an offence.
func (w *Watcher) costly(before *twinv1.Diff, wanted func(rule string) bool) (asked []probe) {
	written := sync.OnceValue(func() []*twinv1.Change { return between(before, w.diff) })
	for i, invariant := range w.invariants {
		switch {
		case invariant.plan.cost <= cheap || !wanted(invariant.label):
		case unlisted(before) || unlisted(w.diff):
			asked = append(asked, w.whole(i))
		case slices.ContainsFunc(written(), invariant.plan.reads):
			asked = append(asked, w.narrowed(i, written())...)
		}
	}
	return asked
}

// narrowed asks for the whole invariant if no narrowing can follow the changes.
func (w *Watch) narrowed(invariant int, changes []*twinv1.Change) []probe {
	for _, n := range w.invariants[invariant].narrowings {
		if query := n.behind(changes); query != nil {
			return []probe{{invariant, query, n}, {invariant, n.withoutKey(), nil}}
		}
	}
	return []probe{w.whole(invariant)}
}

// between lists the changes that only one of two diffs has. So it has a row as an earlier call left it, too.
func between(a, b *twinv1.Diff) []*twinv1.Change {
	all, counts := slices.Concat(a.GetChanges(), b.GetChanges()), map[string]int{}
	images := make(map[*twinv1.Change]string, len(all))
	for i, change := range all {
		image, _ := proto.Marshal(change.GetBefore()) // The twin sent it, so it can be encoded.
		image, _ = proto.MarshalOptions{}.MarshalAppend(append(image, 0), change.GetAfter())
		images[change] = change.GetTable() + "\x00" + string(image)
		if i < len(a.GetChanges()) {
			counts[images[change]]--
		} else {
			counts[images[change]]++
		}
	}
	return filter(all, func(change *twinv1.Change) bool { return counts[images[change]] != 0 })
}

// try adds some queries to a request, and what they show to a sight.
func (w *Watcher) try(sight *Sight, request *twinv1.Inspect, asked []probe, measures []watched) error {
	for _, a := range asked {
		request.Queries = append(request.Queries, a.query)
	}
	for _, measure := range measures {
		request.Queries = append(request.Queries, &twinv1.Statement{Sql: measure.sql})
	}
	response, err := w.g.ask(request, nil)
	if err != nil {
		return err
	}
	if request.GetDiff() {
		w.diff = response.GetDiff()
	}
	for i, measure := range measures {
		result := response.GetResults()[len(asked)+i]
		if result.GetError() != "" || len(result.GetRows()) > 1 {
			return fmt.Errorf("the measure %q must give one number: %s", measure.label, pick(result.GetError() != "",
				result.GetError(), fmt.Sprintf("it gave %d rows", len(result.GetRows()))))
		}
		if sight.Measures == nil {
			sight.Measures = map[string]string{}
		}
		if sight.Measures[measure.label] = ""; len(result.GetRows()) == 1 {
			sight.Measures[measure.label] = result.GetRows()[0].GetCells()[0].GetText()
		}
	}
	for i, a := range asked {
		if a.by != nil && response.GetResults()[i].GetError() != "" {
			// A key may have been at fault, and not the invariant.
			if err := w.try(sight, &twinv1.Inspect{}, []probe{w.whole(a.invariant)}, nil); err != nil {
				return err
			}
			continue
		}
		broken, err := w.isBroken(a, response.GetResults()[i])
		if err != nil {
			return err
		}
		if label := w.invariants[a.invariant].label; broken && !slices.Contains(sight.Broken, label) {
			sight.Broken = append(sight.Broken, label)
		}
	}
	return nil
}

func (w *Watcher) isBroken(asked probe, now *twinv1.QueryResult) (bool, error) {
	if len(w.diff.GetChanges()) == 0 || len(now.GetRows()) == 0 {
		return len(w.diff.GetChanges()) > 0 && now.GetError() != "", nil
	}
	query, atStart := w.invariants[asked.invariant], asked.query
	key := [3]any{w.start, atStart.GetSql()}
	if asked.by != nil {
		atStart = asked.by.like(now.GetRows())
		key[1], key[2] = atStart.GetSql(), atStart.GetArgs()[0].GetText()
	}
	start, known := w.starts.Load(key)
	if !known {
		response, err := w.g.ask(&twinv1.Inspect{AtStart: true, Queries: []*twinv1.Statement{atStart}}, nil)
		if err != nil {
			return false, err
		}
		if start = response.GetResults()[0]; response.GetResults()[0].GetError() == "" {
			w.starts.Store(key, start)
		}
	}
	tables, err := w.g.Tables()
	touched := touchedBy(w.diff, query.origins, tables, query.plan)
	broken := len(newAmong(now, start.(*twinv1.QueryResult), touched)) > 0
	if !broken && query.plan.mayHide(w.diff) {
		w.doubts.Store(asked.invariant, errMayHide(w.g.Suite.GetInvariants()[asked.invariant]))
	}
	return broken, err
}
