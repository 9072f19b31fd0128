package mesh

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"time"
)

var errStranger = errors.New("the other side does not have this installation's cluster key")

// TLS is for both ends of a connection between services. Each proves that it holds a key of the ring,
// so there are no certificates to issue, and names and dates do not matter.
func TLS(ring func() ([][32]byte, error)) *tls.Config {
	own := func() (*tls.Certificate, error) {
		keys, err := ring()
		if err != nil {
			return nil, err
		}
		key := identity(keys[len(keys)-1])
		template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().AddDate(1, 0, 0)}
		der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own() },
		ClientAuth:           tls.RequireAnyClientCert,
		InsecureSkipVerify:   true, // VerifyConnection takes the place of the chain's check.
		VerifyConnection: func(state tls.ConnectionState) error {
			keys, err := ring()
			for _, key := range keys {
				if len(state.PeerCertificates) > 0 &&
					identity(key).Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return errors.Join(err, errStranger)
		},
	}
}

func identity(key [32]byte) ed25519.PrivateKey {
	seed, _ := hkdf.Key(sha256.New, key[:], nil, "shipyard mesh", ed25519.SeedSize) // The length is within its limit.
	return ed25519.NewKeyFromSeed(seed)
}
