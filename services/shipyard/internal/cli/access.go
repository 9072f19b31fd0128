package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

func (a *app) tokensCommand() *cobra.Command {
	cmd := a.listing("tokens", "List, create and revoke tokens", func(ctx context.Context, api apiclient.API) error {
		all, err := apiclient.Pages(ctx, api.ListTokens, &registryv1.ListTokensRequest{}, 0)
		if err != nil {
			return err
		}
		return a.print(all, func() { a.out.Tokens(all.GetTokens()) })
	}, func(*cobra.Command) {})

	token, caller := &registryv1.Token{}, callerFlag{}
	create := a.remote(
		"create NAME",
		"Make a token, and print its secret once",
		cobra.ExactArgs(1),
		func(ctx context.Context, api apiclient.API, args []string) error {
			// Only the flag limits it: the folder that a command runs in must not decide what a token can do.
			token.Name, token.Project, token.CallerJson = args[0], a.project, caller.String()
			response, err := api.CreateToken(ctx, &registryv1.CreateTokenRequest{Token: token})
			if err != nil {
				return err
			}
			return a.print(response, func() {
				a.err.Tokens([]*registryv1.Token{response.GetToken()})
				a.out.Line("%s", response.GetSecret())
			})
		},
	)
	create.Flags().
		StringSliceVar(&token.Roles, "role", nil, "give it a `ROLE`: viewer, caller, deployer, approver or admin; may be repeated")
	create.Flags().StringVar(&token.Team, "team", "", "limit it to `TEAM`")
	create.Flags().BoolVar(&token.SpeaksForCallers, "speaks-for-callers", false, "let its application say who each caller is")
	create.Flags().Func("expires", "end it after a `TIME` such as 90d or 12h", func(text string) error {
		life, err := stack.ParseAge(text)
		if err != nil || life <= 0 {
			return errors.New("it must be a time such as 90d or 12h")
		}
		token.ExpiresAt = timestamppb.New(time.Now().Add(life))
		return nil
	})
	caller.add(create, "fix the caller of its conversations")

	cmd.AddCommand(
		create,
		a.remote(
			"revoke ID|NAME",
			"End a token, or every token of a name",
			cobra.ExactArgs(1),
			func(ctx context.Context, api apiclient.API, args []string) error {
				response, err := api.RevokeToken(ctx, &registryv1.RevokeTokenRequest{Token: args[0]})
				if err != nil {
					return err
				}
				return a.print(response, func() { a.out.Tokens(response.GetTokens()) })
			},
		),
	)
	return cmd
}

func (a *app) auditCommand() *cobra.Command {
	request := &registryv1.ListAuditRequest{}
	cmd := a.listing("audit", "List who did what, oldest first", func(ctx context.Context, api apiclient.API) error {
		request.Project = a.project
		all, err := apiclient.Pages(ctx, api.ListAudit, request, 0)
		if err != nil {
			return err
		}
		return a.print(all, func() { a.out.Audit(all.GetEntries()) })
	}, func(cmd *cobra.Command) {
		cmd.Flags().StringVar(&request.Subject, "subject", "", "only those about the agent or token `NAME`")
		cmd.Flags().StringVar(&request.Action, "action", "", "only those whose action starts with `TEXT`")
		cmd.Flags().StringVar(&request.PageToken, "after", "", "only those after entry `N`")
	})
	var pinned string
	verify := a.remote(
		"verify",
		"Check that no entry has been changed or removed",
		cobra.NoArgs,
		func(ctx context.Context, api apiclient.API, _ []string) error {
			chain, err := verifyAudit(ctx, api, pinned)
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(os.Stdout, map[string]any{"valid": true, "entries": chain.Sequence, "head_hash": chain.Hash})
			}
			a.out.Line("The chain is whole: %s, ending in %s", report.Count(chain.Sequence, "entry", "entries"), chain.Hash)
			return nil
		},
	)
	verify.Flags().StringVar(&pinned, "includes", "", "also require a `HASH` that you kept from an earlier check")
	cmd.AddCommand(verify)
	return cmd
}

// verifyAudit works the hashes out here, so it does not take the server's word for them.
func verifyAudit(ctx context.Context, api apiclient.API, pinned string) (chain audit.Chain, err error) {
	me, err := api.WhoAmI(ctx, &registryv1.WhoAmIRequest{})
	if err != nil {
		return chain, err
	}
	if me.GetToken().GetProject()+me.GetToken().GetTeam() != "" {
		return chain, &exit{exitInvalid, errors.New("only a token that is limited to no project or team sees the whole chain")}
	}
	broken := func(format string, args ...any) error {
		return &exit{exitBlocked, fmt.Errorf("the audit chain is broken: "+format, args...)}
	}
	for request := (&registryv1.ListAuditRequest{PageSize: 1000}); ; {
		page, err := api.ListAudit(ctx, request)
		if err != nil {
			return chain, err
		}
		for _, entry := range page.GetEntries() {
			if err := chain.Extend(entry); err != nil {
				return chain, broken("%w", err)
			}
			if chain.Sequence == page.GetHeadSequence() && chain.Hash != page.GetHeadHash() {
				return chain, broken("entry %d has been replaced", chain.Sequence)
			}
			if chain.Hash == pinned {
				pinned = ""
			}
		}
		switch request.PageToken = page.GetNextPageToken(); {
		case request.GetPageToken() != "":
		case chain.Sequence < page.GetHeadSequence():
			return chain, broken("entry %d is missing", chain.Sequence+1)
		case pinned != "":
			return chain, broken("no entry has the hash %s", pinned)
		default:
			return chain, nil
		}
	}
}
