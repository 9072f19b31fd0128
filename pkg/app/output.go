package app

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const longestOutput = 1 << 20

// An Output keeps the end of what programs write to it. It is safe for concurrent use.
type Output struct {
	// File is the end that they write to.
	File *os.File
	done chan struct{}

	mu   sync.Mutex
	kept []byte
}

// NewOutput starts reading.
func NewOutput() (*Output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &Output{File: writer, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		defer reader.Close()
		_, _ = io.Copy(o, reader) // It ends when the last writer has.
	}()
	return o, nil
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept = append(o.kept, data...)
	o.kept = o.kept[max(0, len(o.kept)-longestOutput):]
	return len(data), nil
}

// Take returns what was written since it was last called.
func (o *Output) Take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := strings.TrimSpace(string(o.kept))
	o.kept = nil
	return text
}

// Close waits briefly for the last of the output. A process that has left its group may still hold the pipe.
func (o *Output) Close() {
	_ = o.File.Close()
	select {
	case <-o.done:
	case <-time.After(time.Second):
	}
}

// Ending is at most the last bytes of a text.
func Ending(text string, bytes int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-bytes):], "")
}
