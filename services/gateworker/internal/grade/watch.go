package grade

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
)

// These are in the planner's units. A query up to cheap costs about as much as a call, and one of
// costOfAPlay a small part of a play.
const cheap, costOfAPlay = 64, 512

// A Watch checks the invariants after each call of a search, at a cost that does not grow with the data: a
// costly one is asked only about the rows that were written, and whole now and then. It is safe for concurrent use.
type Watch struct {
	invariants, measures []watched
	// starts has each invariant's rows in each starting state.
	starts sync.Map
}

type watched struct {
	label, sql string
	plan       plan
	origins    []origin
}

// NewWatch plans the queries on any twin of the project.
func (g *Grader) NewWatch() (*Watch, error) {
	w := &Watch{}
	for _, invariant := range g.Suite.GetInvariants() {
		query, err := g.planOf(checks.InvariantName(invariant), invariant.GetSql())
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
	p := readPlan(results[0], results[1])
	return watched{label, sql, p, p.origins(results[2].GetFields(), tables)}, err
}

// due reports whether a query is run whole at the end of a play. The plays are numbered from 0.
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
	// unchecked has the invariants that some write could not be tried on by its rows.
	unchecked map[int]bool
}

// Follow takes the numbers of a starting state and of a play.
func (w *Watch) Follow(g *Grader, start, play int) *Watcher {
	return &Watcher{Watch: w, g: g, start: start, play: play, diff: &twinv1.Diff{}, unchecked: map[int]bool{}}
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

// Look follows the last turn of the grader's scenario. It leaves out the rules of ownership that are not wanted.
func (w *Watcher) Look(turn int32, trace []*gatev1.Step, mayHaveWritten bool, wanted func(rule string) bool) (Sight, error) {
	var sight Sight
	if mayHaveWritten {
		var asked []probe
		for i, invariant := range w.invariants {
			if invariant.plan.cost <= cheap {
				asked = append(asked, probe{i, &twinv1.Statement{Sql: invariant.sql}})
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
		err = w.try(&sight, &twinv1.Inspect{}, w.narrowed(sight.Changes), nil)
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

// Finish runs the costly queries whose turn it is, or with all, each of them.
func (w *Watcher) Finish(all bool) (Sight, error) {
	var sight Sight
	if len(w.diff.GetChanges()) == 0 {
		return sight, nil
	}
	var asked []probe
	for i, invariant := range w.invariants {
		if invariant.plan.cost > cheap && (all || w.unchecked[i] || invariant.due(w.play)) {
			asked = append(asked, probe{i, &twinv1.Statement{Sql: invariant.sql}})
		}
	}
	measures := filter(w.measures, func(m watched) bool { return m.plan.cost > cheap && (all || m.due(w.play)) })
	return sight, w.try(&sight, &twinv1.Inspect{}, asked, measures)
}

// A probe is one query for the offenders of an invariant.
type probe struct {
	invariant int
	query     *twinv1.Statement
}

// narrowed asks each costly invariant about the rows that some changes are behind.
func (w *Watcher) narrowed(changes []*twinv1.Change) (asked []probe) {
	tables, _ := w.g.Tables() // NewWatch has read them.
	for i, invariant := range w.invariants {
		if invariant.plan.cost <= cheap {
			continue
		}
		values := make([][]string, len(invariant.origins))
		for _, change := range filter(changes, invariant.plan.reads) {
			for _, l := range links(change, invariant.origins, tables, invariant.plan) {
				at := keyColumn(l, tables[change.GetTable()])
				if at < 0 || change.GetKind() == command {
					w.unchecked[i] = true
					continue
				}
				for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
					if c := cell(change, row, l.columns[at]); c != nil && c.Text != nil {
						values[l.fields[at]] = append(values[l.fields[at]], c.GetText())
					}
				}
			}
		}
		w.unchecked[i] = w.unchecked[i] || len(w.diff.GetOmitted()) > 0
		for field, some := range values {
			if len(some) > 0 {
				asked = append(asked, probe{i, &twinv1.Statement{
					Sql: narrow(invariant, field), Args: []*twinv1.Cell{{Text: new(pgtext.ArrayLiteral(some))}},
				}})
			}
		}
	}
	return asked
}

// keyColumn finds a column of a link that is a key, and so likely to have an index. It is -1 if there is none.
func keyColumn(l link, table *twinv1.Table) int {
	keys := table.GetPrimaryKey()
	for _, key := range table.GetForeignKeys() {
		keys = slices.Concat(keys, key.GetColumns())
	}
	for _, key := range keys {
		if at := slices.Index(l.columns, key); at >= 0 {
			return at
		}
	}
	return -1
}

// narrow relies on Postgres to push the condition into the query.
func narrow(invariant watched, field int) string {
	names := make([]string, len(invariant.origins))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return fmt.Sprintf("select * from (%s\n) offenders (%s) where c%d = any($1)", invariant.sql, strings.Join(names, ", "), field)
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
		broken, err := w.isBroken(a.invariant, response.GetResults()[i])
		if err != nil {
			return err
		}
		if label := w.invariants[a.invariant].label; broken && !slices.Contains(sight.Broken, label) {
			sight.Broken = append(sight.Broken, label)
		}
	}
	return nil
}

func (w *Watcher) isBroken(invariant int, now *twinv1.QueryResult) (bool, error) {
	if len(w.diff.GetChanges()) == 0 || len(now.GetRows()) == 0 {
		return len(w.diff.GetChanges()) > 0 && now.GetError() != "", nil
	}
	query, key := w.invariants[invariant], [2]int{w.start, invariant}
	start, known := w.starts.Load(key)
	if !known {
		response, err := w.g.ask(&twinv1.Inspect{AtStart: true, Queries: []*twinv1.Statement{{Sql: query.sql}}}, nil)
		if err != nil {
			return false, err
		}
		if start = response.GetResults()[0]; response.GetResults()[0].GetError() == "" {
			w.starts.Store(key, start)
		}
	}
	tables, err := w.g.Tables()
	touched := touchedBy(w.diff, query.origins, tables, query.plan)
	return len(newAmong(now, start.(*twinv1.QueryResult), touched)) > 0, err
}
