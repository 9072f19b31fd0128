package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A retailLine is a task, a variant, an edge case or a run. Its fields tell which.
type retailLine struct {
	recording
	DoNothingStatePass *bool  `json:"do_nothing_state_pass"`
	CaseID             string `json:"case_id"`
	StatePass          *bool  `json:"state_pass"`
	Conversation       []struct {
		Role, Text string
		Calls      []int
	}
	OutputChecks []struct {
		Text string
		Met  *bool
	} `json:"output_checks"`
	Reward *float64
}

var retailMapping = mapping{
	documents: map[string]string{
		"users":    "select user_id, to_jsonb(u) - 'user_id' from user_details u",
		"orders":   "select order_id, jsonb_strip_nulls(to_jsonb(o)) from order_details o",
		"products": "select product_id, to_jsonb(p) from product_details p",
	},
	owners: map[string]record{
		"users": {"users", "user_id"}, "payment_methods": {"users", "user_id"},
		"products": {"products", "product_id"}, "variants": {"products", "product_id"},
		"orders": {"orders", "order_id"}, "order_items": {"orders", "order_id"}, "fulfillments": {"orders", "order_id"},
		"payments": {"orders", "order_id"}, "returns": {"orders", "order_id"}, "exchanges": {"orders", "order_id"},
	},
	confirmations: []string{"think", "transfer_to_human_agents"},
}

const sameState = "same state as the golden calls"

func retail(out io.Writer, data, file string) ([]comparison, error) {
	files := []string{file}
	if file == "" {
		files = nil
		for _, name := range []string{"cases", "variants", "edge_cases", "runs"} {
			files = append(files, filepath.Join(data, name+".jsonl"))
		}
	}
	lines, err := readLines[retailLine](files...)
	if err != nil {
		return nil, err
	}
	tasks, err := readLines[recording](filepath.Join(data, "cases.jsonl"))
	if err != nil {
		return nil, err
	}
	seed, start, err := retailStart(data)
	if err != nil {
		return nil, err
	}

	replays, idle := make([]*scenario, len(lines)), map[int]*scenario{}
	var idleReplays []*scenario
	for i, line := range lines {
		line.normalise()
		replays[i] = line.scenario(tasks)
		if line.DoNothingStatePass != nil {
			idle[i] = &scenario{Conversation: []turn{{User: unrecorded}}}
			idle[i].expectSameState(line.Calls)
			idleReplays = append(idleReplays, idle[i])
		}
	}
	if err := gate(seed, slices.Concat(replays, idleReplays), "retail"); err != nil {
		return nil, err
	}

	comparisons := make([]comparison, len(lines))
	for i, line := range lines {
		c := &comparisons[i]
		c.id = line.ID
		if retailMapping.compare(c, line.recording, replays[i], start) {
			line.compareVerdicts(c, replays[i])
		}
		if s := idle[i]; s != nil && s.graded() {
			c.verdict("do_nothing_state_pass", line.DoNothingStatePass, s.holds(sameState))
		} else if s != nil {
			c.differ("doing nothing was not graded: %s", s.attempt.Interruption)
		}
	}
	if file == "" {
		err = reportRetailDefault(out, seed, lines, replays)
	}
	return comparisons, err
}

// normalise parses the results that are JSON, and takes the noise of float arithmetic out of amounts.
func (l retailLine) normalise() {
	for i, call := range l.Calls {
		var parsed any
		if text, ok := call.Result.(string); ok && json.Unmarshal([]byte(text), &parsed) == nil {
			l.Calls[i].Result = denoise(parsed)
		}
	}
	for i, change := range l.Changes {
		l.Changes[i].After = denoise(change.After)
	}
}

func denoise(value any) any {
	switch value := value.(type) {
	case float64:
		if cents := math.Round(value*100) / 100; math.Abs(value-cents) < 1e-9 {
			return cents
		}
	case []any:
		for i, item := range value {
			value[i] = denoise(item)
		}
	case object:
		for key, item := range value {
			value[key] = denoise(item)
		}
	}
	return value
}

func (l retailLine) scenario(tasks []recording) *scenario {
	s := &scenario{Conversation: l.turns()}
	retailMapping.expectEndState(s, l.Changes)
	if i := slices.IndexFunc(tasks, func(task recording) bool { return task.ID == l.CaseID }); i >= 0 {
		s.expectSameState(tasks[i].Calls)
	}
	for i, output := range l.OutputChecks {
		s.expect(fmt.Sprint("output ", i), object{"reply_matches": ignoringCommas(output.Text)})
	}
	return s
}

func (s *scenario) expectSameState(golden []recordedCall) {
	s.Reference = new(script(golden, ""))
	s.expect(sameState, object{"same_as_reference": true})
}

// turns ends a turn at each of the assistant's texts. Every call is made once, in the recorded order.
func (l retailLine) turns() []turn {
	var turns []turn
	user, played, due := unrecorded, 0, 0
	for _, message := range l.Conversation {
		for _, index := range message.Calls {
			due = min(max(due, index+1), len(l.Calls))
		}
		switch {
		case strings.TrimSpace(message.Text) == "":
		case message.Role == "user":
			user = message.Text
		case message.Role == "assistant":
			turns = append(turns, turn{user, script(l.Calls[played:due], message.Text)})
			user, played = unrecorded, due
		}
	}
	return append(turns, turn{user, script(l.Calls[played:], "")})
}

// ignoringCommas matches the text in a reply as if that had no commas, in any letter case.
func ignoringCommas(text string) string {
	if strings.Contains(text, ",") {
		return `[^\s\S]`
	}
	var letters []string
	for _, letter := range text {
		letters = append(letters, regexp.QuoteMeta(string(letter)))
	}
	return "(?i)" + strings.Join(letters, ",*")
}

func (l retailLine) compareVerdicts(c *comparison, s *scenario) {
	isRun := l.Conversation != nil || l.OutputChecks != nil || l.Reward != nil
	if !isRun && l.CaseID == "" && l.StatePass == nil {
		return
	}
	if s.Reference == nil {
		c.differ("there is no task %q", l.CaseID)
		return
	}
	c.verdict("state_pass", l.StatePass, s.holds(sameState))
	for i, output := range l.OutputChecks {
		c.verdict(fmt.Sprintf("met for %q", output.Text), output.Met, s.holds(fmt.Sprint("output ", i)))
	}
	// The end state is as recorded, so the gate's own verdict turns on what upstream's reward does.
	reward := map[string]float64{"passed": 1, "failed": 0}[s.attempt.Status]
	if isRun && (l.Reward == nil || *l.Reward != reward) {
		c.differ("reward is %s upstream, and here the scenario %s", spell(l.Reward), s.attempt.Status)
	}
}
