package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

type object = map[string]any

// A recording is what every line of both benchmarks has.
type recording struct {
	ID      string
	Calls   []recordedCall
	Changes []recordedChange
}

type recordedCall struct {
	Name      string
	Arguments any
	Result    any
	// Retail has a flag, and banking a message.
	IsError bool `json:"is_error"`
	Error   *string
}

type recordedChange struct {
	Table              string
	Key, Before, After any
}

// readLines refuses a file with no cases, because nothing to compare is not agreement.
func readLines[Line any](paths ...string) ([]Line, error) {
	var lines []Line
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		earlier := len(lines)
		for i, text := range bytes.Split(bytes.TrimPrefix(content, []byte("\uFEFF")), []byte("\n")) {
			if len(bytes.TrimSpace(text)) == 0 {
				continue
			}
			var line Line
			if err := json.Unmarshal(text, &line); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
			lines = append(lines, line)
		}
		if len(lines) == earlier {
			return nil, fmt.Errorf("%s has no cases", path)
		}
	}
	return lines, nil
}

func readJSON(path string, target any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, target)
}

// spell takes only values that were read from JSON, which cannot fail to encode.
func spell(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
