package external

import (
	"context"
	"io"
	"net"
	"net/url"

	"github.com/jackc/pgx/v5/pgconn"
)

// Relay offers a database on a loopback port of its own until ctx ends, and tells of each client.
func (p *Presence) Relay(ctx context.Context, database string, connected func()) (string, error) {
	cfg, err := pgconn.ParseConfig(database)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	network, address := pgconn.NetworkAddress(cfg.Host, cfg.Port)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.add(&p.database, 1)
			go func() {
				defer p.add(&p.database, -1)
				defer near.Close()
				far, err := net.Dial(network, address)
				if err != nil {
					return
				}
				p.UsedDatabase.Store(true)
				connected()
				hangUp := func() { _ = far.Close() }
				defer context.AfterFunc(ctx, hangUp)()
				go func() {
					defer hangUp()
					if forwardStartup(far, near) == nil {
						_, _ = io.Copy(far, near) // Either end hears of a failure by the close.
					}
				}()
				_ = p.forwardAnswers(near, far)
			}()
		}
	}()
	relayed := url.URL{
		Scheme:   "postgresql",
		User:     url.UserPassword(cfg.User, cfg.Password),
		Host:     listener.Addr().String(),
		Path:     cfg.Database,
		RawQuery: "sslmode=disable",
	}
	return relayed.String(), nil
}
