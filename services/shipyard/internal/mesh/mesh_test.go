package mesh

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func replicas(n int) (all []*registryv1.Replica) {
	for i := range n {
		all = append(all, &registryv1.Replica{Id: fmt.Sprint("runner-", i), State: ready})
	}
	return all
}

func TestAKeyMovesOnlyIfItsReplicaLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, key := replicas(rapid.IntRange(2, 9).Draw(t, "replicas")), rapid.StringN(1, 20, -1).Draw(t, "key")
		before, leaving := rank(slices.Clone(all), key, 0)[0], rapid.SampledFrom(all).Draw(t, "leaving")
		leaving.State = registryv1.ReplicaState_REPLICA_STATE_DRAINING
		if after := rank(rapid.Permutation(all).Draw(t, "order"), key, rapid.Uint64().Draw(t, "turn"))[0]; (after == before) == (leaving == before) {
			t.Fatalf("%s left, and the key went from %s to %s", leaving.GetId(), before.GetId(), after.GetId())
		}
	})
}

func TestKeysAndTurnsAreSpread(t *testing.T) {
	byKey, byTurn := map[string]int{}, map[string]int{}
	for n := range uint64(4000) {
		byKey[rank(replicas(4), fmt.Sprint("project-", n), 0)[0].GetId()]++
		byTurn[rank(replicas(4), "", n)[0].GetId()]++
	}
	for _, replica := range replicas(4) {
		if id := replica.GetId(); byKey[id] < 800 || byTurn[id] != 1000 {
			t.Errorf("of 4000, %s has %d by key and %d by turn", id, byKey[id], byTurn[id])
		}
	}
}

func TestAShardKeepsItsKeysWhileItIsDown(t *testing.T) {
	pools := func(state registryv1.ReplicaState) []*registryv1.Replica {
		return []*registryv1.Replica{
			{Id: "a", Shard: "one", State: ready},
			{Id: "b", Shard: "two", State: state},
			{Id: "c", State: registryv1.ReplicaState_REPLICA_STATE_STANDBY},
		}
	}
	if got := rank(pools(ready), "two", 0); len(got) != 1 || got[0].GetId() != "b" {
		t.Errorf("a gate's own shard gives %v", got)
	}
	if got := rank(pools(registryv1.ReplicaState_REPLICA_STATE_GONE), "two", 0); len(got) != 0 {
		t.Errorf("a shard that is down gives %v", got)
	}
}
