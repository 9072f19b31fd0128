// Package attest signs a gate's verdict as an in-toto statement in a DSSE envelope, and checks one.
package attest

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

const (
	// File is where the signed verdict stands in an exported bundle.
	File = "verdict.dsse.json"

	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "urn:shipyard:verdict:v1"
)

type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     struct {
		GatedAt time.Time       `json:"gated_at,omitzero"`
		Report  json.RawMessage `json:"report"`
	} `json:"predicate"`
}

type subject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

// Sign vouches for a report, which has no attempts in it.
func Sign(ctx context.Context, key ed25519.PrivateKey, report *gatev1.Report, gatedAt time.Time) ([]byte, error) {
	// What happened to be live, or what the gate cost, is no part of a verdict, and would change an image's digest.
	report = proto.CloneOf(report)
	report.LiveVersion, report.Estimate, report.Summary = 0, nil, nil
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			scenario.LiveStatus = gatev1.Status_STATUS_UNSPECIFIED
		}
	}
	s := statement{Type: statementType, PredicateType: predicateType}
	s.Subject = []subject{{report.GetName(), map[string]string{"sha256": strings.TrimPrefix(report.GetBundleDigest(), "sha256:")}}}
	var err error
	s.Predicate.GatedAt = gatedAt.UTC()
	if s.Predicate.Report, err = (protojson.MarshalOptions{UseProtoNames: true}).Marshal(report); err != nil {
		return nil, err
	}
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	signer, err := dsse.NewEnvelopeSigner(keyPair{key.Public().(ed25519.PublicKey), key})
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(ctx, payloadType, payload)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(envelope, "", "  ")
}

// Verify checks an exported bundle's files: a trusted key says that exactly these passed the whole suite.
func Verify(ctx context.Context, trusted []ed25519.PublicKey, files bundle.Files) (*bundle.Bundle, *gatev1.Report, error) {
	// A later format may be signed in a way that this version does not know.
	if err := bundle.CheckVersion(files[bundle.ManifestFile]); err != nil {
		return nil, nil, err
	}
	report, err := open(ctx, trusted, files[File])
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", File, err)
	}
	if verdict := report.GetVerdict(); verdict != gatev1.Verdict_VERDICT_PASSED {
		return nil, nil, fmt.Errorf("the bundle's verdict is %s", strings.TrimPrefix(verdict.String(), "VERDICT_"))
	}
	if report.GetReplayed() {
		return nil, nil, errors.New("the bundle's verdict was replayed from a recording")
	}
	if report.GetPartial() {
		return nil, nil, errors.New("the bundle passed only a part of its suite")
	}
	if scripts := report.GetUntestedScripts(); len(scripts) > 0 {
		return nil, nil, fmt.Errorf("no test ran the real script of %s", strings.Join(scripts, ", "))
	}
	if err := files.Check(report.GetBundleDigest(), File); err != nil {
		return nil, nil, err
	}
	b, err := files.Open()
	return b, report, err
}

func open(ctx context.Context, trusted []ed25519.PublicKey, document []byte) (*gatev1.Report, error) {
	if document == nil {
		return nil, errors.New("the file is missing")
	}
	var envelope dsse.Envelope
	if err := json.Unmarshal(document, &envelope); err != nil {
		return nil, err
	}
	verifiers := make([]dsse.Verifier, len(trusted))
	for i, key := range trusted {
		verifiers[i] = keyPair{public: key}
	}
	verifier, err := dsse.NewEnvelopeVerifier(verifiers...)
	var payload []byte
	if err == nil {
		_, payload, err = verifier.VerifyAndDecode(ctx, &envelope)
	}
	if err != nil {
		return nil, errors.New("it has been changed, or its key is not trusted; SHIPYARD_TRUSTED_KEY names the keys that are")
	}
	var s statement
	if json.Unmarshal(payload, &s) != nil || envelope.PayloadType != payloadType || s.PredicateType != predicateType {
		return nil, errors.New("it is not a verdict of a kind that this version reads")
	}
	// An unknown field is refused, since it could be one that limits the verdict.
	report := &gatev1.Report{}
	return report, protojson.Unmarshal(s.Predicate.Report, report)
}

type keyPair struct {
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func (k keyPair) KeyID() (string, error)   { return dsse.SHA256KeyID(k.public) }
func (k keyPair) Public() crypto.PublicKey { return k.public }

func (k keyPair) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

func (k keyPair) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(k.public, data, signature) {
		return errors.New("bad signature")
	}
	return nil
}
