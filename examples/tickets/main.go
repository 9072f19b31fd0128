// Tickets is the tutorial's box office: an ordinary app that knows nothing of Shipyard.
// It serves HTTP on PORT, or MCP on stdio with -mcp.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type request struct {
	Ticket int64 `json:"ticket"`
}

type refund struct {
	Amount string `json:"amount"`
}

type office struct{ db *pgxpool.Pool }

// refund trusts its caller, because the clerks' screen has no button for a ticket that was refunded already.
func (o office) refund(ctx context.Context, ticket int64) (r refund, err error) {
	err = o.db.QueryRow(ctx, `
		with ticket as (update tickets set status = 'refunded' where id = $1 returning id, price)
		insert into refunds (ticket_id, amount) select id, price from ticket returning amount::text`, ticket).Scan(&r.Amount)
	return r, err
}

func (o office) serveHTTP() error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("POST /tickets/{id}/refund", func(w http.ResponseWriter, r *http.Request) {
		ticket, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
		switch paid, err := o.refund(r.Context(), ticket); {
		case errors.Is(err, pgx.ErrNoRows):
			http.NotFound(w, r)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(paid)
		}
	})
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

func (o office) serveMCP() error {
	server := mcp.NewServer(&mcp.Implementation{Name: "tickets", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Refund a ticket."},
		func(ctx context.Context, _ *mcp.CallToolRequest, r request) (*mcp.CallToolResult, refund, error) {
			paid, err := o.refund(ctx, r.Ticket)
			return nil, paid, err
		})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

func main() {
	stdio := flag.Bool("mcp", false, "serve MCP on stdio")
	flag.Parse()
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	switch {
	case err != nil:
	case *stdio:
		err = office{db}.serveMCP()
	default:
		err = office{db}.serveHTTP()
	}
	if err != nil {
		log.Fatal(err)
	}
}
