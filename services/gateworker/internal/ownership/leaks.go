package ownership

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A Project is what all the attempts of a gate know of ownership. It is safe for concurrent use.
type Project struct {
	*Rules
	seed *Index
	// ownWords has the project's own texts, folded. A status or a message from there is nobody's secret.
	ownWords string
}

// NewProject reads a twin that has had no setup.
func NewProject(twin Twin, rules *Rules, ownTexts []string) (*Project, error) {
	seed, err := rules.ReadSeed(twin)
	return &Project{rules, seed, foldedTexts(ownTexts)}, err
}

// A Start is the state after one setup. Plays that begin there may share it.
type Start struct {
	*Project
	hasSetup bool
	mu       sync.Mutex
	setup    *Index
	// innocent has each caller's values that were cleared, and that no play had written.
	innocent sync.Map
}

// Start reads nothing yet. It is nil for a nil project.
func (p *Project) Start(hasSetup bool) *Start {
	if p == nil {
		return nil
	}
	return &Start{Project: p, hasSetup: hasSetup}
}

func (s *Start) setupIndex(twin Twin) (*Index, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.setup == nil && s.hasSetup {
		response, err := twin.Inspect(&twinv1.Inspect{OfSetup: true})
		if err != nil {
			return nil, err
		}
		s.setup = s.IndexChanges(response.GetDiff())
	}
	return s.setup, nil
}

// A Leak is a value in a call's result that only other callers' rows have.
type Leak struct {
	Call   *gatev1.CallStep
	Column Column
	Value  string
}

// A Reading is some calls of one caller, and the diff that they left.
type Reading struct {
	CallerJSON string
	Calls      []*gatev1.CallStep
	Diff       *twinv1.Diff
	// History has all of the caller's calls in the play, with those of Calls.
	History []*gatev1.CallStep
	// Given has the documents that the scenario lets tools answer with.
	Given []string
	// Allowed reports whether a column of other callers' rows may be seen.
	Allowed func(Column) bool
}

// Leaks looks at the results of some calls. The twin must be as the diff says.
func (s *Start) Leaks(twin Twin, reading Reading) ([]Leak, error) {
	if len(reading.Calls) == 0 {
		return nil, nil
	}
	setup, err := s.setupIndex(twin)
	if err != nil {
		return nil, err
	}
	written := s.IndexChanges(reading.Diff)
	var suspects []suspect
	for _, call := range reading.Calls {
		for _, h := range s.unexplained(call, reading, s.seed, setup, written) {
			if x := (suspect{call, h}); !reading.storedEarlier(x) {
				suspects = append(suspects, x)
			}
		}
	}
	// A caller does not come to own a text by copying it into a row of their own, or by joining its owners.
	var now, atStart []suspect
	newTexts := sync.OnceValue(func() string { return foldedTexts(written.texts) })
	isNew := func(x suspect) bool { return strings.Contains(newTexts(), x.folded) }
	for _, x := range suspects {
		fromStart := !isNew(x) && s.readsTables && len(reading.Diff.GetChanges()) > 0
		if isNew(x) && (s.seed.has(x.text) || setup.has(x.text)) {
			unseen, err := s.clear(twin, reading, s.partsFromRows(x, reading), true)
			if fromStart = len(unseen) > 0; err != nil {
				return nil, err
			}
		}
		if fromStart {
			atStart = append(atStart, x)
		} else {
			now = append(now, x)
		}
	}
	if now, err = s.clear(twin, reading, now, false); err == nil {
		atStart, err = s.clear(twin, reading, atStart, true)
	}
	if err != nil {
		return nil, err
	}
	left := slices.Concat(now, atStart)
	for _, suspect := range suspects {
		if !slices.Contains(left, suspect) && !isNew(suspect) {
			s.innocent.Store([2]string{reading.CallerJSON, suspect.folded}, true)
		}
	}
	leaks := make([]Leak, len(left))
	for i, suspect := range left {
		leaks[i] = Leak{suspect.call, suspect.column, suspect.text}
	}
	return leaks, nil
}

type suspect struct {
	call *gatev1.CallStep
	hit
}

// unexplained lists the owned values in a result that the call was not given.
func (s *Start) unexplained(call *gatev1.CallStep, reading Reading, indexes ...*Index) (hits []hit) {
	seen := map[string]bool{}
	given := sync.OnceValue(func() string {
		return foldedDocuments(append([]string{call.GetArguments(), reading.CallerJSON}, reading.Given...)...)
	})
	for _, text := range textsIn(call.GetResult()) {
		for _, index := range indexes {
			for _, h := range index.find(text) {
				if _, cleared := s.innocent.Load([2]string{reading.CallerJSON, h.folded}); cleared || seen[h.folded] {
					continue
				}
				if seen[h.folded] = true; !strings.Contains(given(), h.folded) && !strings.Contains(s.ownWords, h.folded) {
					hits = append(hits, h)
				}
			}
		}
	}
	return hits
}

func foldedDocuments(documents ...string) string {
	var texts []string
	for _, document := range documents {
		value, _ := exact.Parse(document)
		exact.Walk(value, func(leaf any) { texts = append(texts, exact.Text(leaf)) })
		texts = append(texts, textsIn(document)...)
	}
	return foldedTexts(texts)
}

// storedEarlier reports whether the caller gave the text to an earlier call that wrote. The row may be gone by now.
func (r Reading) storedEarlier(x suspect) bool {
	changes := slices.Concat(r.Diff.GetChanges(), r.Diff.GetUndone())
	return slices.ContainsFunc(r.History, func(call *gatev1.CallStep) bool {
		wrote := func(change *twinv1.Change) bool { return slices.Contains(change.GetCalls(), call.GetNumber()) }
		return call.GetNumber() < x.call.GetNumber() && slices.ContainsFunc(changes, wrote) &&
			strings.Contains(foldedDocuments(call.GetArguments()), x.folded)
	})
}

// partsFromRows lists the stretches of a text that neither the caller nor the project has spelled. If the caller
// could see them all, a tool put the text together, as with "Moved to " and a plan's name, and other callers'
// rows have it by chance. A text that a later call was given was seen first.
func (s *Start) partsFromRows(x suspect, reading Reading) (parts []suspect) {
	known := s.ownWords + foldedDocuments(reading.CallerJSON)
	for _, call := range reading.History {
		given := foldedDocuments(call.GetArguments())
		if call.GetNumber() <= x.call.GetNumber() {
			known += given
		} else if strings.Contains(given, x.folded) {
			return []suspect{x}
		}
	}
	isKnown := func(w word) bool { return strings.Contains(known, folded(x.text[w.start:w.end])) }
	for words := wordsOf(x.text); len(words) > 0; {
		length := slices.IndexFunc(words, isKnown)
		if length < 0 {
			length = len(words)
		}
		if length > 0 {
			text := x.text[words[0].start:words[length-1].end]
			// A tool may work out an amount or a date.
			if _, _, telling := keyOf(text); telling || strings.ContainsFunc(text, unicode.IsLetter) {
				parts = append(parts, suspect{x.call, hit{x.column, text, folded(text)}})
			}
		}
		words = words[max(1, length):]
	}
	return parts
}

// A source is some rows of a table whose texts the caller may see.
type source struct {
	table string
	// where writes the condition on a row.
	where func(q *query, row string) string
}

// clear leaves the suspects that no row open to the caller holds. It asks the cheapest questions first.
func (s *Start) clear(twin Twin, reading Reading, suspects []suspect, atStart bool) (_ []suspect, err error) {
	for step := 0; step < 4 && len(suspects) > 0 && err == nil; step++ {
		var sources []source
		for _, table := range s.withText() {
			name := table.GetName()
			likely := slices.ContainsFunc(suspects, func(x suspect) bool { return x.column.Table == name })
			if table.GetPartition() || s.logs[name] || step == 0 && !likely {
				continue
			}
			for _, p := range s.paths[name] {
				if step < 3 {
					sources = append(sources, source{name, func(q *query, row string) string { return q.leadsTo(true, row, p) }})
				}
			}
			// What is nobody's counts only as it was at the start, or a tool could clear a value by logging it.
			if step == 2 && !s.Covers(name) || step == 3 && s.Covers(name) {
				sources = append(sources, source{name, func(q *query, row string) string { return q.isNobodys(name, row) }})
			}
		}
		request := &twinv1.Inspect{AtStart: atStart || step >= 2}
		for _, from := range sources {
			request.Queries = append(request.Queries, s.textsLike(from, reading.CallerJSON, suspects, nil))
		}
		if step == 0 {
			request.Queries = append(request.Queries, s.allowedTexts(reading, suspects)...)
		}
		suspects, err = withoutFound(twin, request, suspects)
	}
	return suspects, err
}

func (q *query) isNobodys(table, row string) string {
	conditions := []string{"true"}
	for _, p := range q.paths[table] {
		conditions = append(conditions, "not ("+q.leadsTo(false, row, p)+")")
	}
	return strings.Join(conditions, " and ")
}

// allowedTexts selects from the columns that may be seen, whoever the rows belong to.
func (s *Start) allowedTexts(reading Reading, suspects []suspect) (queries []*twinv1.Statement) {
	if reading.Allowed == nil {
		return nil
	}
	for _, table := range s.withText() {
		columns := slices.DeleteFunc(textColumns(table), func(column *twinv1.Column) bool {
			return !reading.Allowed(Column{table.GetName(), column.GetName()})
		})
		if len(columns) > 0 {
			everyRow := source{table.GetName(), func(*query, string) string { return "true" }}
			queries = append(queries, s.textsLike(everyRow, reading.CallerJSON, suspects, columns))
		}
	}
	return queries
}

// textsLike selects, as JSON, some text columns of the rows that may hold a suspect. No columns means all.
func (s *Start) textsLike(from source, callerJSON string, suspects []suspect, columns []*twinv1.Column) *twinv1.Statement {
	table, row := s.tables[from.table], s.rowOf(from.table)
	if columns == nil {
		columns = textColumns(table)
	}
	var values, longest []string
	for _, column := range columns {
		values = append(values, selectTexts(row, column))
	}
	for _, suspect := range suspects {
		w := slices.MaxFunc(wordsOf(suspect.text), func(a, b word) int { return (a.end - a.start) - (b.end - b.start) })
		longest = append(longest, suspect.text[w.start:w.end])
	}
	q := &query{Rules: s.Rules, caller: exact.Object(callerJSON)}
	const sql = `select shipyard_texts from (
		select pg_catalog.to_json(row(%s))::text as shipyard_texts from %s %s where %s offset 0) candidates
		where exists (select from pg_catalog.unnest(%s::text[]) word
		where pg_catalog.strpos(pg_catalog.lower(shipyard_texts), pg_catalog.lower(word)) > 0)`
	where := from.where(q, row)
	return q.statement(fmt.Sprintf(
		sql, strings.Join(values, ", "), table.GetSqlName(), row, where, q.arg(new(pgtext.ArrayLiteral(longest))),
	))
}

func withoutFound(twin Twin, request *twinv1.Inspect, suspects []suspect) ([]suspect, error) {
	results, err := ask(twin, request)
	var texts []string
	for _, result := range results {
		for _, row := range result.GetRows() {
			texts = append(texts, textsIn(row.GetCells()[0].GetText())...)
		}
	}
	open := foldedTexts(texts)
	return slices.DeleteFunc(suspects, func(x suspect) bool { return strings.Contains(open, x.folded) }), err
}
