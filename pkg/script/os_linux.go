package script

import (
	"fmt"
	"os"
	"syscall"
)

// executable is this very binary, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// capMemory stops the one large allocation that the watchdog would notice too late. The margin is for
// what the Go runtime maps and does not use.
func capMemory() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var other, pages uint64
	if _, err := fmt.Sscan(string(statm), &other, &other, &other, &other, &other, &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	most := min(limit.Cur, pages*uint64(os.Getpagesize())+2*MaxMemory)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: most, Max: most})
}
