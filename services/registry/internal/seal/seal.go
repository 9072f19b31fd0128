// Package seal encrypts what must not be readable in the registry's database or its backups.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
	"google.golang.org/protobuf/proto"
)

// format is the first byte of what is sealed.
const format = 1

// A Sealer is safe for concurrent use.
type Sealer struct {
	aead           cipher.AEAD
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

// New derives a key for each use.
func New(key [32]byte) Sealer {
	aead, _ := chacha20poly1305.NewX(mac(key[:], "seal")) // The key has the right size.
	return Sealer{aead, mac(key[:], "fingerprint")}
}

// Seal encrypts a message so that it opens only for the row with that id.
func (s Sealer) Seal(id string, m proto.Message) ([]byte, error) {
	plain, err := proto.Marshal(m)
	head := make([]byte, 1+s.aead.NonceSize())
	head[0] = format
	_, _ = rand.Read(head[1:]) // It does not fail.
	return s.aead.Seal(head, head[1:], plain, []byte(id)), err
}

// Open fills m. It leaves m empty if nothing is sealed.
func (s Sealer) Open(id string, sealed []byte, m proto.Message) error {
	if len(sealed) == 0 {
		return nil
	}
	if n := 1 + s.aead.NonceSize(); len(sealed) > n && sealed[0] == format {
		if plain, err := s.aead.Open(nil, sealed[1:n], sealed[n:], []byte(id)); err == nil {
			return proto.Unmarshal(plain, m)
		}
	}
	return errors.New("stored data cannot be decrypted: it has been changed, or the data key is not the one that it was stored with")
}

// Fingerprint is equal for equal parts, and says nothing about them without the key.
func (s Sealer) Fingerprint(parts ...string) []byte { return mac(s.fingerprintKey, parts...) }
