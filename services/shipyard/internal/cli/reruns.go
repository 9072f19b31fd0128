package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const recordingFormat = 1

// addRecording checks a recording, and has it uploaded with the project.
func addRecording(project *source.Project, path string) (digest string, err error) {
	recording := &gatev1.Recording{}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("--replay: %w", err)
	}
	if err := protojson.Unmarshal(data, recording); err != nil || recording.GetFormat() != recordingFormat {
		return "", fmt.Errorf("--replay: %s is not a recording of format %d", path, recordingFormat)
	}
	digest = blobs.Digest(data)
	project.Paths[digest] = path
	return digest, nil
}

// writeRecording leaves an earlier one alone unless this gate was played to its end.
func writeRecording(path string, outcome *gatev1.Report) error {
	if path == "" || outcome.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE {
		return nil
	}
	recording := &gatev1.Recording{Format: recordingFormat}
	for _, lane := range outcome.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			for _, attempt := range scenario.GetAttempts() {
				recording.Replies = append(recording.Replies, attempt.GetRecorded()...)
			}
		}
	}
	data, err := protojson.Marshal(recording)
	if err == nil {
		data, err = bundle.Encode(json.RawMessage(data)) // protojson's own spacing varies, which would show in diffs.
	}
	if err = cmp.Or(err, writeFile(path, data)); err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	return nil
}

// failuresFile is only a hint about order, so its errors are ignored.
func (a *app) failuresFile(name string) string {
	home, _ := stack.Home()
	dir, _ := filepath.Abs(a.dir)
	return filepath.Join(home, "failures", strings.TrimPrefix(blobs.Digest([]byte(dir+"\n"+name)), "sha256:"))
}

func (a *app) lastFailures(name string) (names []string) {
	data, _ := os.ReadFile(a.failuresFile(name))
	_ = json.Unmarshal(data, &names)
	return names
}

// rememberFailures keeps what it knew of the scenarios that this gate did not grade.
func (a *app) rememberFailures(outcome *gatev1.Report) {
	graded, names := map[string]bool{}, []string{}
	for _, lane := range outcome.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if status := scenario.GetStatus(); !lane.GetFallback() && status != gatev1.Status_STATUS_NOT_GRADED {
				if graded[scenario.GetName()] = true; status == gatev1.Status_STATUS_FAILED {
					names = append(names, scenario.GetName())
				}
			}
		}
	}
	before := a.lastFailures(outcome.GetName())
	for _, name := range before {
		if !graded[name] {
			names = append(names, name)
		}
	}
	if data, _ := json.Marshal(names); len(graded) > 0 && len(names)+len(before) > 0 {
		_ = writeFile(a.failuresFile(outcome.GetName()), data)
	}
}
