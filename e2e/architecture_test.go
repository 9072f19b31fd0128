package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// Only the binary, which wires them together, imports services.
func TestNoServiceImportsAnother(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = harness.Root
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	service := func(path string) string {
		_, rest, _ := strings.Cut(path, "/shipyard/services/")
		name, _, _ := strings.Cut(rest, "/")
		return name
	}
	wired := 0
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			switch from, to := service(paths[0]), service(imported); {
			case to == "" || to == from:
			case from == "shipyard":
				wired++
			default:
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
	if wired == 0 {
		t.Error("no import of a service was seen, so this test checks nothing")
	}
}
