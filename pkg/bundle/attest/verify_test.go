package attest_test

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var gatedAt = time.Date(2026, 5, 4, 3, 2, 1, 0, time.UTC)

// signed is a bundle with a pass, after a change to its report.
func signed(t *testing.T, keys attest.Keys, name string, change func(*gatev1.Report)) bundle.Files {
	files, err := bundle.Pack(&bundle.Bundle{Server: bundle.Server{Name: name}}, nil, nil)
	must(t, err)
	report := &gatev1.Report{Verdict: gatev1.Verdict_VERDICT_PASSED, BundleDigest: blobs.Digest(files[bundle.ManifestFile])}
	if change != nil {
		change(report)
	}
	key, err := keys.Signer()
	must(t, err)
	files[attest.File], err = attest.Sign(t.Context(), key, report, gatedAt)
	must(t, err)
	return files
}

func verify(t *testing.T, keys attest.Keys, files bundle.Files) error {
	trusted, err := keys.Trust()
	must(t, err)
	_, _, err = attest.Verify(t.Context(), trusted, files)
	return err
}

func TestOnlyAWholeRealPassVerifies(t *testing.T) {
	keys := attest.Keys{Home: t.TempDir()}
	sound := signed(t, keys, "shop", nil)
	must(t, verify(t, keys, sound))
	if got := attest.GatedAt(sound); !got.Equal(gatedAt) {
		t.Errorf("it was gated at %v, want %v", got, gatedAt)
	}
	for want, change := range map[string]func(*gatev1.Report){
		"is BLOCKED":      func(r *gatev1.Report) { r.Verdict = gatev1.Verdict_VERDICT_BLOCKED },
		"is INCONCLUSIVE": func(r *gatev1.Report) { r.Verdict = gatev1.Verdict_VERDICT_INCONCLUSIVE },
		"is UNSPECIFIED":  func(r *gatev1.Report) { r.Verdict = 0 },
		"replayed":        func(r *gatev1.Report) { r.Replayed = true },
		"only a part":     func(r *gatev1.Report) { r.Partial = true },
	} {
		if err := verify(t, keys, signed(t, keys, "shop", change)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAVerdictVouchesForExactlyItsFiles(t *testing.T) {
	keys := attest.Keys{Home: t.TempDir()}
	sound := signed(t, keys, "shop", nil)
	refuse := func(what string, change func(bundle.Files)) {
		files := maps.Clone(sound)
		if change(files); verify(t, keys, files) == nil {
			t.Errorf("it verifies %s", what)
		}
	}
	for name, content := range sound {
		refuse("without "+name, func(f bundle.Files) { delete(f, name) })
		if name != attest.File {
			refuse("with a space added to "+name, func(f bundle.Files) { f[name] = append([]byte(" "), content...) })
		}
	}
	refuse("with one more file", func(f bundle.Files) { f["extra.json"] = []byte("{}") })
	refuse("with another bundle's verdict", func(f bundle.Files) { f[attest.File] = signed(t, keys, "bank", nil)[attest.File] })
	refuse("with a pass put under the signature of a block", func(f bundle.Files) {
		blocked := signed(t, keys, "shop", func(r *gatev1.Report) { r.Verdict = gatev1.Verdict_VERDICT_BLOCKED })
		forged := exact.Object(string(blocked[attest.File]))
		forged["payload"] = exact.Object(string(sound[attest.File]))["payload"]
		f[attest.File] = []byte(exact.String(forged))
	})
}

func TestWhatIsLiveDoesNotChangeTheSignedVerdict(t *testing.T) {
	keys := attest.Keys{Home: t.TempDir()}
	beside := func(version int32, was gatev1.Status) []byte {
		return signed(t, keys, "shop", func(r *gatev1.Report) {
			r.LiveVersion, r.Lanes = version, []*gatev1.Lane{{Scenarios: []*gatev1.ScenarioResult{{LiveStatus: was}}}}
		})[attest.File]
	}
	if !bytes.Equal(beside(1, gatev1.Status_STATUS_PASSED), beside(2, gatev1.Status_STATUS_FAILED)) {
		t.Error("the same pass is signed in two ways")
	}
}

func TestWhichKeysAreTrusted(t *testing.T) {
	home := attest.Keys{Home: t.TempDir()}
	old := signed(t, home, "shop", nil)
	public, err := home.PublicPEM()
	must(t, err)
	if stranger := (attest.Keys{Home: t.TempDir()}); verify(t, stranger, old) == nil || stranger.CanSign() {
		t.Error("a home with no key must trust nothing, and make no key to verify")
	}
	must(t, verify(t, attest.Keys{Trusted: string(public)}, old))

	must(t, home.Rotate())
	fresh := signed(t, home, "shop", nil)
	must(t, errors.Join(verify(t, home, old), verify(t, home, fresh)))
	must(t, home.Retire())
	must(t, verify(t, home, fresh))
	if verify(t, home, old) == nil {
		t.Error("a retired key is still trusted")
	}
}

func TestABadKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	const secret = "c2VjcmV0IGtleQ"
	for _, setting := range []string{secret, "-----BEGIN PRIVATE KEY-----\n" + secret + "\n-----END PRIVATE KEY-----\n"} {
		_, signErr := attest.Keys{Signing: setting}.Signer()
		_, trustErr := attest.Keys{Trusted: setting}.Trust()
		for _, err := range []error{signErr, trustErr} {
			if err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("%q gives %v", setting, err)
			}
		}
	}
}
