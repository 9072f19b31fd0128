// Audit-consumer prints Shipyard's audit entries as JSON lines, checks their chain, and resumes where it stopped.
//
//	SHIPYARD_TOKEN=... go run ./examples/audit-consumer -url nats://127.0.0.1:4222 -state audit.state
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func main() {
	url := flag.String("url", "nats://127.0.0.1:4222", "the address given to shipyard up --nats-listen")
	state := flag.String("state", "audit.state", "the `file` that remembers the last entry")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := follow(ctx, *url, *state); ctx.Err() == nil {
		log.Fatal(err)
	}
}

// follow returns only with an error. The place is kept here and not on the server, because checking the
// next entry takes the hash of the last.
func follow(ctx context.Context, url, state string) error {
	chain, err := load(state)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	options := []nats.Option{
		nats.Token(os.Getenv("SHIPYARD_TOKEN")), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.ClosedHandler(func(conn *nats.Conn) { fail(conn.LastError()) }),
	}
	if authority := os.Getenv("SHIPYARD_TLS_CA"); authority != "" {
		options = append(options, nats.RootCAs(authority))
	}
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// An entry's sequence is its place on the stream. An ordered consumer makes itself anew after a restart of the server.
	consumer, err := js.OrderedConsumer(ctx, audit.Stream, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(chain.Sequence + 1),
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return cmp.Or(conn.LastError(), err)
		}
		if err := take(&chain, message.Data()); err != nil {
			return err
		}
		// After a crash just here, one entry is printed again. None is ever skipped.
		if err := save(state, chain); err != nil {
			return err
		}
	}
}

func take(chain *audit.Chain, data []byte) error {
	entry := &registryv1.AuditRecorded{}
	if err := proto.Unmarshal(data, entry); err != nil {
		return err
	}
	if err := chain.Extend(entry); err != nil {
		return fmt.Errorf("the audit chain is broken: %w", err)
	}
	line, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(entry)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

func load(path string) (chain audit.Chain, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return chain, nil
	}
	if err == nil {
		if err = json.Unmarshal(content, &chain); err != nil {
			err = fmt.Errorf("%s is not a state file: %w", path, err)
		}
	}
	return chain, err
}

func save(path string, chain audit.Chain) error {
	content, _ := json.Marshal(chain) // A number and a string.
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
