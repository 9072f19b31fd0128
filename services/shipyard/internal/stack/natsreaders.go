package stack

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
)

const (
	recheckEvery  = time.Second
	mostConsumers = 1000

	consumerAPI = "$JS.API.CONSUMER."
)

// What a reader may ask. The first go straight to the audit account, and the second through createConsumer.
var (
	readSubjects = []string{
		"$JS.API.STREAM.INFO." + audit.Stream, "$JS.API.STREAM.MSG.GET." + audit.Stream, "$JS.ACK.>",
		consumerAPI + "INFO." + audit.Stream + ".*", consumerAPI + "DELETE." + audit.Stream + ".*",
		consumerAPI + "MSG.NEXT." + audit.Stream + ".*",
	}
	createSubjects = []string{
		consumerAPI + "CREATE." + audit.Stream,
		consumerAPI + "CREATE." + audit.Stream + ".>",
		consumerAPI + "DURABLE.CREATE." + audit.Stream + ".*",
	}
)

// A natsAuth decides who connects to NATS, and to which account.
//
// Readers get an account with no streams, which imports a few requests from the audit account. In the
// audit account itself, publish permissions would not do: the server sends answers to any reply subject
// that a client names, the stream's own among them.
type natsAuth struct {
	ctx context.Context
	// own has the account of each pass that was made for a connection inside the process.
	own sync.Map
	// secrets has the token of each reader, by connection id.
	secrets sync.Map
	readers *server.Account
	// authenticate may be called once opened is closed.
	authenticate access.Authenticator
	opened       chan struct{}
}

type pass struct {
	secret  string
	account *server.Account
}

// issue makes the credentials for one connection inside the process.
func (d *natsAuth) issue(account *server.Account) nats.Option {
	name, secret := rand.Text(), rand.Text()
	d.own.Store(name, pass{secret, account})
	return nats.UserInfo(name, secret)
}

// Check implements server.Authentication.
func (d *natsAuth) Check(client server.ClientAuthentication) bool {
	given := client.GetOpts()
	if issued, ok := d.own.Load(given.Username); ok &&
		subtle.ConstantTimeCompare([]byte(given.Password), []byte(issued.(pass).secret)) == 1 {
		client.RegisterUser(&server.User{Account: issued.(pass).account})
		return true
	}
	select { // A client that is refused while the server starts may never try again.
	case <-d.opened:
	case <-d.ctx.Done():
		return false
	}
	if !d.mayRead(given.Token) {
		return false
	}
	client.RegisterUser(&server.User{Account: d.readers, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: slices.Concat(readSubjects, createSubjects)},
		Subscribe: &server.SubjectPermission{Allow: []string{nats.InboxPrefix + ">"}},
	}})
	d.secrets.Store(client.GetID(), given.Token)
	return true
}

// mayRead wants a token that sees every entry. One that cannot be checked is refused.
func (d *natsAuth) mayRead(secret string) bool {
	ctx, cancel := context.WithTimeout(d.ctx, askLimit)
	defer cancel()
	token, err := d.authenticate(ctx, secret)
	return err == nil && access.SeesAll(token)
}

// admit lets readers in, and drops those whose token has been revoked, until the stack stops.
func (d *natsAuth) admit(ns *server.Server, authenticate access.Authenticator) {
	d.authenticate = authenticate
	close(d.opened)
	for tick := time.Tick(recheckEvery); ; {
		select {
		case <-d.ctx.Done():
			return
		case <-tick:
		}
		connections := map[string][]uint64{}
		for id, secret := range d.secrets.Range {
			if ns.GetClient(id.(uint64)) == nil {
				d.secrets.Delete(id)
			} else {
				connections[secret.(string)] = append(connections[secret.(string)], id.(uint64))
			}
		}
		for secret, ids := range connections {
			if !d.mayRead(secret) && d.ctx.Err() == nil {
				for _, id := range ids {
					_ = ns.DisconnectClientByID(id) // It may have left already.
				}
			}
		}
	}
}

// shareAudit makes the readers' account. owner is a connection to the audit account.
func (s *Stack) shareAudit(n *embeddedNATS, account *server.Account, owner *nats.Conn) (err error) {
	if n.door.readers, err = n.RegisterAccount("readers"); err != nil {
		return err
	}
	for _, subject := range readSubjects {
		err := errors.Join(
			account.AddServiceExportWithResponse(subject, responseTo(subject), []*server.Account{n.door.readers}),
			n.door.readers.AddServiceImport(account, subject, subject),
		)
		if err != nil {
			return fmt.Errorf("share %s: %w", subject, err)
		}
	}
	desk, err := s.connect(n, n.door.readers)
	if err != nil {
		return err
	}
	for _, subject := range createSubjects {
		create := func(request *nats.Msg) { _ = request.Respond(createConsumer(owner, request)) }
		if _, err := desk.Subscribe(subject, create); err != nil {
			return err
		}
	}
	return desk.Flush()
}

// responseTo knows that only a pull has many answers.
func responseTo(subject string) server.ServiceRespType {
	if strings.Contains(subject, ".MSG.NEXT.") {
		return server.Streamed
	}
	return server.Singleton
}

// createConsumer passes on a reader's request for a pull consumer. A push consumer would have the server
// publish inside the audit account, to a subject of the reader's choice.
func createConsumer(owner *nats.Conn, request *nats.Msg) []byte {
	var wanted server.CreateConsumerRequest
	var answer *nats.Msg
	err := json.Unmarshal(request.Data, &wanted)
	if err == nil && (wanted.Config.DeliverSubject != "" || wanted.Config.Direct || wanted.Config.Sourcing) {
		err = errors.New("the audit stream takes pull consumers only")
	}
	if err == nil {
		checked, _ := json.Marshal(wanted) // It was JSON just now.
		if answer, err = owner.Request(request.Subject, checked, askLimit); err == nil {
			return answer.Data
		}
	}
	refusal, _ := json.Marshal(
		server.ApiResponse{Type: server.JSApiConsumerCreateResponseType, Error: server.NewJSConsumerCreateError(err)},
	)
	return refusal
}
