package localpg

import (
	"os"
	"strings"
)

const (
	// inheritedFolder is the path by which a spawned program reaches the cluster's open folder.
	inheritedFolder = "/proc/self/fd/3"
	unicodeLocale   = "C.UTF-8"
	nobodyID        = 65534
)

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}
