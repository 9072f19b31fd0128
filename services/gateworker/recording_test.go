package gateworker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

func TestAReplayFollowsNewTimesAndIDs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		aside := rapid.StringOf(rapid.RuneFrom([]rune("«»01 é"))).Draw(t, "aside")
		// play gives the keys of the agent's request and then of the judge's, and what the agent would say.
		play := func(lane string, amount int) (tp *recording, keys [2]string, reply *modelv1.Message) {
			id := rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|ch_[A-Za-z0-9]{24}`).Draw(t, "id")
			at := time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "at"), 0).UTC()
			tp, reply = &recording{}, &modelv1.Message{
				Text: fmt.Sprintf("%s; paid %s on %s; %[1]s", aside, id, at.Format(time.DateOnly)),
			}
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
		_, kept, _ := first.record("a", exchange{&modelv1.ChatRequest{}, said}, nil)
		if got := second.replay(nil, kept); recorded != replayed || got.GetText() != want.GetText() {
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

func TestARecordingHoldsNoSensitiveValueAndStillReplays(t *testing.T) {
	marked := &bundle.Bundle{Tools: []bundle.Tool{{Sensitive: []string{"secret"}}}}
	rapid.Check(t, func(t *rapid.T) {
		secret := "Qz" + rapid.StringMatching(`[a-z0-9"\\«»é\n+]{1,12}q|\d{3}-\d\d-\d{4}`).Draw(t, "secret")
		spelt := rapid.SampledFrom([]string{secret, strings.ToUpper(secret), strings.ReplaceAll(secret, "-", " ")}).Draw(t, "spelt")
		arguments := exact.String(map[string]any{"secret": secret})
		source := rapid.SampledFrom([]string{"tool", "user", "reference", "nowhere"}).Draw(t, "source")
		scenario := &gatev1.Scenario{}
		if source == "reference" {
			scenario.Turns = []*gatev1.Turn{
				{Script: &modelv1.Script{Reference: &modelv1.Play{Calls: []*modelv1.ToolCall{{Arguments: arguments}}}}},
			}
		}
		// The time's length differs from play to play, and so does the place of what follows it.
		opening := func(time string) *modelv1.ChatRequest {
			text := map[string]string{"tool": arguments, "user": "It is " + secret + "."}[source]
			return &modelv1.ChatRequest{
				Messages: []*modelv1.Message{{Role: modelv1.Role_ROLE_TOOL, Text: time}, {Role: modelv1.Role_ROLE_USER, Text: text}},
			}
		}
		replies := []*modelv1.Message{
			{
				Role:         modelv1.Role_ROLE_ASSISTANT,
				Calls:        []*modelv1.ToolCall{{Arguments: arguments}},
				ProviderData: &modelv1.ProviderData{Content: []byte(secret)},
			},
			{Role: modelv1.Role_ROLE_ASSISTANT, Text: "«1+1» is " + spelt + ", yes"},
		}
		m := mask.For(marked, nil, nil)
		m.Learn(arguments)
		recorder, player := tapeOf(scenario), tapeOf(scenario)
		asked, askedAgain := opening("2026-01-02T03:04:05Z"), opening("2027-01-02T03:04:05.678Z")
		for _, reply := range replies {
			digest, kept, _ := recorder.record("", exchange{asked, reply}, m)
			if strings.Contains(strings.ToLower(kept.String()), "qz") {
				t.Fatalf("the recording has %v", kept)
			}
			if again, _ := player.steady("", askedAgain); again != digest {
				t.Fatalf("the replay misses %v", askedAgain)
			}
			got := player.replay(askedAgain, kept)
			if want := recorder.asReplayed(reply, nil); source != "nowhere" && !proto.Equal(got, want) {
				t.Fatalf("the replay has %v, want %v", got, want)
			}
			asked.Messages, askedAgain.Messages = append(asked.Messages, reply), append(askedAgain.Messages, got)
		}
	})
}

func TestRecordedThinkingIsNotReplayedAsTheReply(t *testing.T) {
	recorded := &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Text: "<think>Is it 1?</think>It is 8."}
	want, _ := tapeOf(nil).steady("", &modelv1.ChatRequest{Messages: []*modelv1.Message{recorded}})
	player := tapeOf(nil)
	reply := player.replay(nil, recorded)
	if got, _ := player.steady(
		"",
		&modelv1.ChatRequest{Messages: []*modelv1.Message{reply}},
	); reply.GetText() != "It is 8." ||
		got != want {
		t.Errorf("the reply is %q, and the next request has the digest %s, want %s", reply.GetText(), got, want)
	}
}
