package localpg

import (
	"archive/zip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// openFolder is one that the server's account can reach when the tests run as root.
func openFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(socketParent, "shipyard-test-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	dir, err = realPath(dir)
	must(t, err)
	return dir
}

// fakeBuild holds programs that only print a version.
func fakeBuild(t *testing.T, version string, programs ...string) string {
	t.Helper()
	dir := openFolder(t)
	for _, program := range programs {
		path := filepath.Join(dir, program)
		must(t, os.WriteFile(path, []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o600))
		must(t, os.Chmod(path, 0o755))
	}
	return dir
}

func TestBadSettingIsRefusedWithItsCause(t *testing.T) {
	for want, dir := range map[string]string{
		"postgres: no such file": fakeBuild(t, "17.2"),
		"initdb":                 fakeBuild(t, "17.2", "postgres"),
		"it holds Postgres 14":   fakeBuild(t, "14.9", "postgres", "initdb"),
	} {
		t.Setenv(binVariable, dir)
		_, err := Locate(t.Context(), Config{Home: t.TempDir()})
		if err == nil {
			t.Fatalf("accepted a folder that should give %q", want)
		}
		if cause, _, _ := strings.Cut(err.Error(), ";"); !strings.Contains(cause, want) ||
			!strings.Contains(cause, binVariable) {
			t.Errorf("Locate = %v, want %q and the setting's name", err, want)
		}
	}
}

func TestUnusableBuildsOnThePathAreSkipped(t *testing.T) {
	want := fakeBuild(t, "19beta1", "postgres", "initdb")
	dirs := []string{fakeBuild(t, "14.9", "postgres", "initdb"), fakeBuild(t, "17.2", "postgres")}
	if os.Geteuid() == 0 {
		closed := fakeBuild(t, "17.2", "postgres", "initdb")
		must(t, os.Chmod(closed, 0o700))
		dirs = append(dirs, closed)
	}
	t.Setenv("PATH", strings.Join(append(dirs, want), ":"))
	if got, _ := installed(t.Context(), serverAccount()); got != (build{dir: want, major: 19}) {
		t.Errorf("installed = %+v, want 19 in %s", got, want)
	}
}

func TestBadDownloadInstallsNothing(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"no version found": http.NotFound,
		"not the pinned": func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, ".jar") {
				http.NotFound(w, r)
				return
			}
			jar := zip.NewWriter(w)
			_, _ = jar.Create("postgres.txz")
			_ = jar.Close()
		},
	} {
		mirror := httptest.NewServer(handler)
		t.Cleanup(mirror.Close)
		t.Setenv(binVariable, "download")
		t.Setenv(mirrorVariable, mirror.URL+"/")
		t.Setenv("TMPDIR", openFolder(t)) // The library leaves empty log files there.
		home := openFolder(t)
		if _, err := Locate(t.Context(), Config{Home: home}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Locate = %v, want %q", err, want)
		}
		if left, err := os.ReadDir(filepath.Join(home, "postgres")); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v (%v)", left, err)
		}
	}
}
