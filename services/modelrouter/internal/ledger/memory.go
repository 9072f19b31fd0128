package ledger

import (
	"context"
	"time"
)

// Memory is a Store for a process that has nowhere to write. It ends with the process.
type Memory struct{ document []byte }

// Update implements Store.
func (m *Memory) Update(_ context.Context, change func([]byte, time.Time) ([]byte, error)) error {
	document, err := change(m.document, time.Now())
	if err == nil {
		m.document = document
	}
	return err
}

// Close implements Store.
func (*Memory) Close() {}
