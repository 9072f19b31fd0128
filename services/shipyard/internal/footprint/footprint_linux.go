package footprint

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram drops this process's hold on the pages of its file. One that is needed again is found in the
// page cache. Any failure only leaves them mapped.
func unmapProgram() {
	smaps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	defer smaps.Close()
	for _, m := range unchangedMappings(bufio.NewScanner(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings are those of a file that cannot be written and have no page of their own, as one that
// was relocated or has a breakpoint does. Only these come back the same.
func unchangedMappings(smaps *bufio.Scanner) (found []mapping) {
	var current mapping
	for smaps.Scan() {
		switch fields := strings.Fields(smaps.Text()); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			current = mapping{}
			if len(fields) > 5 && strings.HasPrefix(fields[5], "/") && !strings.Contains(fields[1], "w") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			}
		case (fields[0] == "Anonymous:" || fields[0] == "Swap:") && fields[1] != "0":
			current = mapping{}
		case fields[0] == "VmFlags:" && current.end != 0:
			found = append(found, current)
		}
	}
	return found
}
