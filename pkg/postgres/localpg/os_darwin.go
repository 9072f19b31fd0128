package localpg

import "syscall"

const (
	// inheritedFolder is empty because macOS has no path that leads through a descriptor.
	inheritedFolder = ""
	unicodeLocale   = "en_US.UTF-8"
	nobodyID        = 1<<32 - 2
)

func bootID() (string, error) { return syscall.Sysctl("kern.bootsessionuuid") }
