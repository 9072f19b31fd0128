package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/infra/secretfile"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const loginLimit = 10 * time.Minute

func (a *app) loginCommand() *cobra.Command {
	var team string
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign this machine's commands in, through your company's provider",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := stack.Home()
			if err != nil {
				return err
			}
			return a.withToken(cmd.Context(), "", func(ctx context.Context, api apiclient.API) error {
				request := &registryv1.FinishSignInRequest{Verifier: oauth2.GenerateVerifier(), Project: a.project, Team: team}
				if request.Code, err = a.awaitCode(ctx, api, oauth2.S256ChallengeFromVerifier(request.GetVerifier())); err != nil {
					return err
				}
				finished, err := api.FinishSignIn(ctx, request)
				if err == nil {
					err = secretfile.Replace(client.LoginFile(home, client.Address()), []byte(finished.GetSecret()+"\n"))
				}
				if err != nil {
					return err
				}
				if os.Getenv("SHIPYARD_TOKEN") != "" {
					a.err.Line("SHIPYARD_TOKEN is set, and commands use it until you unset it.")
				}
				me := finished.GetToken()
				return a.print(me, func() {
					a.out.Line("You are signed in as %s (%s) until %s.", me.GetName(), strings.Join(me.GetRoles(), ", "),
						me.GetExpiresAt().AsTime().Local().Format(time.DateTime))
				})
			})
		},
	}
	cmd.Flags().StringVar(&team, "team", "", "use the roles that you have in `TEAM`")
	return cmd
}

// awaitCode listens on loopback, where the dashboard sends the browser once the provider has answered.
func (a *app) awaitCode(ctx context.Context, api apiclient.API, challenge string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	state := signin.CommandState(listener.Addr().(*net.TCPAddr).Port, challenge)
	begun, err := api.BeginSignIn(ctx, &registryv1.BeginSignInRequest{State: state, Challenge: challenge})
	if err != nil {
		return "", err
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("state") != state {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, "Go back to the terminal, which says whether you are signed in.\n")
		select {
		case answers <- r.Form:
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	ctx, cancel := context.WithTimeout(ctx, loginLimit)
	defer cancel()
	defer func() { _ = server.Shutdown(ctx) }()
	a.err.Line("Open this in a browser on this machine:")
	a.err.Line("%s", begun.GetUrl())
	select {
	case answer := <-answers:
		if refusal := cmp.Or(answer.Get("error_description"), answer.Get("error")); refusal != "" {
			return "", status.Errorf(codes.Unauthenticated, "the provider refused the sign-in: %.200s", refusal)
		}
		return answer.Get("code"), nil
	case <-ctx.Done():
		return "", errors.New("the sign-in was not finished in time")
	}
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "End the sign-in that login made",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, _ := stack.Home() // With no home there is no sign-in.
			token := client.Login(home, client.Address())
			if token == "" {
				return errors.New("you are not signed in to this server")
			}
			return a.withToken(cmd.Context(), token, func(ctx context.Context, api apiclient.API) error {
				closed, err := api.CloseSession(ctx, &registryv1.CloseSessionRequest{})
				if err == nil || status.Code(err) == codes.Unauthenticated {
					err = os.Remove(client.LoginFile(home, client.Address()))
				}
				if err != nil {
					return err
				}
				return a.print(cmp.Or(closed, &registryv1.CloseSessionResponse{}), func() { a.out.Line("You are signed out.") })
			})
		},
	}
}
