package sandbox

import (
	"fmt"
	"os/exec"
)

const remedy = "It needs sandbox-exec, which cannot run inside another sandbox."

// isolate denies every connection, to a Unix socket too, except to the sandbox's own ports.
func isolate(helper *exec.Cmd, ports []int) {
	profile := "(version 1) (allow default) (deny network-outbound)"
	for _, port := range ports {
		profile += fmt.Sprintf(` (allow network-outbound (remote tcp "localhost:%d"))`, port)
	}
	helper.Path = "/usr/bin/sandbox-exec"
	helper.Args = append([]string{helper.Path, "-p", profile}, helper.Args...)
}

func furnish([]string) error { return nil }

func strays(int) (int64, error) { return 0, nil }
