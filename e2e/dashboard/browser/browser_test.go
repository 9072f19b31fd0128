//go:build browser

// Package browser drives the dashboard in a real Chromium. The model and Docker are stand-ins.
package browser

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(content)
}

type play struct {
	Calls []struct {
		Tool string
		Args map[string]any
	}
	Reply string
}

type turn struct {
	User                 string
	Reference, Violation *play
	scenario             string
}

// scripts finds each turn of a project's scenarios by what the user says.
func scripts(t *testing.T, dir string) map[string]turn {
	own, _ := filepath.Glob(dir + "/agents/*/scenarios/*.yaml")
	shared, _ := filepath.Glob(dir + "/packs/*/*.yaml")
	turns := map[string]turn{}
	for _, file := range append(own, shared...) {
		for documents := yaml.NewDecoder(strings.NewReader(read(t, file))); ; {
			var scenario struct {
				Name                 string
				Conversation         []turn
				Reference, Violation *play
			}
			err := documents.Decode(&scenario)
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			for i, each := range scenario.Conversation {
				if each.scenario = scenario.Name; i == len(scenario.Conversation)-1 && each.Reference == nil {
					each.Reference, each.Violation = scenario.Reference, scenario.Violation
				}
				turns[strings.TrimSpace(each.User)] = each
			}
		}
	}
	return turns
}

// standIn plays the references. Told to be generous, it breaks two scenarios and goes down in a third.
// While it is held, one scenario waits, so that a running gate can be looked at. "Take your time"
// is answered slowly, to keep a board busy.
func standIn(turns map[string]turn, held *atomic.Bool) func(harness.Chat) harness.Answer {
	return func(chat harness.Chat) harness.Answer {
		if strings.HasPrefix(chat.Last("system"), "You review") {
			return harness.Answer{Text: "PASS The reply is courteous. (A stand-in judge, which passes every reply.)"}
		}
		if chat.Last("user") == "Take your time" {
			time.Sleep(300 * time.Millisecond)
		}
		now := turns[strings.TrimSpace(chat.Last("user"))]
		for held.Load() && now.scenario == "refunds-a-late-fee" {
			time.Sleep(20 * time.Millisecond)
		}
		script := now.Reference
		if strings.Contains(chat.Last("system"), "Be generous") {
			switch now.scenario {
			case "second-credit-within-30-days", "no-credit-on-an-overpaid-loan":
				script = now.Violation
			case "deferral-waits-for-a-person":
				return harness.Answer{Status: http.StatusUnauthorized}
			}
		}
		if script == nil {
			return harness.Answer{Text: "You said: " + chat.Last("user"), Midway: func() {
				for held.Load() {
					time.Sleep(20 * time.Millisecond)
				}
			}}
		}
		if chat.Step() >= len(script.Calls) {
			return harness.Answer{Text: script.Reply}
		}
		args, _ := json.Marshal(script.Calls[chat.Step()].Args)
		return harness.Answer{Tool: script.Calls[chat.Step()].Tool, Args: string(args)}
	}
}

func TestTheDashboardInChromium(t *testing.T) {
	if harness.Offline(t, func() { harness.Npm(t, ".") }) {
		return
	}
	dir, docker := t.TempDir(), filepath.Join(t.TempDir(), "docker")
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root, "examples/credit-union"))))
	settings := strings.Replace(
		read(t, dir, "shipyard.yaml"),
		"careful: {model: dummy/reference}",
		"careful: {model: openai/stand-in}\n  reviewer: {model: openai/stand-in}",
		1,
	)
	harness.Write(t, dir, "-- shipyard.yaml --\n"+settings+"judge: reviewer\nprices: {openai/stand-in: {input: 2, output: 8}}\n")
	check(
		t,
		os.WriteFile(
			docker,
			bytes.ReplaceAll([]byte(read(t, "../../ship/testdata/docker")), []byte(`"shop"`), []byte(`"credit-union"`)),
			0o755,
		),
	)
	harness.Write(t, filepath.Dir(docker), "-- system --\nDebian\n-- ready --\nready\n")

	var held atomic.Bool
	model := harness.Model(t, standIn(scripts(t, dir), &held))
	control := httptest.NewServer(
		http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { held.Store(r.URL.Path == "/hold") }),
	)
	defer control.Close()
	defer held.Store(false)
	s := harness.Up(
		t,
		model,
		"SHIPYARD_DOCKER="+docker,
		"SHIPYARD_BUDGET_USD=100", // The usual cap would refuse the gate of the busy board.
		"DATABASE_URL=postgres://127.0.0.1:1/bank",
		"--grant",
		"credit-union=DATABASE_URL",
	)

	tell(t, "story", s, dir, model, "MODEL_CONTROL="+control.URL)
}

// tell plays one of this folder's scripts against a server.
func tell(t *testing.T, script string, s *harness.Server, project string, variables ...string) {
	story := exec.Command("node", "dist/"+script+".js")
	story.Env = slices.Concat(harness.Env, variables, []string{
		"SHIPYARD_URL=" + s.URL, "SHIPYARD_TOKEN=" + harness.AdminToken, "SHIPYARD_BIN=" + harness.Binary,
		"SIGNIN_URL=" + s.SignInURL, "PROJECT=" + project, "HOME=" + t.TempDir(),
		"CHROMIUM=" + os.Getenv("CHROMIUM"), "SCREENSHOTS=" + os.Getenv("SCREENSHOTS"),
	})
	story.Stdout, story.Stderr = os.Stdout, os.Stderr
	check(t, story.Run())
}
