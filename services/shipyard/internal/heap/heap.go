// Package heap puts off the first garbage collection. The libraries allocate 6 MB before main, and Go would
// collect at 4 MB and again soon after, which took a quarter of a command's start.
//
// It imports so little that it is initialised before those libraries.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// With this, the first collection comes at 10 MB.
const firstPercent = 250

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// An object that nothing refers to is cleaned up after the first collection.
	runtime.AddCleanup(new(*byte), func(usual int) {
		if chosen := debug.SetGCPercent(usual); chosen != firstPercent {
			debug.SetGCPercent(chosen) // A script's process sets its own.
		}
	}, debug.SetGCPercent(firstPercent))
}
