package footprint

import (
	"bufio"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyWhatComesBackTheSameIsDropped(t *testing.T) {
	entry := func(header, anonymous, swap string) string {
		return header + "\nRss: 8 kB\nAnonymous: " + anonymous + " kB\nSwap: " + swap + " kB\nVmFlags: rd mr\n"
	}
	smaps := entry("1000-2000 r-xp 00000000 fe:00 7 /my tools/shipyard (deleted)", "0", "0") +
		entry("2000-3000 r--p 00001000 fe:00 7 /relocated", "4", "0") +
		entry("3000-4000 r--p 00001000 fe:00 7 /relocated-and-swapped", "0", "4") +
		entry("4000-5000 rw-p 00002000 fe:00 7 /data", "0", "0") +
		entry("5000-6000 r--p 00000000 00:00 0", "0", "0") +
		entry("6000-7000 r-xp 00000000 00:00 0 [vdso]", "0", "0")
	if got := unchangedMappings(bufio.NewScanner(strings.NewReader(smaps))); !slices.Equal(got, []mapping{{0x1000, 0x2000}}) {
		t.Errorf("%x", got)
	}
}

func TestPagesLeaveAndComeBack(t *testing.T) {
	const size = 16 << 20
	name := t.TempDir() + "/file"
	if err := os.WriteFile(name, []byte(strings.Repeat("x", size)), 0o600); err != nil {
		t.Fatal(err)
	}
	file, _ := os.Open(name)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	resident := func() int {
		statm, _ := os.ReadFile("/proc/self/statm")
		pages, _ := strconv.Atoi(strings.Fields(string(statm))[2])
		return pages * os.Getpagesize()
	}
	for range 2 {
		if slices.ContainsFunc(mapped, func(c byte) bool { return c != 'x' }) {
			t.Fatal("the file reads differently")
		}
		before := resident()
		if unmapProgram(); before-resident() < size/2 {
			t.Fatalf("%d bytes were resident, and %d are", before, resident())
		}
	}
}
