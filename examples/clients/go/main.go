// This client lists agents, holds a conversation and lists approvals, over gRPC.
//
//	SHIPYARD_URL=... SHIPYARD_TOKEN=... go run ./examples/clients/go AGENT CALLER_JSON MESSAGE...
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log"
	"net/url"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// pageSize is small, so that even a few agents take several pages.
const pageSize = 2

func main() {
	if len(os.Args) < 4 {
		log.Fatal("give AGENT CALLER_JSON MESSAGE...")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func run(agent, caller string, messages []string) error {
	address, err := url.Parse(cmp.Or(os.Getenv("SHIPYARD_URL"), "http://127.0.0.1:18280"))
	if err != nil {
		return err
	}
	transport := insecure.NewCredentials()
	if address.Scheme == "https" {
		transport = credentials.NewTLS(&tls.Config{})
	}
	conn, err := grpc.NewClient(address.Host, grpc.WithTransportCredentials(transport))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("SHIPYARD_TOKEN"))

	if err := listAgents(ctx, registryv1.NewVersionServiceClient(conn)); err != nil {
		return err
	}
	runID := ""
	for _, message := range messages {
		// Send the same key when you retry a message, and it is played only once.
		request := &runnerv1.ChatRequest{
			Agent:          agent,
			RunId:          runID,
			Message:        message,
			CallerJson:     caller,
			IdempotencyKey: rand.Text(),
		}
		if runID, err = say(ctx, runnerv1.NewChatServiceClient(conn), request); err != nil {
			return err
		}
	}
	return listApprovals(ctx, registryv1.NewRunServiceClient(conn))
}

func listAgents(ctx context.Context, versions registryv1.VersionServiceClient) error {
	for request := (&registryv1.ListAgentsRequest{PageSize: pageSize}); ; {
		page, err := versions.ListAgents(ctx, request)
		for _, agent := range page.GetAgents() {
			fmt.Printf("agent %s v%d\n", agent.GetName(), agent.GetLiveVersion())
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return err
		}
	}
}

// say prints a turn as it happens. A stream that ends before done is an error.
func say(ctx context.Context, chat runnerv1.ChatServiceClient, request *runnerv1.ChatRequest) (runID string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := chat.Chat(ctx, request)
	for err == nil {
		var response *runnerv1.ChatResponse
		response, err = stream.Recv()
		switch event := response.GetEvent().(type) {
		case *runnerv1.ChatResponse_Text:
			fmt.Println("said", event.Text)
		case *runnerv1.ChatResponse_Tool:
			fmt.Println("tool", event.Tool.GetTool(), event.Tool.GetOutcome())
		case *runnerv1.ChatResponse_Done:
			return event.Done.GetRunId(), nil
		}
	}
	return "", err
}

func listApprovals(ctx context.Context, runs registryv1.RunServiceClient) error {
	for request := (&registryv1.ListApprovalsRequest{PageSize: pageSize}); ; {
		page, err := runs.ListApprovals(ctx, request)
		for _, call := range page.GetCalls() {
			fmt.Println("approval", call.GetId(), call.GetTool())
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return err
		}
	}
}
