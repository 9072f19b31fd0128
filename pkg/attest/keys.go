package attest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/secretfile"
)

// Keys says which key signs, and which are trusted. A setting holds PEM, or the path of a file that does.
type Keys struct {
	// Home keeps a key of its own, made on first use, which is always trusted.
	Home string
	// Signing is SHIPYARD_SIGNING_KEY, and Trusted is SHIPYARD_TRUSTED_KEY, which may hold several.
	Signing, Trusted string
}

func read(setting string) ([]byte, error) {
	if setting == "" || strings.Contains(setting, "-----BEGIN") {
		return []byte(setting), nil
	}
	text, err := os.ReadFile(setting)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		// The setting is left out, in case it is a key in some other form.
		return nil, fmt.Errorf("it is neither PEM nor a file that can be read: %w", pathErr.Err)
	}
	return text, err
}

func (k Keys) ownFile() string { return filepath.Join(k.Home, "keys", "signing.pem") }

// Signer returns the key that signs verdicts.
func (k Keys) Signer() (ed25519.PrivateKey, error) {
	text, err := read(k.Signing)
	if k.Signing == "" {
		text, err = secretfile.ReadOrMake(k.ownFile(), func() ([]byte, error) {
			_, key, _ := ed25519.GenerateKey(nil) // The default source of randomness does not fail.
			der, err := x509.MarshalPKCS8PrivateKey(key)
			return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the signing key: %w", err)
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("the signing key must be an Ed25519 private key in PEM, as from: openssl genpkey -algorithm ed25519")
}

// PublicPEM is the signing key as others trust it.
func (k Keys) PublicPEM() ([]byte, error) {
	key, err := k.Signer()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), err
}

// Trust returns the keys whose verdicts count. It makes none, and needs no home.
func (k Keys) Trust() (keys []ed25519.PublicKey, err error) {
	if _, missing := os.Stat(k.ownFile()); k.Signing != "" || k.Home != "" && missing == nil {
		own, err := k.Signer()
		if err != nil {
			return nil, err
		}
		keys = append(keys, own.Public().(ed25519.PublicKey))
	}
	rest, err := read(k.Trusted)
	if err != nil {
		return nil, fmt.Errorf("SHIPYARD_TRUSTED_KEY: %w", err)
	}
	for strings.TrimSpace(string(rest)) != "" {
		var block *pem.Block
		var parsed any
		if block, rest = pem.Decode(rest); block != nil {
			parsed, _ = x509.ParsePKIXPublicKey(block.Bytes)
		}
		key, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, errors.New("SHIPYARD_TRUSTED_KEY must hold Ed25519 public keys in PEM, as from: shipyard key")
		}
		keys = append(keys, key)
	}
	return keys, nil
}
