package gateworker

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func TestAReplayFollowsNewTimesAndIDs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		aside := rapid.StringOf(rapid.RuneFrom([]rune("«»01 é"))).Draw(t, "aside")
		// play gives the keys of the agent's request and then of the judge's, and what the agent would say.
		play := func(lane string, amount int) (tp *tape, keys [2]string, reply *modelv1.Message) {
			id := rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|ch_[A-Za-z0-9]{24}`).Draw(t, "id")
			at := time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "at"), 0).UTC()
			tp, reply = &tape{}, &modelv1.Message{Text: fmt.Sprintf("%s; paid %s on %s; %[1]s", aside, id, at.Format(time.DateOnly))}
			for i, message := range []*modelv1.Message{
				{Role: modelv1.Role_ROLE_TOOL, Text: fmt.Sprintf(`{"id":%q,"at":%q,"amount":%d}`, id, at.Format(time.RFC3339), amount)},
				{Role: modelv1.Role_ROLE_USER, Text: reply.GetText()},
			} {
				keys[i], _ = tp.steady(lane, &modelv1.ChatRequest{Messages: []*modelv1.Message{message}})
			}
			return tp, keys, reply
		}
		first, recorded, said := play("a", 10)
		second, replayed, want := play("a", 10)
		if got := second.replay(first.record(said)); recorded != replayed || got.GetText() != want.GetText() {
			t.Fatalf("got %q, want %q; keys %v and %v", got.GetText(), want.GetText(), recorded, replayed)
		}
		if _, other, _ := play("a", 11); other[0] == recorded[0] {
			t.Fatal("another amount is no miss")
		}
		if _, other, _ := play("b", 10); other[1] == recorded[1] {
			t.Fatal("two lanes share a reply")
		}
	})
}
