package apps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func installShop(t testing.TB) { harness.Pip(t, filepath.Join(harness.Root, "examples/shop")) }

// copyShop shares the example's packages.
func copyShop(t testing.TB) string {
	t.Helper()
	example, dir := filepath.Join(harness.Root, "examples/shop"), t.TempDir()
	harness.Exec(t, example, nil, "cp", "-R", "agents", "shop", "tools", "upstreams",
		"requirements.txt", "schema.sql", "seed.sql", "shipyard.yaml", dir)
	if err := os.Symlink(filepath.Join(example, ".venv"), filepath.Join(dir, ".venv")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func replaceIn(t testing.TB, path, old, replacement string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(content), old) {
		t.Fatalf("%s does not have %q: %v", path, old, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(content), old, replacement, 1)), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestABugInTheShopIsBlockedEachWay(t *testing.T) {
	if os.Getenv("SHIPYARD_TEST_AGENTS") == "" {
		t.Skip("skipped, because only make test-agents installs the shop")
	}
	if harness.OnlyOffline(t, func() { installShop(t) }) {
		return
	}
	for _, agent := range []string{"by-api", "by-mcp", "by-langgraph"} {
		t.Run(agent, func(t *testing.T) {
			dir := copyShop(t)
			harness.Run(t, dir, "gate", agent, "--model", "dummy/reference").Want(t, 0, "2 passed")
			harness.Run(t, dir, "check", agent).Want(t, 0)
			replaceIn(t, filepath.Join(dir, "shop/refunds.py"), "id=order_id, status", "id__gte=order_id, status")
			harness.Run(t, dir, "gate", agent, "--model", "dummy/reference").Want(t, 1, "count is 3", `"order": 4`, "by call 1")
		})
	}
}
