package attest_test

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// A plain gate's bundle can be fetched through the API, so its verdict must carry the refusal.
func TestAVerdictWithAnUntestedScriptShipsNothing(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	verify := func(untested ...string) error {
		files, err := bundle.Pack(&bundle.Bundle{}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		report := &gatev1.Report{
			Verdict:         gatev1.Verdict_VERDICT_PASSED,
			BundleDigest:    blobs.Digest(files[bundle.ManifestFile]),
			UntestedScripts: untested,
		}
		if files[attest.File], err = attest.Sign(t.Context(), private, report, time.Time{}); err != nil {
			t.Fatal(err)
		}
		_, _, err = attest.Verify(t.Context(), []ed25519.PublicKey{public}, files)
		return err
	}
	if err := verify(); err != nil {
		t.Error(err)
	}
	if err := verify("pay"); err == nil || !strings.Contains(err.Error(), "real script of pay") {
		t.Errorf("got %v, want a refusal that names the script", err)
	}
}
