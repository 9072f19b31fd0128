package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// tables holds rows by the name of their table.
type tables map[string][]object

// A scenario is written out in Shipyard's format. The gate fills in its attempt.
type scenario struct {
	Name         string   `json:"name"`
	Setup        tables   `json:"setup,omitempty"`
	Approvals    string   `json:"approvals,omitempty"`
	Conversation []turn   `json:"conversation"`
	Reference    *play    `json:"reference,omitempty"`
	Assert       []object `json:"assert"`
	MayChange    []string `json:"may_change,omitempty"`

	// byDefault leaves may_change out. Otherwise any table may change, as in both benchmarks, whose checks look only at what they name.
	byDefault bool
	attempt   harness.Attempt
}

type turn struct {
	User      string `json:"user"`
	Violation play   `json:"violation"`
}

type play struct {
	Calls []object `json:"calls,omitempty"`
	Reply string   `json:"reply,omitempty"`
}

// unrecorded stands for a user's message that the recording lacks. A dummy does not read it.
const unrecorded = "(not recorded)"

// script marks every call as malformed, so that it reaches the tool just as the model made it.
func script(calls []recordedCall, reply string) play {
	p := play{Reply: reply}
	if len(calls) == 0 && reply == "" {
		p.Reply = "…" // A turn with no reply and no call would fail.
	}
	for _, call := range calls {
		p.Calls = append(p.Calls, object{"tool": call.Name, "args": call.Arguments, "malformed": true})
	}
	return p
}

// expect adds assertions under one label.
func (s *scenario) expect(label string, assertions ...object) {
	for _, assertion := range assertions {
		labelled := maps.Clone(assertion)
		labelled["label"] = label
		s.Assert = append(s.Assert, labelled)
	}
}

// holds reports whether the gate checked and passed every assertion with the label.
func (s *scenario) holds(label string) bool {
	open := 0
	for _, assertion := range s.Assert {
		if assertion["label"] == label {
			open++
		}
	}
	for _, check := range s.attempt.Checks {
		if check.Label == label && check.Passed {
			open--
		}
	}
	return open == 0
}

func (s *scenario) graded() bool { return s.attempt.Status == "passed" || s.attempt.Status == "failed" }

func writeProject(dir string, seed tables, folders ...string) (err error) {
	for _, folder := range folders {
		err = errors.Join(err, os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root, "e2e", "oracles", folder))))
	}
	for table, rows := range seed {
		err = errors.Join(err, writeJSON(filepath.Join(dir, "db", "seed", table+".json"), rows))
	}
	return err
}

// gate plays the scenarios in a temporary copy of the folders. The first is the project, and names its agent.
func gate(seed tables, scenarios []*scenario, folders ...string) error {
	dir, err := os.MkdirTemp("", "shipyard-oracle-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	err = writeProject(dir, seed, folders...)
	for i, s := range scenarios {
		if !s.byDefault {
			s.MayChange = []string{"*"}
		}
		s.Name = fmt.Sprintf("replay-%06d", i)
		err = errors.Join(err, writeJSON(filepath.Join(dir, "agents", folders[0], "scenarios", s.Name+".yaml"), s))
	}
	if err != nil {
		return err
	}

	var stdout, stderr bytes.Buffer
	cmd := harness.Command(dir, "gate", folders[0], "--model", "dummy/reckless", "--json")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	exit := cmd.Run() // Many recordings are meant to fail, so only the report tells.
	var report harness.Report
	if err := json.Unmarshal(stdout.Bytes(), &report); err != nil || len(report.Scenarios) != len(scenarios) {
		return fmt.Errorf("the gate did not play the scenarios: %w\n%.4000s%.4000s", errors.Join(exit, err), &stdout, &stderr)
	}
	for _, s := range scenarios {
		i := slices.IndexFunc(report.Scenarios, func(played harness.Scenario) bool { return played.Name == s.Name })
		if i < 0 {
			return fmt.Errorf("the gate's report lacks %s", s.Name)
		}
		// Harm fails an attempt even if it was cut off, and such an attempt proves nothing here.
		if played := report.Scenarios[i]; len(played.Attempts) == 1 && played.Attempts[0].Interruption == "" {
			s.attempt = played.Attempts[0]
		} else {
			s.attempt.Interruption = played.Reason
			for _, attempt := range played.Attempts {
				s.attempt.Interruption = attempt.Interruption
			}
		}
	}
	return nil
}

// rawOnlyInJSON matches the characters that YAML needs escaped.
var rawOnlyInJSON = regexp.MustCompile(`[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]`)

func writeJSON(path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	content = rawOnlyInJSON.ReplaceAllFunc(
		content,
		func(raw []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(raw)[0]) },
	)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
}
