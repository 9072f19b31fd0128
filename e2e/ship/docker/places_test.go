//go:build docker

package docker

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A stage is a server that has the project, the target yard, and the stored server kiosk.
type stage struct {
	*harness.Server
	dir string
}

func newStage(t *testing.T, kiosk string) stage {
	s := stage{harness.Up(t), harness.Project(t, project)}
	s.pushTargets(t, "{yard: '"+os.Getenv("SHIPYARD_TEST_OTHER")+"'}")
	s.put(t, kiosk)
	return s
}

func (s stage) pushTargets(t *testing.T, targets string) {
	harness.Write(t, s.dir, "-- shipyard.yaml --\n{name: fair, targets: "+targets+"}")
	s.Run(t, s.dir, "push").Want(t, 0)
}

func (s stage) put(t *testing.T, settings string) {
	request := &registryv1.PutServerRequest{Name: "kiosk", Yaml: "{name: kiosk, tools: [greet], " + settings + "}"}
	if response, err := s.API(t, harness.AdminToken).PutServer(t.Context(), request); err != nil ||
		len(response.GetResult().GetProblems()) > 0 {
		t.Fatal(response, err)
	}
}

// run uses the host's network, since the other engine has no bridge.
func (s stage) run(t *testing.T, name string, flags ...string) (token string) {
	var result struct{ Token string }
	s.Run(t, s.dir, append([]string{"run", name, "--network=host", "--yes", "--json"}, flags...)...).Want(t, 0).JSON(t, &result)
	return result.Token
}

func TestAServerIsKnownWhereverItWasStarted(t *testing.T) {
	const elsewhere = "http://127.0.0.1:18301/mcp"
	s := newStage(t, "target: local")
	here, there := s.run(t, "kiosk"), s.run(t, "kiosk", "--target", "yard", "--port", "18301")
	s.Run(t, s.dir, "status").Want(t, 0, "kiosk is RUNNING on target local", "kiosk is RUNNING on target yard")
	s.Run(t, s.dir, "stop", "kiosk", "--target", "yard").Want(t, 0, "STOPPED")
	wantRefusal(t, elsewhere, there)
	s.Run(t, s.dir, "start", "kiosk", "--target", "yard").Want(t, 0, "RUNNING")
	wantAnswer(t, elsewhere, there, "greet", "hello")

	// Its own target changes, and then that target has another address, and then it is gone.
	s.put(t, "target: yard")
	s.pushTargets(t, "{yard: 'tcp://127.0.0.1:1'}")
	s.Run(t, s.dir, "status", "kiosk").Want(t, 3, "RUNNING on target yard@tcp://127.0.0.1:2376")
	s.pushTargets(t, "{}")
	s.Run(t, s.dir, "status").Want(t, 0, "kiosk is RUNNING on target local", "kiosk is RUNNING on target yard")
	s.Run(t, s.dir, "delete", "kiosk", "--yes").Want(t, 0, "on target local", "on target yard")
	wantRefusal(t, usualURL, here)
	wantRefusal(t, elsewhere, there)
	if list := s.Run(t, s.dir, "status").Want(t, 0).Stdout; strings.Contains(list, "kiosk") {
		t.Error(list)
	}

	s.pushTargets(t, "{yard: '"+os.Getenv("SHIPYARD_TEST_OTHER")+"'}")
	token := s.run(t, "desk", "--target", "yard")
	s.Run(t, s.dir, "delete", "desk", "--yes").Want(t, 0, "on target yard")
	wantRefusal(t, usualURL, token)
}

func TestWhatTheDashboardGivesCanBeRun(t *testing.T) {
	s := newStage(t, "transport: stdio")
	s.Run(t, s.dir, "image", "kiosk", "--out", "unused.tar").Want(t, 0)
	server, err := s.API(t, harness.AdminToken).ListServers(t.Context(), &registryv1.ListServersRequest{Name: "kiosk"})
	if err != nil {
		t.Fatal(err)
	}
	jar, _ := cookiejar.New(nil)
	download := func(what string) []byte {
		form := url.Values{"secret": {harness.AdminToken}}
		browser := &http.Client{Jar: jar}
		response, err := browser.PostForm(s.URL+"/signin", form)
		if err == nil {
			_ = response.Body.Close()
			response, err = browser.Get(s.URL + "/gates/" + server.GetGateId() + "/" + what)
		}
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v %.2000s", response.Status, err, content)
		}
		return content
	}
	wantHello := func(args ...string) {
		t.Helper()
		transport := &mcp.CommandTransport{Command: command(t.TempDir(), args...)}
		if text, err := call(t.Context(), transport, "greet"); !strings.Contains(text, "hello") {
			t.Errorf("%v answers %q, %v", args, text, err)
		}
	}

	load := command(s.dir, "docker", "load")
	load.Stdin = bytes.NewReader(download("image"))
	if output, err := load.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	wantHello("SHIPYARD_TRUSTED_KEY="+server.GetTrustedKey(), "docker", "run", "--rm", "-i", "-v", "kiosk:/state",
		"-e", "SHIPYARD_STATE=/state", "-e", "SHIPYARD_TRUSTED_KEY", "kiosk:0.1.0")

	packed, folder := download("bundle"), t.TempDir()
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err == nil {
		err = os.CopyFS(folder, archive)
	}
	var settings struct{ Snippets []struct{ Text string } }
	s.Run(t, s.dir, "connect", "kiosk", "--client", "cursor", "--json").Want(t, 0).JSON(t, &settings)
	var cursor struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}
	if err == nil {
		text := strings.Replace(settings.Snippets[0].Text, "/path/to/bundle", filepath.Join(folder, "kiosk"), 1)
		err = json.Unmarshal([]byte(text), &cursor)
	}
	if err != nil {
		t.Fatal(err)
	}
	// The client has a home of its own, and no PATH.
	kiosk := cursor.MCPServers["kiosk"]
	wantHello(append([]string{
		"PATH=", "SHIPYARD_HOME=" + t.TempDir(), "SHIPYARD_TRUSTED_KEY=" + kiosk.Env["SHIPYARD_TRUSTED_KEY"], kiosk.Command,
	}, kiosk.Args...)...)
}
