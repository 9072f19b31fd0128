package mcpgateway

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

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
	if err := json.Unmarshal([]byte(fit(object{"calls": calls, "next_page_token": ""})), &page); err != nil ||
		len(page.Calls) != pageSize {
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
