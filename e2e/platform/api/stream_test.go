package api

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// freeAddress stays the same across a server's restarts, which port 0 would not.
func freeAddress(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().String()
}

func TestTheAuditStreamIsReadOnly(t *testing.T) {
	t.Parallel()
	address, ctx := freeAddress(t), t.Context()
	s := harness.Up(t, "--nats-listen", strings.TrimPrefix(address, "127.0.0.1"))
	for who, token := range map[string]string{
		noToken: "", badToken: "sy_unknown", "a caller": roleToken(t, s, "caller"),
		"one project's viewer": newToken(t, s, &registryv1.Token{Name: "p", Roles: []string{"viewer"}, Project: "bank"}),
		"one team's admin":     newToken(t, s, &registryv1.Token{Name: "t", Roles: []string{"admin"}, Team: "retail"}),
	} {
		if _, err := nats.Connect(address, nats.Token(token)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%s got %v", who, err)
		}
	}
	violations := make(chan error, 100)
	conn := must(nats.Connect(address, nats.Token(roleToken(t, s, "viewer")), nats.NoReconnect(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err })))(t)
	defer conn.Close()
	js := must(jetstream.New(conn))(t)
	stream := must(js.Stream(ctx, audit.Stream))(t)
	wantViolation := func(subject string) {
		t.Helper()
		select {
		case err := <-violations:
			if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
				t.Errorf("%s gave %v", subject, err)
			}
		case <-time.After(10 * time.Second):
			t.Errorf("%s was allowed", subject)
		}
	}

	for _, subject := range []string{
		audit.Subject, "$JS.API.STREAM.DELETE.AUDIT", "$JS.API.STREAM.PURGE.AUDIT", "$JS.API.STREAM.UPDATE.AUDIT",
		"$JS.API.STREAM.MSG.DELETE.AUDIT",
		"$JS.API.STREAM.CREATE.MINE", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.WORK", "$JS.API.STREAM.INFO.OBJ_blobs",
		"$JS.API.CONSUMER.CREATE.WORK.mine",
		"shipyard.work.DeployRequested", "$O.blobs.M.x",
	} {
		_ = conn.Publish(subject, []byte("{}"))
		wantViolation(subject)
	}
	for _, subject := range []string{">", "shipyard.work.>", "$O.blobs.>", "$JS.API.>"} {
		must(conn.SubscribeSync(subject))(t)
		wantViolation(subject)
	}
	for _, subject := range []string{audit.Subject, "$JS.API.STREAM.DELETE.AUDIT", nats.NewInbox()} {
		if _, err := stream.CreatePushConsumer(ctx, jetstream.ConsumerConfig{DeliverSubject: subject}); err == nil ||
			!strings.Contains(err.Error(), "pull consumers only") {
			t.Errorf("delivery to %s gave %v", subject, err)
		}
	}
	echo := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "echo"}))(t)
	for _, subject := range []string{"$JS.API.STREAM.INFO.AUDIT", "$JS.API.CONSUMER.MSG.NEXT.AUDIT.echo", "$JS.API.CONSUMER.CREATE.AUDIT.other"} {
		for _, reply := range []string{audit.Subject, "$JS.API.STREAM.DELETE.AUDIT"} {
			_ = conn.PublishRequest(subject, reply, nil)
		}
	}
	// Pulls are answered in order, so this one's answer follows whatever those did.
	must(echo.Next(jetstream.FetchMaxWait(10 * time.Second)))(t)

	// The stream still has exactly the table's entries, takes new ones, and keeps a durable consumer's place.
	roleToken(t, s, "approver")
	head := must(s.API(t, harness.AdminToken).ListAudit(ctx, &registryv1.ListAuditRequest{}))(t)
	consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "archive"}))(t)
	var chain audit.Chain
	for chain.Hash != head.GetHeadHash() {
		message, entry := must(consumer.Next(jetstream.FetchMaxWait(10*time.Second)))(t), &registryv1.AuditRecorded{}
		if err := errors.Join(proto.Unmarshal(message.Data(), entry), chain.Extend(entry), message.DoubleAck(ctx)); err != nil {
			t.Fatal(err)
		}
	}
	info := must(stream.Info(ctx))(t)
	if acked := must(consumer.Info(ctx))(t).AckFloor.Stream; info.State.Msgs != uint64(chain.Sequence) ||
		acked != info.State.Msgs {
		t.Errorf("the chain has %d entries and the stream %d, of which %d are acknowledged", chain.Sequence, info.State.Msgs, acked)
	}

	s.Run(t, s.Home, "tokens", "revoke", "a-viewer").Want(t, 0)
	eventually(t, "the revoked token is dropped", conn.IsClosed)
}
