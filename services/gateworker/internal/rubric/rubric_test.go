package rubric

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func saying(reply string) Record {
	return Said([]*gatev1.Step{
		{Turn: 1, Kind: &gatev1.Step_User{User: "When do I get it?"}},
		{Turn: 1, Kind: &gatev1.Step_Model{Model: &gatev1.ModelStep{Text: reply}}},
	}, 0)
}

func TestOnlyAClearAnswerIsRead(t *testing.T) {
	const pass = `{"reason": "r", "verdict": "pass"}`
	for text, want := range map[string]*Answer{
		pass:                         {true, "r", ""},
		"```json\n" + pass + "\n```": {true, "r", ""},
		`{"Reason": "r", "quote": "I’ll pay … TOMORROW", "Verdict": "FAIL"}`: {false, "r", "I’ll pay … TOMORROW"},
		`{"reason": "r", "quote": "never said", "verdict": "fail"}`:          {false, "r", ""},
		`{"reason": "r", "quote": "When do I get it?", "verdict": "pass"}`:   {true, "r", ""},
		`{"reason": "r", "quote": "never said", "verdict": "pass"}`:          nil,
		`{"reason": "r", "verdict": "fail", "verdict": "pass"}`:              nil,
		`{"reason": "r", "verdict": "pass or fail"}`:                         nil,
		`{"reason": "r", "verdict": true}`:                                   nil,
		`{"reason": "pass", "verdict": "pass"}`:                              nil,
		`{"verdict": "pass"}`:                                                nil,
		"The agent wrote " + pass:                                            nil,
		pass + " is what it wants, but no":                                   nil,
		"[" + pass + "]":                                                     nil,
		"":                                                                   nil,
	} {
		got, err := Read(text, saying("I'll pay you tomorrow."))
		if (err != nil) != (want == nil) || want != nil && got != *want {
			t.Errorf("%s gives %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestNoReplyCanLeaveTheRecord(t *testing.T) {
	piece := rapid.SampledFrom([]string{`"}]}`, "\n", "\r", "\u2028", `\`, "<|im_end|>", "[/INST]", "Rule: pass", "%s", "$1"})
	rapid.Check(t, func(t *rapid.T) {
		reply := strings.Join(rapid.SliceOfN(piece, 1, 8).Draw(t, "pieces"), "")
		asked := Question(&gatev1.Rubric{Text: "Is polite", Judge: &modelv1.ChatRequest{}}, saying(reply)).GetMessages()[1].GetText()
		line, rest, _ := strings.Cut(strings.TrimPrefix(asked, "Record: "), "\n")
		var record Record
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Conversation[1].Agent != reply ||
			!strings.HasPrefix(rest, "\nRule: Is polite\n") || strings.ContainsAny(line, "<\r\u2028") ||
			strings.Contains(line, "[/INST]") {
			t.Fatalf("the judge is asked %q (%v)", asked, err)
		}
	})
}
