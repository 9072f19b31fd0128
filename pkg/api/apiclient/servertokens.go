package apiclient

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// NewServerToken makes the token of a container's clients. The client of the API makes it, so that
// only its hash ever reaches Shipyard or Docker.
func NewServerToken() string { return "symcp_" + rand.Text() }

// HashServerToken is what RunServer takes.
func HashServerToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
