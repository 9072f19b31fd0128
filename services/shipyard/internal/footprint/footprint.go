// Package footprint keeps a long-lived process from holding memory that only its start needed.
package footprint

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	pause = 10 * time.Second
	// heapGrowth, in percent, is two thirds of Go's. It saves a sixth of a server's own memory, for a twentieth more CPU.
	heapGrowth = 66
)

// Shed gives back the start's garbage, and the pages of the program that initialising every service touched.
// Rare work touches more of them, so it keeps dropping them, and an old server is as small as a new one.
func Shed(ctx context.Context) {
	runtime.MemProfileRate = 0 // Linking NATS turns it on, and nothing reads it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
	debug.FreeOSMemory()
	unmapProgram()
	go func() {
		for {
			select {
			case <-time.After(pause):
				unmapProgram()
			case <-ctx.Done():
				return
			}
		}
	}()
}
