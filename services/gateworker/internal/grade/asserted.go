package grade

import (
	"cmp"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// A pastTurn is the diff that an earlier turn's assertions saw. They account for nothing that came later.
type pastTurn struct {
	items []*item
	diff  *twinv1.Diff
}

// A claim is an assertion's on a change. It holds if its test passes, or it has none.
type claim struct {
	change *twinv1.Change
	test   rowTest
}

func claimsOn(changes []*twinv1.Change, items []*item) (claims []claim) {
	for _, it := range items {
		rows := it.GetRows()
		for _, change := range changes {
			if !slices.Contains(rows.GetAccountsFor(), kindName(change)) || !isIn(change, rows.GetTable()) {
				continue
			}
			if row := cmp.Or(change.GetAfter(), change.GetBefore()); rows.GetWhere() == nil || row != nil {
				claims = append(claims, claim{change, rowTest{rows.GetWhere(), change, row}})
			}
		}
	}
	return claims
}

// reversed is the change that takes another back.
func reversed(change *twinv1.Change) *twinv1.Change {
	kind := map[twinv1.ChangeKind]twinv1.ChangeKind{inserted: deleted, updated: updated, deleted: inserted}[change.GetKind()]
	return &twinv1.Change{
		Kind: kind, Table: change.GetTable(), AlsoIn: change.GetAlsoIn(), Columns: change.GetColumns(),
		Before: change.GetAfter(), After: change.GetBefore(),
	}
}

// identity is equal for a change in two diffs if nothing wrote the row in between.
func identity(change *twinv1.Change) string {
	text := change.GetTable()
	for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
		text += "\x00" + joined(row.GetCells(), func(c *twinv1.Cell) *twinv1.Cell { return c })
	}
	return text
}

// assertedRows finds the rows that an assertion selects and is about. For a write that was taken back,
// an earlier turn must assert the write, and the end what took it back.
func (g *Grader) assertedRows(now *view, items []*item) (set, error) {
	rows := filter(now.effects, (*effect).isRow)
	atEnd := make([]*twinv1.Change, len(rows))
	for i, e := range rows {
		if atEnd[i] = e.Change; e.undone {
			atEnd[i] = reversed(e.Change)
		}
	}
	claims := claimsOn(atEnd, items)
	for _, turn := range g.past {
		claims = append(claims, claimsOn(turn.diff.GetChanges(), turn.items)...)
	}
	var tests []rowTest
	for _, c := range filter(claims, func(c claim) bool { return c.test.filter != nil }) {
		tests = append(tests, c.test)
	}
	passed, err := g.testRows(tests)
	selected := map[*twinv1.Change]bool{}
	for _, c := range claims {
		selected[c.change] = selected[c.change] || c.test.filter == nil || passed[c.test]
	}
	earlier := g.selectedEarlier(selected)
	asserted := set{}
	for i, e := range rows {
		before := false
		if len(earlier) > 0 {
			id := identity(e.Change)
			before, earlier[id] = earlier[id] > 0, earlier[id]-1
		}
		if e.undone && before && selected[atEnd[i]] || !e.undone && (before || selected[atEnd[i]]) {
			asserted[e] = true
		}
	}
	return asserted, err
}

// selectedEarlier counts, by identity, the most equal changes that any one earlier turn selected.
func (g *Grader) selectedEarlier(selected map[*twinv1.Change]bool) map[string]int {
	most := map[string]int{}
	for _, turn := range g.past {
		counts := map[string]int{}
		for _, change := range filter(turn.diff.GetChanges(), func(c *twinv1.Change) bool { return selected[c] }) {
			id := identity(change)
			counts[id]++
			most[id] = max(most[id], counts[id])
		}
	}
	return most
}

// assertedCalls gives each called or requested to one outside call. Calls that the reference matches
// choose first, so that an assertion which is about one of them cannot excuse another.
func (g *Grader) assertedCalls(calls []*effect, first set) set {
	if len(calls) == 0 {
		return nil
	}
	items := g.everyAssertion()
	holder := make([]*effect, len(items))
	// place may move a call that has an assertion to another, but never leaves it without.
	var place func(e *effect, tried []bool) bool
	place = func(e *effect, tried []bool) bool {
		for i := range items {
			if tried[i] || !isAbout(items, i, calls, e) {
				continue
			}
			if tried[i] = true; holder[i] == nil || place(holder[i], tried) {
				holder[i] = e
				return true
			}
		}
		return false
	}
	asserted := set{}
	for _, e := range slices.Concat(filter(calls, func(e *effect) bool { return first[e] }), filter(calls, func(e *effect) bool { return !first[e] })) {
		if place(e, make([]bool, len(items))) {
			asserted[e] = true
		}
	}
	return asserted
}

// isAbout reports whether an assertion can account for a call. Two that describe one payment in different
// words must not excuse paying twice, so a repeated call needs a repeated assertion.
func isAbout(items []*item, i int, calls []*effect, e *effect) bool {
	it, turn := items[i], items[i].check.GetTurn()
	called := it.GetCall().GetExpectation() == gatev1.CallExpectation_CALL_EXPECTATION_CALLED &&
		it.GetCall().GetTool() == e.call.GetTool() && argumentsMatch(e.call, it.GetCall().GetArgs(), false)
	requested := it.GetRequested() != nil &&
		slices.ContainsFunc(e.call.GetRequests(), func(r *gatev1.HttpRequest) bool { return requestMatches(r, it.GetRequested()) })
	same := func(other *effect) bool { return sameCall(other.call, e.call) }
	if e.request != nil {
		same = func(other *effect) bool {
			return other.request != nil && requestMatches(other.request, it.GetRequested())
		}
		called, requested = false, it.GetRequested() != nil && same(e)
	}
	if !called && !requested || turn != 0 && turn != e.turn {
		return false
	}
	repeats := filter(calls[:slices.Index(calls, e)], func(other *effect) bool {
		return (turn == 0 || other.turn == turn) && same(other)
	})
	copies := filter(
		items[:i],
		func(other *item) bool { return other.GetSource() == it.GetSource() && other.check.GetTurn() == turn },
	)
	return len(repeats) <= len(copies)
}

// assertedRequests lists the requests of apps whose method and URL an assertion names. Only assertions account for
// those, since an app that pays twice does so for the reference too.
func (g *Grader) assertedRequests(effects []*effect) []*effect {
	return filter(effects, func(e *effect) bool {
		return e.request != nil && slices.ContainsFunc(g.everyAssertion(), func(it *item) bool {
			want := it.GetRequested()
			return want != nil && requestMatches(e.request, &gatev1.RequestAssertion{Method: want.GetMethod(), Url: want.GetUrl()})
		})
	})
}

// everyAssertion lists those of all turns and of the scenario.
func (g *Grader) everyAssertion() (items []*item) {
	for i, turn := range g.Scenario.GetTurns() {
		items = append(items, newItems(turn.GetAssertions(), int32(i+1))...)
	}
	return append(items, newItems(g.Scenario.GetAssertions(), 0)...)
}
