// Package manual runs the commands in the README and the docs.
package manual

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// prelude has serve, which starts a server and waits for its address. Servers end with the script.
const prelude = `set -eo pipefail
servers=()
trap 'for pid in "${servers[@]}"; do kill "$pid"; done; wait' EXIT
save() { mkdir -p "$(dirname "$1")" && base64 -d <<<"$2" >"$1"; }
curl() { command curl --fail "$@"; }
serve() {
  local log=$HOME/server-${#servers[@]}.log
  env "$@" &>"$log" &
  servers+=($!)
  until SERVED_AT=$(grep -som1 'http://[0-9.:]*[0-9]' "$log"); do
    kill -0 $! || { cat "$log"; exit 1; }
    sleep 0.1
  done
}
shipyard init project >/dev/null
cd project
`

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	fileName  = regexp.MustCompile(`^(?:#|--) (\S+\.\w+)\n`)
	comment   = regexp.MustCompile(`\s+# .*`)
	stays     = regexp.MustCompile(`shipyard up\b|run-bundle .*--listen`)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join(harness.Root, name))
	must(t, err)
	return string(content)
}

func everyPage(t *testing.T) (names []string) {
	for _, pattern := range []string{"README.md", "docs/*/*.md", "examples/*/README.md"} {
		paths, err := filepath.Glob(filepath.Join(harness.Root, pattern))
		must(t, err)
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(path, harness.Root+"/"))
		}
	}
	return names
}

// commandsIn also gives a command for each block that the page wants saved as a file, if saves is true.
func commandsIn(text string, saves bool) (commands []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		if block[1] == "sh" || block[1] == "bash" {
			commands = append(commands, strings.Split(strings.TrimSpace(strings.ReplaceAll(block[2], "\\\n", "")), "\n")...)
		} else if name := fileName.FindStringSubmatch(block[2]); saves && name != nil {
			commands = append(commands, "save "+name[1]+" "+base64.StdEncoding.EncodeToString([]byte(block[2])))
		}
	}
	return commands
}

// script expects success, but for a command whose comment says BLOCKED or FOUND.
func script(p page, commands []string) (text string) {
	fill := strings.NewReplacer(slices.Concat(p.fill, everywhere)...)
	for _, written := range commands {
		command := fill.Replace(comment.ReplaceAllString(written, ""))
		switch {
		case command == "",
			slices.ContainsFunc(slices.Collect(maps.Keys(elsewhere)), func(part string) bool { return strings.Contains(command, part) }):
			continue
		case strings.Contains(written, "# BLOCKED"), strings.Contains(written, "# FOUND"):
			command = "code=0; " + command + " || code=$?; test $code = 1"
		case stays.MatchString(command):
			command = "serve " + command
		}
		// Unlike set -e, this sees a failure before an &&.
		text += fmt.Sprintf("echo '$' '%s'\n%s\ntest $? = 0\n", strings.ReplaceAll(written, "'", `"`), command)
	}
	return text
}

func someDatabase(t *testing.T) string {
	pg, err := localpg.Start(t.Context(), localpg.Config{Home: t.TempDir(), Cache: harness.Cache})
	must(t, err)
	t.Cleanup(func() { _ = pg.Stop() })
	conn, err := pgx.Connect(t.Context(), pg.URL())
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `create table shows (id bigint generated always as identity primary key, title text not null);
		create table tickets (code text primary key, show_id bigint not null references shows, price numeric(8,2) not null);
		insert into shows overriding system value values (7, 'Hamlet'); insert into tickets values ('A1', 7, 20)`)
	must(t, err)
	return pg.URL()
}

func TestTheCommandsRun(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	shared := []string{
		"SOME_DATABASE=" + someDatabase(t), "SHIPYARD_LISTEN=127.0.0.1:0",
		"SIGNING_KEY=" + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})),
	}
	// Each page has a home of its own, and Go must still find its caches.
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		must(t, err)
		shared = append(shared, name+"="+strings.TrimSpace(string(value)))
	}
	shared = append(shared, "GOWORK=off", "CLONE="+harness.Root)
	for name, p := range pages {
		if script(p, commandsIn(read(t, name), p.saves)) == "" {
			t.Errorf("%s has no commands to run", name)
		}
	}
	for _, name := range everyPage(t) {
		p := pages[name]
		commands := script(p, commandsIn(read(t, name), p.saves))
		if commands == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if strings.Contains(commands, "--from-db") {
				if _, err := localpg.FindClient(t.Context(), "pg_dump", 15); err != nil {
					t.Skipf("skipped, because %v", err)
				}
			}
			if strings.Contains(commands, "pytest") {
				harness.Pip(t, "python")
			}
			cmd := exec.Command("bash", "-c", prelude+p.before+"\n"+commands)
			cmd.Dir = t.TempDir()
			cmd.Env = slices.Concat(harness.Env, shared, []string{"HOME=" + cmd.Dir, "SHIPYARD_HOME=" + cmd.Dir + "/home"})
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v, after:\n%s", err, output[max(0, len(output)-3000):])
			}
			harness.Outcome{Stdout: string(output)}.Want(t, 0, p.says...)
		})
	}
}

var (
	inlineCode = regexp.MustCompile("`((?:shipyard|make) [^`]+)`")
	invocation = regexp.MustCompile(`(?:^|[ (])shipyard ([a-z-]+(?: [a-z-]+)?)([^|&;)#]*)`)
	flag       = regexp.MustCompile(` (--[a-z-]+)`)
	target     = regexp.MustCompile(`^make ([a-z-]+)`)
)

// TestWhatIsNamedExists covers the commands in prose and tables too.
func TestWhatIsNamedExists(t *testing.T) {
	makefile, helps, checked := read(t, "Makefile"), map[string]harness.Outcome{}, 0
	for _, name := range everyPage(t) {
		text := read(t, name)
		commands := commandsIn(text, false)
		for _, match := range inlineCode.FindAllStringSubmatch(text, -1) {
			commands = append(commands, match[1])
		}
		for _, command := range commands {
			if match := target.FindStringSubmatch(command); match != nil && !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s: there is no %s", name, match[0])
			}
			for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(command, "kubectl -n shipyard", "kubectl"), -1) {
				words := strings.Fields(strings.Split(match[1], " --")[0])
				key := strings.Join(words, " ")
				if _, asked := helps[key]; !asked {
					helps[key] = harness.Run(t, t.TempDir(), append(words, "--help")...)
				}
				if checked++; helps[key].Code != 0 {
					t.Errorf("%s: %s: %s", name, command, helps[key].Stderr)
				}
				for _, used := range flag.FindAllStringSubmatch(match[0], -1) {
					if !strings.Contains(helps[key].Stdout, used[1]+" ") {
						t.Errorf("%s: %s: there is no flag %s", name, command, used[1])
					}
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d commands were found", checked)
	}
}
