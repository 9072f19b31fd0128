package stack

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/pkg/access"
)

// mostCached bounds the store of a stack that is only a cache.
const mostCached = 5 << 30

// streams has JetStream for work and files, and for the audit chain. Only a lasting stack has the second.
type streams struct {
	work, audit jetstream.JetStream
	nats        *embeddedNATS
}

type embeddedNATS struct {
	*server.Server
	door *doorman
}

func (s *Stack) startNATS(dir string, cfg Config) (all streams, err error) {
	if all.nats, err = s.embedNATS(dir, cfg); err != nil {
		return all, err
	}
	work, err := s.connect(all.nats, all.nats.GlobalAccount())
	if err != nil {
		return all, err
	}
	if all.work, err = jetstream.New(work); err != nil || !cfg.Lasting {
		return all, err
	}
	account, err := all.nats.RegisterAccount("audit")
	if err != nil {
		return all, err
	}
	limits := server.JetStreamAccountLimits{MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxAckPending: -1, MaxConsumers: mostConsumers}
	if err := account.EnableJetStream(map[string]server.JetStreamAccountLimits{"": limits}, nil); err != nil {
		return all, err
	}
	owner, err := s.connect(all.nats, account)
	if err != nil {
		return all, err
	}
	if all.audit, err = jetstream.New(owner); err != nil || cfg.AuditPort == nil {
		return all, err
	}
	return all, s.shareAudit(all.nats, account, owner)
}

// admitReaders opens the audit port, if there is one, now that tokens can be checked.
func (s *Stack) admitReaders(n *embeddedNATS, authenticate access.Authenticator) {
	if n.door.readers != nil {
		s.run("the audit port", func(context.Context) error {
			n.door.admit(n.Server, authenticate)
			return nil
		})
	}
}

// embedNATS runs a server that has no port unless one is asked for. Even a cache is kept, so that a large
// seed is uploaded once.
func (s *Stack) embedNATS(dir string, cfg Config) (*embeddedNATS, error) {
	if !cfg.Lasting && diskUse(dir) > mostCached {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	door := &doorman{ctx: s.Context, opened: make(chan struct{})}
	options := &server.Options{
		DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, SyncAlways: cfg.Lasting, CustomClientAuthentication: door,
	}
	if port := cfg.AuditPort; port != nil {
		options.DontListen, options.Host, options.Port, options.TLSConfig = false, port.Address.IP.String(), port.Address.Port, port.TLS
	}
	ns, err := server.NewServer(options)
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
	return &embeddedNATS{ns, door}, nil
}

// connect stays inside the process.
func (s *Stack) connect(n *embeddedNATS, account *server.Account) (*nats.Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(n.Server), nats.MaxReconnects(-1), n.door.issue(account))
	if err == nil {
		s.onStop(conn.Close)
	}
	return conn, err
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
