package script

import "os"

func executable() (string, error) { return os.Executable() }

// capMemory leaves memory to the watchdog, because macOS does not apply its limits to Go's heap.
func capMemory() error { return nil }
