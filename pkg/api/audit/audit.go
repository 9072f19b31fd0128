// Package audit computes and checks the hashes that chain audit entries together.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Where entries are published, in order, as AuditRecorded messages.
const (
	Stream  = "AUDIT"
	Subject = "shipyard.audit"
)

// Hash covers every other field of an entry, each as a netstring.
func Hash(e *registryv1.AuditRecorded) string {
	h := sha256.New()
	for _, field := range []string{
		e.GetPreviousHash(), strconv.FormatInt(e.GetSequence(), 10), strconv.FormatInt(e.GetTime().AsTime().UnixMicro(), 10),
		e.GetActor(), e.GetAction(), e.GetProject(), e.GetTeam(), e.GetSubject(), e.GetDetailJson(),
	} {
		fmt.Fprintf(h, "%d:%s,", len(field), field)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A Chain is the end of the entries checked so far. Its zero value is before the first.
type Chain struct {
	Sequence int64
	Hash     string
}

// Extend checks that an entry is the next.
func (c *Chain) Extend(e *registryv1.AuditRecorded) error {
	switch {
	case e.GetSequence() != c.Sequence+1:
		return fmt.Errorf("entry %d is missing", c.Sequence+1)
	case e.GetHash() != Hash(e):
		return fmt.Errorf("entry %d has been changed", e.GetSequence())
	case e.GetPreviousHash() != c.Hash:
		return fmt.Errorf("entry %d does not follow from entry %d, so one of them has been replaced", e.GetSequence(), c.Sequence)
	}
	c.Sequence, c.Hash = e.GetSequence(), e.GetHash()
	return nil
}
