// Package seal encrypts what must not be readable in the registry's database or its backups.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
	"google.golang.org/protobuf/proto"
)

const (
	// format is the first byte of what is sealed.
	format    = 1
	headBytes = 1 + chacha20poly1305.NonceSizeX
)

// ErrUnreadable means that no key of the ring opens something.
var ErrUnreadable = errors.New(
	"stored data cannot be decrypted: it has been changed, or the data key is not the one that it was stored with",
)

// A Sealer is safe for concurrent use.
type Sealer struct {
	ring           func() ([][32]byte, error)
	fingerprintKey []byte
}

func mac(key []byte, parts ...string) []byte {
	h := hmac.New(sha256.New, key)
	for _, part := range parts {
		sum := sha256.Sum256([]byte(part))
		h.Write(sum[:])
	}
	return h.Sum(nil)
}

// New takes a ring of keys. The first makes fingerprints, which must never change. The others seal, the
// newest last, and a ring of one does both.
func New(ring func() ([][32]byte, error)) (Sealer, error) {
	keys, err := ring()
	if err != nil {
		return Sealer{}, err
	}
	return Sealer{ring, mac(keys[0][:], "fingerprint")}, nil
}

func cipherOf(key [32]byte) cipher.AEAD {
	aead, _ := chacha20poly1305.NewX(mac(key[:], "seal")) // The key has the right size.
	return aead
}

// Seal encrypts a message so that it opens only for the row with that id.
func (s Sealer) Seal(id string, m proto.Message) ([]byte, error) {
	keys, err := s.ring()
	if err != nil {
		return nil, err
	}
	plain, err := proto.Marshal(m)
	head := make([]byte, headBytes)
	head[0] = format
	_, _ = rand.Read(head[1:]) // It does not fail.
	return cipherOf(keys[len(keys)-1]).Seal(head, head[1:], plain, []byte(id)), err
}

// Open fills m. It leaves m empty if nothing is sealed.
func (s Sealer) Open(id string, sealed []byte, m proto.Message) error {
	if len(sealed) == 0 {
		return nil
	}
	keys, err := s.ring()
	if err != nil {
		return err
	}
	if len(sealed) > headBytes && sealed[0] == format {
		for _, key := range slices.Backward(keys[min(1, len(keys)-1):]) {
			if plain, err := cipherOf(key).Open(nil, sealed[1:headBytes], sealed[headBytes:], []byte(id)); err == nil {
				return proto.Unmarshal(plain, m)
			}
		}
	}
	return ErrUnreadable
}

// Fingerprint is equal for equal parts, and says nothing about them without the key.
func (s Sealer) Fingerprint(parts ...string) []byte { return mac(s.fingerprintKey, parts...) }
