package attest

import (
	"encoding/json"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

// GatedAt is the time of a verdict that Verify has accepted. It is zero if the verdict has none.
func GatedAt(files bundle.Files) time.Time {
	var envelope dsse.Envelope
	var s statement
	_ = json.Unmarshal(files[File], &envelope) // Verify has read both layers.
	payload, _ := envelope.DecodeB64Payload()
	_ = json.Unmarshal(payload, &s)
	return s.Predicate.GatedAt
}
