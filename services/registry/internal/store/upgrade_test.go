package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func mustFor(t *testing.T) func(...error) {
	return func(errs ...error) {
		if t.Helper(); errors.Join(errs...) != nil {
			t.Fatal(errs)
		}
	}
}

// ofVersion7 makes an empty database as that release did.
func ofVersion7(t *testing.T) (old *Store, url string) {
	url, must := pgtest.URL(t), mustFor(t)
	old, err := Connect(t.Context(), url)
	must(err)
	t.Cleanup(old.Close)
	must(old.migrate(t.Context(), 7))
	return old, url
}

// In version 7, the run "joined" waits for the call of "asked", and "stuck" for one that was decided long ago.
const runsOfVersion7 = `
insert into runs (id, project, agent, team, version, outcome, caller, started_by, sandbox, simulated, holder, held_until)
select id, 'p', 'a', '', 1, outcome, caller::jsonb, 'app', false, false, '', now() from (values
  ('asked', 'awaiting_approval', '{"id": 1}'), ('joined', 'awaiting_approval', '{"id": 1}'),
  ('stuck', 'awaiting_approval', '{"id": 2}'), ('broke', 'failed', '{}')) v (id, outcome, caller);
insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, transaction, policy,
  requested_by, expires_at)
values ('call', 'asked', 'p', 'a', '', '{"id": 1}', 'pay', '', 1, '{}', '', '', '', '{app}', now() + interval '1 day');
insert into audit values (1, now(), 'admin', 'server.run', 'p', '', 'desk', '{"target":"yard"}', '', ''),
  (2, now(), 'admin', 'token.created', '', '', 'odd', '{"note":"\u0000"}', '', '');`

func TestAnUpgradeFindsWaitingRunsFailedRunsAndStartedServers(t *testing.T) {
	t.Parallel()
	ctx, must := t.Context(), mustFor(t)
	old, url := ofVersion7(t)
	_, err := old.pool.Exec(ctx, runsOfVersion7)
	must(err)
	s, err := Open(ctx, url)
	must(err)
	defer s.Close()

	waiting, waitingErr := s.ListRunsOfApproval(ctx, "call")
	stuck, stuckErr := s.ListRunsThatWaitForNothing(ctx)
	places, placesErr := s.ListServerPlaces(ctx, "p")
	must(waitingErr, stuckErr, placesErr, s.FoldActivity(ctx))
	if slices.Sort(waiting); !slices.Equal(waiting, []string{"asked", "joined"}) || !slices.Equal(stuck, []string{"stuck"}) {
		t.Errorf("%v wait for the call, and %v for nothing", waiting, stuck)
	}
	if !slices.Equal(places, []ServerPlace{{Project: "p", Name: "desk", Target: "yard"}}) {
		t.Errorf("the places are %v", places)
	}
	var runs, failed int
	must(s.pool.QueryRow(ctx, "select runs, failed_runs from activity").Scan(&runs, &failed))
	if runs != 4 || failed != 1 {
		t.Errorf("%d of %d runs failed", failed, runs)
	}
}
