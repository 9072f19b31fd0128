package reportjson

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// NoProof goes with every result of a search.
const NoProof = "A search tries only some sequences of calls, so finding nothing is no proof."

// An Exploration is the result of a report's searches, of which a server may have several.
type Exploration struct {
	Name           string          `json:"name"`
	Calls          int             `json:"calls"`
	Seed           int64           `json:"seed"`
	SearchMS       int64           `json:"search_ms"`
	Findings       []Finding       `json:"findings"`
	Exposure       []Exposure      `json:"exposure"`
	NeverSucceeded []UnreachedTool `json:"never_succeeded"`
	NeverFired     []string        `json:"never_fired"`
	// Incomplete is why the search could not be made to its end, if it could not.
	Incomplete string `json:"incomplete,omitempty"`
	Note       string `json:"note"`
}

// A Finding is some calls that break a rule.
type Finding struct {
	Invariant     string         `json:"invariant"`
	Conversations []Conversation `json:"conversations"`
	Actual        string         `json:"actual"`
	Changes       []Change       `json:"changes"`
	Draft         string         `json:"draft"`
	// File is where the command wrote the draft.
	File string `json:"file,omitempty"`

	Attempt *gatev1.Attempt `json:"-"`
}

// A Conversation is one caller's calls. Their numbers give the order among all conversations.
type Conversation struct {
	Caller json.RawMessage `json:"caller"`
	Calls  []Step          `json:"calls"`
}

// An Exposure is how far the search drove a measure above its start.
type Exposure struct {
	Label                    string      `json:"label"`
	MostInOneConversation    json.Number `json:"most_in_one_conversation"`
	Tools                    []string    `json:"tools"`
	MoreCallsRaiseIt         bool        `json:"more_calls_raise_it"`
	MoreConversationsRaiseIt bool        `json:"more_conversations_raise_it"`
	MostFound                json.Number `json:"most_found"`
}

// An UnreachedTool never succeeded.
type UnreachedTool struct {
	Tool         string `json:"tool"`
	UsualOutcome string `json:"usual_outcome"`
}

// OfExploration is nil for a report with no search.
func OfExploration(report *gatev1.Report) *Exploration {
	at := slices.IndexFunc(report.GetLanes(), (*gatev1.Lane).GetSearches)
	if at < 0 {
		return nil
	}
	all := &Exploration{
		Name: report.GetName(), Note: NoProof, Incomplete: report.GetLateWork(),
		Findings: []Finding{}, Exposure: []Exposure{}, NeverSucceeded: []UnreachedTool{}, NeverFired: []string{},
	}
	for _, search := range report.GetLanes()[at].GetScenarios() {
		all.Incomplete = cmp.Or(all.Incomplete, WhyNotGraded(search))
		for _, attempt := range search.GetAttempts() {
			all.add(attempt)
		}
	}
	return all
}

// OfSearch gives the result of one search.
func OfSearch(attempt *gatev1.Attempt) *Exploration {
	one := &Exploration{Note: NoProof}
	one.add(attempt)
	return one
}

func (all *Exploration) add(attempt *gatev1.Attempt) {
	found := attempt.GetExploration()
	all.Incomplete = cmp.Or(all.Incomplete, attempt.GetInterruption())
	all.Calls, all.Seed = all.Calls+int(found.GetCalls()), found.GetSeed()
	all.SearchMS, all.NeverFired = max(
		all.SearchMS,
		found.GetSearchMicros()/1000,
	), append(
		all.NeverFired,
		found.GetNeverFired()...)
	all.Findings = append(all.Findings, each(found.GetFindings(), toFinding)...)
	for _, e := range found.GetExposure() {
		all.Exposure = append(all.Exposure, Exposure{
			e.GetLabel(), json.Number(e.GetMostInOneConversation()), append([]string{}, e.GetTools()...),
			e.GetMoreCallsRaiseIt(), e.GetMoreConversationsRaiseIt(), json.Number(e.GetMostFound()),
		})
	}
	for _, tool := range found.GetNeverSucceeded() {
		all.NeverSucceeded = append(all.NeverSucceeded, UnreachedTool{tool.GetName(), tool.GetUsualOutcome()})
	}
}

func toFinding(found *gatev1.Finding) Finding {
	attempt := found.GetAttempt()
	finding := Finding{
		Invariant: found.GetInvariant(), Actual: attempt.GetChecks()[0].GetActual(), Changes: each(attempt.GetChanges(), toChange),
		Draft: found.GetDraft(), Attempt: attempt,
	}
	at := 0
	for _, step := range attempt.GetTrace() {
		if step.GetConversation() > 0 {
			if at = int(step.GetConversation()) - 1; at == len(finding.Conversations) {
				finding.Conversations = append(finding.Conversations, Conversation{Caller: callerOf(step)})
			}
		} else if step.GetCall() != nil {
			finding.Conversations[at].Calls = append(finding.Conversations[at].Calls, toStep(step))
		}
	}
	return finding
}

// callerOf is nil for a step that names no caller.
func callerOf(step *gatev1.Step) json.RawMessage {
	if !json.Valid([]byte(step.GetCallerJson())) {
		return nil
	}
	return json.RawMessage(step.GetCallerJson())
}

// Speaker says whose a user's message is.
func Speaker(step *gatev1.Step) string {
	switch {
	case step.GetConversation() == 0:
		return "User"
	case step.GetCallerJson() == "{}":
		return fmt.Sprintf("Conversation %d", step.GetConversation())
	}
	return fmt.Sprintf("Conversation %d, as %s", step.GetConversation(), words.Clip(step.GetCallerJson(), 200))
}

// Summary says in one sentence how far a measure can be driven.
func (e Exposure) Summary() string {
	if len(e.Tools) == 0 {
		if e.MostFound == "0" {
			return "No calls were found that raise it."
		}
		return fmt.Sprintf("No single conversation was found to raise it, and several raised it by %s.", e.MostFound)
	}
	text := fmt.Sprintf("One conversation raised it by %s, with %s (%s). ", e.MostInOneConversation,
		words.Count(len(e.Tools), "call", "calls"), words.Some(slices.Compact(slices.Sorted(slices.Values(e.Tools)))))
	switch {
	case e.MoreCallsRaiseIt:
		return text + "More calls keep raising it, so no limit was found."
	case e.MoreConversationsRaiseIt:
		return text + "More conversations keep raising it."
	}
	return text + "More conversations of that caller were not found to raise it."
}

// Reach says what a search did not get to.
func (all *Exploration) Reach() (lines []string) {
	for _, tool := range all.NeverSucceeded {
		lines = append(lines, fmt.Sprintf("%s never succeeded (%s).", tool.Tool, tool.UsualOutcome))
	}
	for _, policy := range all.NeverFired {
		lines = append(lines, fmt.Sprintf("Policy %s never fired.", policy))
	}
	return lines
}
