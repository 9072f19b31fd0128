// Package footprint keeps a long-lived process from holding memory that only its start needed.
package footprint

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"
)

const firstPause = 5 * time.Second

// Shed gives back the start's garbage, and the pages of the program that initialising every service touched.
// The first call of each kind sets things up too, so it drops those pages again, ever more rarely.
func Shed(ctx context.Context) {
	runtime.MemProfileRate = 0 // Linking NATS turns it on, and nothing reads it.
	debug.FreeOSMemory()
	unmapProgram()
	go func() {
		for pause := firstPause; ; pause *= 2 {
			select {
			case <-time.After(pause):
				unmapProgram()
			case <-ctx.Done():
				return
			}
		}
	}()
}
