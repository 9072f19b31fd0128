// Package pgrole makes credentials for the Postgres roles that Shipyard creates.
package pgrole

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// NewPassword returns a random password and its SCRAM-SHA-256 verifier, which is what goes
// into CREATE ROLE ... PASSWORD. The password needs no escaping in a URL, nor the verifier
// between single quotes.
//
// The verifier has one iteration: stretching adds nothing to 128 random bits, and every
// connection would pay for it.
func NewPassword() (password, verifier string) {
	password = rand.Text()
	salt := []byte(rand.Text())
	salted := sign([]byte(password), string(salt)+"\x00\x00\x00\x01") // PBKDF2's first round.
	storedKey := sha256.Sum256(sign(salted, "Client Key"))
	serverKey := sign(salted, "Server Key")
	encode := base64.StdEncoding.EncodeToString
	return password, fmt.Sprintf("SCRAM-SHA-256$1:%s$%s:%s", encode(salt), encode(storedKey[:]), encode(serverKey))
}

func sign(key []byte, message string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}
