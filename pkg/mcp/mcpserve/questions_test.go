package mcpserve

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestATicketIsBoundGoodOnceAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQuestions[int]()
		first, second := q.issue(3, "a"), q.issue(0, "a")
		want := func(state, binding string, want error) {
			t.Helper()
			if _, err := q.redeem(state, binding); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		want(first, "b", ErrForged)
		want(NewQuestions[int]().issue(0, "a"), "a", ErrForged)
		want(strings.Split(second, ".")[0]+"."+strings.Split(first, ".")[1], "a", ErrForged)
		want(first, "a", nil)
		time.Sleep(QuestionLife - time.Second)
		want(first, "a", errSpent)
		time.Sleep(time.Second)
		want(first, "a", ErrExpired)
		want(second, "a", ErrExpired)
	})
}

func TestShownTextIsExactAndStaysInItsSpan(t *testing.T) {
	const unsafe = "`<\n\r\x1b\u0085\u2028\u202e\u200b\ufe0f\u3164\U000e0041"
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune(unsafe+`\"`)))).Draw(t, "text")
		span := Shown(text)
		var back string
		if inner := span[1 : len(span)-1]; strings.ContainsAny(inner, unsafe) ||
			json.Unmarshal([]byte(inner), &back) != nil || back != text {
			t.Fatalf("%q is shown as %s", text, span)
		}
	})
}
