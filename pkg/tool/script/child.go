package script

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	childName   = "shipyard-script"
	outOfMemory = "out of memory"
	watchPeriod = 20 * time.Millisecond
)

// A child never gets to main.
func init() {
	if len(os.Args) == 1 && os.Args[0] == childName {
		// While packages initialise, this goroutine is tied to a thread, which makes it slow to wake.
		go func() { exit(serve(os.NewFile(3, "reports"))) }()
		_, err := os.NewFile(4, "lifeline").Read(make([]byte, 1))
		exit(err)
	}
}

func exit(reason any) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(1)
}

type child struct {
	encoder *json.Encoder
	decoder *json.Decoder
}

func serve(reports *os.File) error {
	if err := confine(); err != nil {
		return fmt.Errorf("limit the process: %w", err)
	}
	c := child{json.NewEncoder(reports), json.NewDecoder(os.Stdin)}
	var programs []*program
	for {
		var o order
		if err := c.decoder.Decode(&o); err != nil {
			return err
		}
		done := watchMemory()
		if o.Program == len(programs) {
			programs = append(programs, compile(o.Source))
		}
		last := report{Fault: programs[o.Program].fault}
		if last.Fault == nil && !o.CheckOnly {
			last = c.run(programs[o.Program], o)
		}
		done()
		last.Spent = metric("/memory/classes/total:bytes") > MaxMemory/2
		if err := c.encoder.Encode(last); err != nil {
			return err
		}
	}
}

// confine is a second line of defence: the runtime has no way to open a file or a socket to begin with.
func confine() error {
	time.Local = time.UTC
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(MaxMemory * 3 / 4)
	debug.SetMaxStack(MaxMemory / 4)
	// The first timer opens the poller, which needs descriptors.
	time.Sleep(time.Nanosecond)
	if err := capMemory(); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{})
}

// watchMemory ends the process if it grows too large before done is called. A short call never wakes it.
func watchMemory() (done func()) {
	finished := make(chan struct{})
	timer := time.AfterFunc(watchPeriod, func() {
		for metric("/memory/classes/heap/objects:bytes") <= MaxMemory {
			select {
			case <-finished:
				return
			case <-time.After(watchPeriod):
			}
		}
		exit(outOfMemory)
	})
	return func() {
		timer.Stop()
		close(finished)
	}
}

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// ask waits for the parent to run a query or a fetch.
func (c child) ask(r report) (a answer) {
	err := c.encoder.Encode(r)
	if err == nil {
		err = c.decoder.Decode(&a)
	}
	if err != nil {
		exit(err)
	}
	return a
}
