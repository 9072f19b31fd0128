package mcpgateway

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestATicketIsBoundGoodOnceAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuestions()
		first, second := q.issue(ticket{To: 3}, "a"), q.issue(ticket{}, "a")
		want := func(state, binding string, want error) {
			t.Helper()
			if _, err := q.redeem(state, binding); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		want(first, "b", errNotOurs)
		want(newQuestions().issue(ticket{}, "a"), "a", errNotOurs)
		want(strings.Split(second, ".")[0]+"."+strings.Split(first, ".")[1], "a", errNotOurs)
		want(first, "a", nil)
		time.Sleep(questionLife - time.Second)
		want(first, "a", errSpent)
		time.Sleep(time.Second)
		want(first, "a", errExpired)
		want(second, "a", errExpired)
	})
}

func TestShownTextIsExactAndStaysInItsSpan(t *testing.T) {
	const unsafe = "`<\n\r\x1b\u0085\u2028\u202e\u200b\ufe0f\u3164\U000e0041"
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune(unsafe+`\"`)))).Draw(t, "text")
		span := shown(text)
		var back string
		if inner := span[1 : len(span)-1]; strings.ContainsAny(inner, unsafe) || json.Unmarshal([]byte(inner), &back) != nil || back != text {
			t.Fatalf("%q is shown as %s", text, span)
		}
	})
}

func TestALargeResultIsShortenedAndSaysSo(t *testing.T) {
	long := strings.Repeat("é", 5000)
	trace := append(slices.Repeat([]any{object{"text": long}}, 1000), "the end")
	text := fit(object{"amount": json.Number("12345678901234567.10"), "wild": json.Number("1e999"), "trace": trace})
	for _, want := range []string{"12345678901234567.10", `"shortened":true`, "items left out", "characters left out", "the end"} {
		if !strings.Contains(text, want) || len(text) > largestResult {
			t.Errorf("%d bytes, which should have %q", len(text), want)
		}
	}
	var page struct{ Calls []struct{ Rows []string } }
	calls := slices.Repeat([]any{object{"rows": slices.Repeat([]any{long}, 50)}}, pageSize)
	if err := json.Unmarshal([]byte(fit(object{"calls": calls, "next_page_token": ""})), &page); err != nil || len(page.Calls) != pageSize {
		t.Errorf("a page kept %d of its %d items: %v", len(page.Calls), pageSize, err)
	}
	if text := fit(object{"reply": long}); !strings.Contains(text, long) || strings.Contains(text, "shortened") {
		t.Error("a small result was changed")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{"SHIPYARD_PUBLIC_URL": "shipyard.test", "SHIPYARD_MCP_SESSIONS_PER_TOKEN": "0", "SHIPYARD_MCP_SESSION_IDLE": "30"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, err := ConfigFromEnv("http://127.0.0.1:1"); err == nil || !strings.Contains(err.Error(), name) {
				t.Fatal(err)
			}
		})
	}
}
