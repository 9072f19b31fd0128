// Package auditlog lists the audit chain, and copies it to the audit stream. Entries are added by store.Change.
package auditlog

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service reads the chain and never changes it.
type Service struct {
	Store *store.Store
	// Streams holds the audit stream. Nothing is published if it is nil.
	Streams jetstream.JetStream
	// MaxAge is how long the stream keeps an entry. Zero means for ever.
	MaxAge time.Duration
}
