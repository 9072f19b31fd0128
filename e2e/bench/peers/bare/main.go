// Bare serves the benchmark's two tools on the official Go SDK, with no token, policy or audit log.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const connections = 16

type arguments struct {
	Account string `json:"account"`
	Limit   int    `json:"limit"`
}

type order struct {
	ID    int    `json:"id"`
	Item  string `json:"item"`
	Total string `json:"total"`
}

func main() { log.Fatal(serve(context.Background())) }

func serve(ctx context.Context) error {
	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	config.MaxConns = connections
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	self := &mcp.Implementation{Name: "shop", Version: "1"}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections, DisableCompression: true}}
	crm, err := mcp.NewClient(self, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: os.Getenv("CRM_URL"), HTTPClient: client}, nil)
	if err != nil {
		return err
	}

	shop := mcp.NewServer(self, nil)
	mcp.AddTool(shop, &mcp.Tool{Name: "list_orders", Description: "List the orders of an account."},
		func(ctx context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
			rows, _ := pool.Query(
				ctx,
				"select id, item, total from orders where account = $1 order by id limit $2",
				args.Account,
				args.Limit,
			)
			orders, err := pgx.CollectRows(rows, pgx.RowToStructByPos[order])
			if err != nil {
				return nil, nil, err
			}
			text, err := json.Marshal(orders)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, nil, err
		})
	mcp.AddTool(shop, &mcp.Tool{Name: "find_contacts", Description: "Find the contacts of an account."},
		func(ctx context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
			result, err := crm.CallTool(ctx, &mcp.CallToolParams{Name: "find_contacts", Arguments: args})
			return result, nil, err
		})

	handlers := map[bool]http.Handler{}
	for _, stateless := range []bool{true, false} {
		handlers[stateless] = mcp.NewStreamableHTTPHandler(
			func(*http.Request) *mcp.Server { return shop },
			&mcp.StreamableHTTPOptions{Stateless: stateless, JSONResponse: true},
		)
	}
	return http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[r.Header.Get("Mcp-Protocol-Version") >= "2026"].ServeHTTP(w, r)
	}))
}
