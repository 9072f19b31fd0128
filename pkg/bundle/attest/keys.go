package attest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/secretfile"
)

// The files in a home's keys folder. The second has the public halves of its earlier keys.
const (
	KeyFile        = "signing.pem"
	FormerKeysFile = "former-signing.pem"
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

func (k Keys) ownFile() string { return filepath.Join(k.Home, "keys", KeyFile) }

func (k Keys) formerFile() string { return filepath.Join(k.Home, "keys", FormerKeysFile) }

// CanSign reports whether there is a key already.
func (k Keys) CanSign() bool {
	_, missing := os.Stat(k.ownFile())
	return k.Signing != "" || k.Home != "" && missing == nil
}

func newPEM() ([]byte, error) {
	_, key, _ := ed25519.GenerateKey(nil) // The default source of randomness does not fail.
	return privatePEM(key)
}

func privatePEM(key ed25519.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// PrivatePEM is the signing key, for a backup.
func (k Keys) PrivatePEM() ([]byte, error) {
	key, err := k.Signer()
	if err != nil {
		return nil, err
	}
	return privatePEM(key)
}

func (k Keys) former() ([]byte, error) {
	text, err := os.ReadFile(k.formerFile())
	if k.Home == "" || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) { // Fewer keys are then trusted.
		return nil, nil
	}
	return text, err
}

// Rotate gives the home a new key. It goes on trusting the old one.
func (k Keys) Rotate() error {
	if k.Signing != "" {
		return errors.New("SHIPYARD_SIGNING_KEY names the key; replace it there, and add the old public key to SHIPYARD_TRUSTED_KEY")
	}
	old, oldErr := k.PublicPEM()
	former, formerErr := k.former()
	next, err := newPEM()
	if err = errors.Join(err, oldErr, formerErr); err == nil {
		err = secretfile.Replace(k.formerFile(), append(former, old...))
	}
	if err != nil {
		return err
	}
	return secretfile.Replace(k.ownFile(), next)
}

// Retire stops trusting the home's earlier keys.
func (k Keys) Retire() error { return secretfile.Replace(k.formerFile(), nil) }

// Signer returns the key that signs verdicts.
func (k Keys) Signer() (ed25519.PrivateKey, error) {
	text, err := read(k.Signing)
	if k.Signing == "" {
		text, err = secretfile.ReadOrMake(k.ownFile(), newPEM)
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
	if k.CanSign() {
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
	former, err := k.former()
	if err != nil {
		return nil, err
	}
	for rest = slices.Concat(former, rest); strings.TrimSpace(string(rest)) != ""; {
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
