package script

import (
	"fmt"
	"os"
	"syscall"
)

// executable is this very binary, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// capMemory stops the one large allocation that the watchdog would notice too late. The margin is for
// what the Go runtime reserves and does not use. RLIMIT_DATA would let that allocation through, and fail the
// collector's next one.
func capMemory() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	most := min(limit.Cur, pages*uint64(os.Getpagesize())+3*MaxMemory)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: most, Max: most})
}
