package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A comparison is how one line of a file differs from what the gate made of it.
type comparison struct {
	id          string
	differences []string
}

func (c *comparison) differ(format string, args ...any) {
	c.differences = append(c.differences, fmt.Sprintf(format, args...))
}

// verdict compares one that the line must have.
func (c *comparison) verdict(name string, recorded *bool, ours bool) {
	if recorded == nil {
		c.differ("the line has no %s", name)
	} else if *recorded != ours {
		c.differ("%s is %t upstream and %t here", name, *recorded, ours)
	}
}

// A record is one of upstream's documents, which may be rows of several tables here.
type record struct{ table, key string }

func (r record) String() string { return strings.TrimSpace(r.table + " " + r.key) }

func (change recordedChange) record() record {
	if change.Key == nil {
		return record{table: change.Table}
	}
	return record{change.Table, fmt.Sprint(change.Key)}
}

// A mapping relates a project to its benchmark.
type mapping struct {
	// documents has a query for each of upstream's tables, with the columns key and document.
	documents map[string]string
	// owners gives, for each of the project's tables, upstream's table and the column that holds its key.
	owners map[string]record
	// confirmations names the tools whose result is only a sentence of upstream's.
	confirmations []string
}

// expectEndState has the gate compare each changed record, whole, with the twin.
func (m mapping) expectEndState(s *scenario, changes []recordedChange) {
	literal := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	if len(changes) == 0 {
		s.expect("no changes", object{"unchanged": "all"})
	}
	for _, change := range changes {
		query := "select false"
		if documents, ok := m.documents[change.Table]; ok {
			query = fmt.Sprintf("select exists (select from (%s) d (key, document) where key = %s and document = %s::jsonb)",
				documents, literal(change.record().key), literal(spell(change.After)))
		}
		s.expect("end of "+change.record().String(), object{"sql": query})
	}
}

// compare checks the calls and the end state. Verdicts are worth comparing only if it reports true.
func (m mapping) compare(c *comparison, line recording, s *scenario, start map[record]any) bool {
	if !s.graded() {
		c.differ("not graded: %s", s.attempt.Interruption)
		return false
	}
	if line.Calls == nil || line.Changes == nil {
		c.differ("the line needs both calls and changes")
		return false
	}
	m.compareCalls(c, line.Calls, s)
	return m.compareEndState(c, line.Changes, s, start)
}

func (m mapping) compareCalls(c *comparison, calls []recordedCall, s *scenario) {
	made := 0
	for _, step := range s.attempt.Trace {
		if step.Type != "tool" {
			continue
		}
		if made++; made > len(calls) {
			continue
		}
		call := calls[made-1]
		var result any
		switch failed := call.IsError || call.Error != nil; {
		case failed != (step.Outcome != "ok"):
			c.differ(
				"call %d, %q: the error flag is %t upstream, and here the outcome is %s %q",
				made,
				call.Name,
				failed,
				step.Outcome,
				step.Error,
			)
		case failed || slices.Contains(m.confirmations, call.Name):
		case json.Unmarshal(step.Result, &result) != nil || !sameResult(result, call.Result):
			c.differ("call %d, %q: the result is %.300s upstream and %.300s here", made, call.Name, spell(call.Result), spell(result))
		}
	}
	if made != len(calls) {
		c.differ("%d calls were recorded and %d were made", len(calls), made)
	}
}

// sameResult allows for the shape of SQL results: a document is one row, with null for an absent
// field, and a plain value is one row of one column.
func sameResult(ours, theirs any) bool {
	if reflect.DeepEqual(ours, theirs) {
		return true
	}
	rows, _ := ours.([]any)
	if len(rows) != 1 {
		return false
	}
	row, _ := rows[0].(object)
	maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
	return reflect.DeepEqual(row, theirs) ||
		len(row) == 1 && reflect.DeepEqual(slices.Collect(maps.Values(row))[0], theirs)
}

// compareEndState takes the gate's diff as the word on which records changed.
func (m mapping) compareEndState(c *comparison, changes []recordedChange, s *scenario, start map[record]any) bool {
	earlier := len(c.differences)
	ours := map[record][]any{}
	for _, change := range s.attempt.Changes {
		row, owner := change.After, m.owners[change.Table]
		if row == nil {
			row = change.Before
		}
		changed := record{table: owner.table}
		if key := row[owner.key]; key != nil {
			changed.key = *key
		}
		ours[changed] = append(ours[changed], object{change.Table: change.After})
	}
	for _, change := range changes {
		switch r := change.record(); {
		case !reflect.DeepEqual(change.Before, start[r]):
			c.differ("%q starts differently upstream", r)
		case ours[r] == nil:
			c.differ("%q changes only upstream", r)
		case !s.holds("end of " + r.String()):
			c.differ("%q ends differently; the rows that changed here are %.1000s", r, spell(ours[r]))
		}
		delete(ours, change.record())
	}
	for r, rows := range ours {
		c.differ("%q changes only here, to %.1000s", r, spell(rows))
	}
	if len(changes) == 0 && len(ours) == 0 && !s.holds("no changes") {
		c.differ("the gate's diff is empty, yet its unchanged assertion failed")
	}
	return len(c.differences) == earlier
}
