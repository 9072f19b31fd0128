package toolcall

import (
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// queueFor is how long after a conflict a tool's calls take turns.
	queueFor = time.Second
	// A call that has had this many conflicts, in spite of taking turns, is up against another application.
	outsideConflicts = 4
)

var (
	locksOwnRows = lazy.Regexp(`(?i)\bfor\s+(no\s+key\s+)?update\b`)
	writesRows   = lazy.Regexp(`(?i)^\s*(insert|update|delete\s+from)\b`)
	readsRows    = lazy.Regexp(`(?i)\b(select|from|using|table)\b`)
)

// sends reports whether a call may act outside, after which a conflict cannot be answered by trying again.
func (t *tool) sends() bool { return t.ReachesOutside() && !t.ReadOnly }

// locks names what each call of the tool waits for, in one order for every tool and version.
func (t *tool) locks() (names []string) {
	for _, r := range t.policies {
		if r.exclusive {
			names = append(names, "shipyard policy "+r.Name)
		}
	}
	slices.Sort(names)
	// Or two calls could read one balance, and both pay it out.
	if t.sends() && t.Script != "" && !locksOwnRows().MatchString(t.Script) {
		names = append(names, "shipyard tool "+t.Name)
	}
	return names
}

// onlyWrites reports whether the tool reads no row but those that it writes. Postgres looks at such a row
// again after waiting for it, so read committed gives what serializable would.
func (t *tool) onlyWrites() bool {
	return t.SQL != nil &&
		!slices.ContainsFunc(t.policies, func(r *rule) bool { return len(r.Facts) > 0 }) &&
		!slices.ContainsFunc(t.SQL, func(step bundle.Step) bool {
			start := writesRows().FindString(step.SQL)
			return start == "" || readsRows().MatchString(step.SQL[len(start):])
		})
}

// noteConflict makes the tool's calls take turns for a while. Racing again would starve some of them.
func (c *call) noteConflict() {
	if !c.tool.ReadOnly && !c.tool.sends() {
		c.tool.queueUntil.Store(new(time.Now().Add(queueFor)))
	}
}

// begin opens the call's transaction, once it is the call's turn.
func (c *call) begin(conn *pgtext.Conn) []pgtext.Statement {
	locks := c.tool.waitsFor
	if until := c.tool.queueUntil.Load(); until != nil && time.Now().Before(*until) {
		locks = append(slices.Clip(locks), "shipyard conflicts")
	}
	switch {
	case c.tool.ReadOnly:
		return conn.Begin(pgtext.SerializableReadOnly, locks...)
	case c.tool.sends(), c.conflicts >= outsideConflicts && c.tool.onlyWrites() && !c.guarded():
		return conn.Begin(pgtext.ReadCommitted, locks...)
	}
	return conn.Begin(pgtext.Serializable, locks...)
}
