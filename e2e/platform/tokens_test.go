package platform

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const cardDesk = `
-- shipyard.yaml --
name: cards
database: {schema: schema.sql, sensitive: [cards.number]}
profiles: {main: openai/agent}
-- schema.sql --
create table cards (number text primary key, blocked bool default false);
insert into cards values ('4000123456789010');
-- tools/block.yaml --
{name: block, description: Blocks the card., sql: update cards set blocked = true returning number}
-- agents/desk/agent.yaml --
{name: desk, goal: Help., profile: main, tools: [block]}
-- agents/desk/scenarios/s.yaml --
{name: s, conversation: [{user: Hello}], assert: [{unchanged: all}]}
`

func TestALiveReplyComesByToken(t *testing.T) {
	t.Parallel()
	heard := make(chan struct{}, 99)
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		wait := func() {
			select {
			case <-heard:
			case <-t.Context().Done():
			}
		}
		switch message := chat.Last("user"); {
		case message == "Hello":
			return harness.Answer{Text: "Hello to you.", Midway: wait}
		case message == "Cut":
			return harness.Answer{Text: "I will block", Tool: "block", Args: "{}", Finish: "length", Midway: wait}
		case chat.Step() == 0:
			return harness.Answer{Tool: "block", Args: "{}"}
		}
		return harness.Answer{Text: "<think>Hm.</think>Card 4000 1234 5678 9010 is blocked.", Midway: wait}
	})
	s, dir := harness.Up(t, model), harness.Project(t, cardDesk)
	s.Run(t, dir, "deploy", "desk").Want(t, 0)
	// The model goes on only once a token has reached the client.
	chat := func(body string) (lines string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/agents/desk/chat", strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+harness.AdminToken)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		for scanner := bufio.NewScanner(response.Body); scanner.Scan(); {
			line := strings.ReplaceAll(scanner.Text(), " ", "")
			if strings.Contains(line, `"token"`) && !strings.Contains(lines, `"token"`) {
				heard <- struct{}{}
			}
			lines += line + "\n"
		}
		return lines
	}
	if got := chat(`{"message": "Hello"}`); strings.Contains(got, `"token"`) || !strings.Contains(got, "Hellotoyou.") {
		t.Errorf("a client that asked for no tokens got\n%s", got)
	}
	if got := chat(`{"message": "Cut", "stream_tokens": true}`); !strings.Contains(got, `"discard":true`) ||
		!strings.Contains(got, "cutoff") || strings.Contains(got, `"tool"`) {
		t.Errorf("a reply that was cut off gave\n%s", got)
	}
	got := chat(`{"message": "Block it", "stream_tokens": true}`)
	if strings.Count(got, `"token"`) != 7 || strings.Contains(got, "Hm.") || !strings.Contains(got, `"reply":"Card4000`) {
		t.Fatalf("got\n%s", got)
	}
	_, run, _ := strings.Cut(got, `"run_id":"`)
	run, _, _ = strings.Cut(run, `"`)
	if shown := s.Run(t, dir, "runs", "show", run, "--json").
		Want(t, 0, "Card [masked] is").
		Stdout; strings.Contains(
		shown,
		"5678",
	) {
		t.Errorf("the run shows %s", shown)
	}
}
