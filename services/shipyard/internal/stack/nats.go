package stack

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
)

type embeddedNATS struct {
	*server.Server
	door *natsAuth
}

// startNATS returns the connection for work. Only a lasting stack has an audit stream, in an account of its own.
func (s *Stack) startNATS(dir string) (n *embeddedNATS, work *nats.Conn, err error) {
	if n, err = s.embedNATS(dir, s.cfg); err != nil {
		return nil, nil, err
	}
	if work, err = s.connect(n, n.GlobalAccount()); err != nil || !s.cfg.Lasting {
		return n, work, err
	}
	account, err := n.RegisterAccount("audit")
	if err != nil {
		return nil, nil, err
	}
	limits := server.JetStreamAccountLimits{
		MaxMemory:     -1,
		MaxStore:      -1,
		MaxStreams:    -1,
		MaxAckPending: -1,
		MaxConsumers:  mostConsumers,
	}
	if err := account.EnableJetStream(map[string]server.JetStreamAccountLimits{"": limits}, nil); err != nil {
		return nil, nil, err
	}
	owner, err := s.connect(n, account)
	if err != nil {
		return nil, nil, err
	}
	if s.audit, err = jetstream.New(owner); err != nil || s.cfg.AuditPort == nil {
		return n, work, err
	}
	return n, work, s.shareAudit(n, account, owner)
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

// embedNATS runs a server that has no port unless one is asked for.
func (s *Stack) embedNATS(dir string, cfg Config) (*embeddedNATS, error) {
	if !cfg.Lasting {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	door := &natsAuth{ctx: s.Context, opened: make(chan struct{})}
	options := &server.Options{
		DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, SyncAlways: cfg.Lasting,
		CustomClientAuthentication: door,
	}
	if port := cfg.AuditPort; port != nil {
		options.DontListen, options.Host, options.Port, options.TLSConfig = false, port.Address.IP.String(),
			port.Address.Port, port.TLS
	}
	ns, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	ns.Start()
	s.onStop(func() {
		_ = ns.ShutdownJetStream() // Or Shutdown sleeps for 50 ms, to tell consumers that have already gone.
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
