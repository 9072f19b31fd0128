package standalone

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	mostUnsettled = 10_000
	fateLimit     = 5 * time.Second
)

// A callKey is equal for the same call by the same caller.
type callKey [sha256.Size]byte

func (v *visit) keyOf(step *gatev1.CallStep) callKey {
	return sha256.Sum256(
		[]byte(step.GetTool() + "\n" + v.request.Caller + "\n" + exact.Canonical(exact.Object(step.GetArguments()))),
	)
}

// An intent is a write that is under way, or whose outcome is unknown.
type intent struct {
	key                 callKey
	id                  string
	client              context.Context
	transaction, result string
	// unknown describes it once it has ended so.
	unknown *entry
}

// unsettled has the intents of this process, and of no earlier one.
type unsettled struct {
	mu      sync.Mutex
	byKey   map[callKey][]*intent
	unknown []*intent
}

func (u *unsettled) refuse(key callKey) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.refusal(key)
}

func (u *unsettled) refusal(key callKey) error {
	for _, other := range u.byKey[key] {
		switch {
		case other.unknown != nil:
			return toolcall.Refusal(
				fmt.Sprintf(
					"The same call was made before, and whether it took effect is unknown. It is refused until a person settles call %s.",
					other.id,
				),
			)
		case other.client.Err() != nil:
			return toolcall.Refusal(fmt.Sprintf("The same call was given up on, and is still under way, as call %s.", other.id))
		}
	}
	if len(u.unknown) >= mostUnsettled {
		return toolcall.Refusal(
			fmt.Sprintf("No call may write until a person has settled some of the %d whose outcome is unknown.", mostUnsettled),
		)
	}
	return nil
}

func (u *unsettled) open(i *intent) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	err := u.refusal(i.key)
	if err == nil {
		if u.byKey == nil {
			u.byKey = map[callKey][]*intent{}
		}
		u.byKey[i.key] = append(u.byKey[i.key], i)
	}
	return err
}

// close keeps the intent if it is given a description as unknown.
func (u *unsettled) close(i *intent, unknown *entry) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if i.unknown, i.client, i.result = unknown, nil, ""; unknown != nil {
		u.unknown = append(u.unknown, i)
	} else {
		u.remove(i)
	}
}

func (u *unsettled) remove(i *intent) {
	if u.byKey[i.key] = slices.DeleteFunc(
		u.byKey[i.key],
		func(other *intent) bool { return other == i },
	); len(
		u.byKey[i.key],
	) == 0 {
		delete(u.byKey, i.key)
	}
}

// settle lets a call be made again, and returns its description, or nil if there is no such call.
func (u *unsettled) settle(id string) *entry {
	u.mu.Lock()
	defer u.mu.Unlock()
	at := slices.IndexFunc(u.unknown, func(i *intent) bool { return i.id == id })
	if at < 0 {
		return nil
	}
	i := u.unknown[at]
	u.unknown = slices.Delete(u.unknown, at, at+1)
	u.remove(i)
	return i.unknown
}

func (u *unsettled) list() []*entry {
	u.mu.Lock()
	defer u.mu.Unlock()
	entries := make([]*entry, len(u.unknown))
	for at, i := range u.unknown {
		entries[at] = i.unknown
	}
	return entries
}

// Intend is called again when a transaction is repeated after a conflict.
func (v *visit) Intend(_ context.Context, step *gatev1.CallStep, transaction, result string) error {
	if v.intent == nil {
		i := &intent{key: v.keyOf(step), id: v.CallID(step), client: v.client}
		if err := v.unsettled.open(i); err != nil {
			return err
		}
		v.intent = i
	}
	v.intent.transaction, v.intent.result = transaction, result
	return nil
}

// Conclude asks Postgres about a commit that had no answer, before it leaves the call to a person.
func (v *visit) Conclude(ctx context.Context, step *gatev1.CallStep) {
	if v.intent == nil {
		return
	}
	if step.GetOutcome() == gatev1.Outcome_OUTCOME_UNKNOWN && v.intent.transaction != "" {
		switch v.fateOf(ctx, v.intent.transaction) {
		case toolcall.Committed:
			step.Outcome, step.Result = gatev1.Outcome_OUTCOME_OK, v.intent.result
		case toolcall.Aborted:
			step.Outcome = gatev1.Outcome_OUTCOME_BROKEN
		}
	}
	var unknown *entry
	if step.GetOutcome() == gatev1.Outcome_OUTCOME_UNKNOWN {
		unknown = v.entry(step).spelt().brief()
	}
	v.unsettled.close(v.intent, unknown)
}

func (s *Server) fateOf(ctx context.Context, transaction string) toolcall.Fate {
	ctx, cancel := context.WithTimeout(ctx, fateLimit)
	defer cancel()
	conn, done, err := s.pool.TakeApart(ctx)
	if err != nil {
		return toolcall.Unknowable
	}
	defer done()
	fate, _ := toolcall.FateOf(ctx, conn, transaction) // With an error, it is unknowable.
	return fate
}
