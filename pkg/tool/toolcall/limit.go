package toolcall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// MaxResult is the most that a model is given for one call, in bytes. A result that is cut says so.
const MaxResult = 64 << 10

// frame leaves room for the words that say so.
const frame = 256

// limit compacts a JSON result, and cuts it to size.
func limit(result string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(strings.ToValidUTF8(result, "\uFFFD"))) != nil {
		return ""
	}
	if result = compact.String(); len(result) <= MaxResult {
		return result
	}
	if result[0] == '[' {
		return cutList(result, 0)
	}
	return cutText(result)
}

// cutList keeps whole items. The total is that of the list unless a larger one is given.
func cutList(list string, total int64) string {
	var items []json.RawMessage
	_ = json.Unmarshal([]byte(list), &items) // It is a valid list.
	kept := 0
	for size := frame; kept < len(items) && size+len(items[kept]) < MaxResult; kept++ {
		size += len(items[kept]) + 1
	}
	if kept == 0 {
		return cutText(list)
	}
	return exact.String(map[string]any{
		"rows": items[:kept],
		"truncated": fmt.Sprintf(
			"Only the first %d of %d rows are shown, because a result is limited to %d KiB.",
			kept,
			max(total, int64(len(items))),
			MaxResult>>10,
		),
	})
}

func cutText(text string) string {
	// Quoting can double the length.
	return exact.String(map[string]any{
		"start":     strings.ToValidUTF8(text[:min(len(text), (MaxResult-frame)/2)], ""),
		"truncated": fmt.Sprintf("Only the start is shown, because a result is limited to %d KiB.", MaxResult>>10),
	})
}

func limitText(message string) string {
	if len(message) > MaxResult {
		message = message[:MaxResult-frame] + " [cut]"
	}
	return strings.ToValidUTF8(message, "\uFFFD")
}
