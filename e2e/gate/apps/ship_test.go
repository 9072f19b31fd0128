package apps

import (
	"archive/tar"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/jackc/pgx/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const desk = `
-- servers/desk.yaml --
{name: desk, tools: [act]}
-- tools/act.yaml --
name: act
description: Does it.
proxy: {upstream: piped, tool: do}
tests: [{name: credits, args: {how: credit}, may_change: [credits], assert: [{table: credits, change: inserted, count: 1}]}]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// deskProject starts its app by a script in its code, which has to stay executable.
func deskProject(t *testing.T) string {
	dir, self := project{}.write(t), must(os.Executable())
	config := strings.Replace(read(t, dir, "shipyard.yaml"), "["+self+", app, stdio]", "[src/start, "+self+"], env: [SHOP_KEY]", 1)
	harness.Write(t, dir, desk, "-- shipyard.yaml --\n"+config)
	if err := os.WriteFile(filepath.Join(dir, "src/start"), []byte("#!/bin/sh\nexec $1 app stdio\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return dir
}

type withToken struct{}

func (withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+harness.BundleToken)
	return http.DefaultTransport.RoundTrip(request)
}

func TestAStdioUpstreamIsServedAndStartedAgain(t *testing.T) {
	dir := deskProject(t)
	bundle, database := harness.Export(t, dir, "desk"), pgtest.URL(t)
	conn := must(pgx.Connect(t.Context(), database))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), read(t, dir, "schema.sql")))
	harness.Run(t, dir, "run-bundle", bundle, "--stdio").Want(t, 2, "DATABASE_URL")

	url := harness.ServeBundle(t, bundle, "DATABASE_URL="+database, "SHOP_KEY=key-of-the-shop")
	transport := &mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: withToken{}}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	act := func(how string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "act", Arguments: map[string]string{"how": how}})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	if first, second := act("credit"), act("count"); first != "done" || second != "call 1" {
		t.Fatalf("got %q and %q", first, second)
	}
	if cut := act("crash"); !strings.Contains(cut, "not known whether") {
		t.Errorf("a call that a crash cut got %q", cut)
	}
	for deadline := time.Now().Add(time.Minute); act("count") != "call 1"; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the app was not started again: %s", act("count"))
		}
	}
	if again := act("crash"); act("count") != "call 2" {
		t.Errorf("the unknown call was sent again, and got %q", again)
	}
	var credits int
	if err := conn.QueryRow(t.Context(), "select count(*) from credits").Scan(&credits); credits != 1 {
		t.Errorf("the live database has %d credits: %v", credits, err)
	}
}

func TestABundleWithOtherCodeIsRefused(t *testing.T) {
	dir := deskProject(t)
	bundle := harness.Export(t, dir, "desk")
	harness.Write(t, bundle, "-- app/.venv/bin/python --\n")
	harness.Run(t, dir, "verify", bundle).Want(t, 0)
	harness.Write(t, bundle, "-- app/json.py --\n")
	harness.Run(t, dir, "verify", bundle).Want(t, 1, "app/json.py is not part of the bundle")
	harness.Write(t, bundle, "-- app/src/app.txt --\nversion two\n")
	harness.Run(t, dir, "run-bundle", bundle, "--stdio").Want(t, 1, "the code of app piped")
}

func TestAnImageHasTheCodeOnABaseWithItsRuntime(t *testing.T) {
	dir := deskProject(t)
	out, base := filepath.Join(t.TempDir(), "desk.tar"), filepath.Join(t.TempDir(), "base.tar")
	harness.Run(t, dir, "image", "desk", "--out", out).Want(t, 2, "SHIPYARD_IMAGE_BASE")
	if err := tarball.WriteToFile(base, must(name.NewTag("base:1")), empty.Image); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, dir, "SHIPYARD_IMAGE_BASE="+base, "image", "desk", "--out", out).Want(t, 0)
	content := mutate.Extract(must(tarball.ImageFromPath(out, nil)))
	defer content.Close()
	for files := tar.NewReader(content); ; {
		header, err := files.Next()
		if err != nil {
			t.Fatalf("the image has no executable code: %v", err)
		}
		if header.Name == "bundle/app/src/start" && header.Mode == 0o755 &&
			strings.Contains(string(must(io.ReadAll(files))), "stdio") {
			return
		}
	}
}
