package stack

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// mostCached bounds the store of a stack that is only a cache.
const mostCached = 5 << 30

// streams has JetStream for work and files, and for the audit chain. Only a lasting stack has the second.
type streams struct{ work, audit jetstream.JetStream }

func (s *Stack) startNATS(dir string, cfg Config) (streams, error) {
	js, err := s.embedNATS(dir, cfg.Lasting)
	if !cfg.Lasting {
		return streams{work: js}, err
	}
	return streams{js, js}, err
}

// embedNATS runs a server that has no port. Even a cache is kept, so that a large seed is uploaded once.
func (s *Stack) embedNATS(dir string, lasting bool) (jetstream.JetStream, error) {
	if !lasting && diskUse(dir) > mostCached {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, SyncAlways: lasting})
	if err != nil {
		return nil, err
	}
	ns.Start()
	s.onStop(func() {
		ns.Shutdown()
		ns.WaitForShutdown()
	})
	if !ns.ReadyForConnections(30*time.Second) || !ns.JetStreamEnabled() {
		return nil, errors.New("the embedded NATS server did not start on " + dir)
	}
	conn, err := nats.Connect("", nats.InProcessServer(ns), nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	s.onStop(conn.Close)
	return jetstream.New(conn)
}

func diskUse(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // What cannot be read is not counted.
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
