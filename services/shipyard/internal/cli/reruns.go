package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// recordingFormat 2 added placeholders for sensitive values to format 1.
const recordingFormat = 2

func readRecording(path string) (recording *gatev1.Recording, data []byte, err error) {
	if data, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	recording = &gatev1.Recording{}
	if err := protojson.Unmarshal(data, recording); err != nil || recording.GetFormat() < 1 ||
		recording.GetFormat() > recordingFormat {
		return nil, nil, fmt.Errorf("%s is not a recording of format 1 to %d", path, recordingFormat)
	}
	return recording, data, nil
}

// addRecording checks a recording, and has it uploaded with the project.
func addRecording(project *source.Project, path string) (digest string, err error) {
	_, data, err := readRecording(path)
	if err != nil {
		return "", fmt.Errorf("--replay: %w", err)
	}
	digest = blobs.Digest(data)
	project.Paths[digest] = path
	return digest, nil
}

// writeRecording replaces the replies of the scenarios that were played to their end, and keeps the rest.
func writeRecording(path string, outcome *gatev1.Report) error {
	if path == "" || outcome.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE {
		return nil
	}
	recording, played := &gatev1.Recording{Format: recordingFormat}, map[string]bool{}
	for _, lane := range outcome.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			for _, attempt := range scenario.GetAttempts() {
				for _, reply := range attempt.GetRecorded() {
					if scenario.GetStatus() != gatev1.Status_STATUS_NOT_GRADED {
						recording.Replies, played[reply.GetScenario()] = append(recording.Replies, reply), true
					}
				}
			}
		}
	}
	earlier, _, _ := readRecording(path) // There may be none.
	for _, reply := range earlier.GetReplies() {
		if !played[reply.GetScenario()] {
			recording.Replies = append(recording.Replies, reply)
		}
	}
	slices.SortStableFunc(
		recording.Replies,
		func(a, b *gatev1.RecordedReply) int { return strings.Compare(a.GetScenario(), b.GetScenario()) },
	)
	data, err := protojson.Marshal(recording)
	if err == nil {
		data, err = bundle.Encode(json.RawMessage(data)) // protojson's own spacing varies, which would show in diffs.
	}
	if err == nil {
		err = writeFile(path, data)
	}
	if err != nil {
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
