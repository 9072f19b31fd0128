package reportjson

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// namesInLine keeps a line short enough for a summary, which clips long ones.
const namesInLine = 7

// UnisolatedNote goes with every verdict whose apps had no sandbox.
const UnisolatedNote = "UNISOLATED: apps ran with no sandbox, so nothing kept them from a live system."

// A ToolCode says what answered for a tool in a gate.
type ToolCode struct {
	Name string `json:"name"`
	Ran  string `json:"ran"`
	App  string `json:"app,omitempty"`
}

// OfTools gives them their public shape.
func OfTools(tools []*gatev1.ToolCode) []ToolCode {
	return each(tools, func(tool *gatev1.ToolCode) ToolCode {
		return ToolCode{tool.GetName(), strings.ToLower(strings.TrimPrefix(tool.GetRan().String(), "RAN_")), tool.GetApp()}
	})
}

// WhatRan says of each tool of a decided gate whether its real code ran.
func WhatRan(report *gatev1.Report) []string {
	lines := toolLines(report.GetTools(), map[gatev1.Ran]string{
		gatev1.Ran_RAN_REAL:          "Real code ran",
		gatev1.Ran_RAN_REAL_IN_TESTS: "Real code ran only in its own tests",
		gatev1.Ran_RAN_STAND_IN:      "Only a stand-in ran",
		gatev1.Ran_RAN_RESPONSES:     "Only responses and faults answered",
		gatev1.Ran_RAN_NOTHING:       "Never ran",
	})
	if report.GetUnisolated() {
		lines = append(lines, UnisolatedNote)
	}
	return lines
}

// WhatWouldRun is the same for a project that has only been checked.
func WhatWouldRun(tools []*gatev1.ToolCode) []string {
	return toolLines(tools, map[gatev1.Ran]string{
		gatev1.Ran_RAN_REAL:          "A gate runs the real code",
		gatev1.Ran_RAN_REAL_IN_TESTS: "A gate runs the real code only in its own tests",
		gatev1.Ran_RAN_STAND_IN:      "A gate runs only a stand-in",
	})
}

// toolLines names every tool whose real code is not what ran. The others need no care, and may be counted.
func toolLines(tools []*gatev1.ToolCode, titles map[gatev1.Ran]string) (lines []string) {
	names := map[gatev1.Ran][]string{}
	for _, tool := range tools {
		name := tool.GetName()
		if tool.GetApp() != "" {
			name += " (app " + tool.GetApp() + ")"
		}
		names[tool.GetRan()] = append(names[tool.GetRan()], name)
	}
	for _, ran := range slices.Backward(slices.Sorted(maps.Keys(titles))) {
		if ran == gatev1.Ran_RAN_REAL && len(names[ran]) > 0 {
			lines = append(lines, titles[ran]+": "+words.Some(names[ran])+".")
			continue
		}
		for some := range slices.Chunk(names[ran], namesInLine) {
			lines = append(lines, titles[ran]+": "+strings.Join(some, ", ")+".")
		}
	}
	return lines
}
