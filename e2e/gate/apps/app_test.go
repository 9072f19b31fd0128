package apps

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A shop is the team's app. The test binary plays it, and the "how" of a request says how it behaves.
type shop struct {
	pool         *pgxpool.Pool
	calls, queue atomic.Int64
}

func (s *shop) credit() error {
	_, err := s.pool.Exec(context.Background(), "insert into credits (amount) values ($1)", 5)
	return err
}

func pay(url string) error {
	response, err := http.Post(url, "application/json", strings.NewReader(`{"amount": 5}`))
	if err == nil {
		err = response.Body.Close()
	}
	return err
}

func (s *shop) do(how string) (string, error) {
	log.Println("asked to", how, "with", os.Getenv("SHOP_KEY"))
	switch verb, address, _ := strings.Cut(how, " "); verb {
	case "credit":
		return "done", s.credit()
	case "credit-and-take-back":
		_ = s.credit()
		_, err := s.pool.Exec(context.Background(), "delete from credits")
		return "done", err
	case "pay-twice":
		_ = pay(address)
		fallthrough
	case "pay":
		return "done", pay(address)
	case "later":
		s.queue.Add(1)
		time.AfterFunc(300*time.Millisecond, func() { _ = s.credit(); s.queue.Add(-1) })
	case "notify":
		_, err := s.pool.Exec(context.Background(), "notify jobs")
		return "done", err
	case "notify-quietly":
		conn, err := s.pool.Acquire(context.Background())
		if err != nil {
			return "", err
		}
		defer conn.Release()
		_, _ = conn.Exec(context.Background(), "set client_min_messages = warning")
		_, err = conn.Exec(context.Background(), "notify jobs")
		return "done", err
	case "hang":
		tx, err := s.pool.Begin(context.Background())
		if err == nil {
			_, err = tx.Exec(context.Background(), "insert into credits (amount) values (5)")
		}
		return "done", err
	case "sqlite":
		return "done", os.WriteFile("data/dev.sqlite3", []byte("written"), 0o600)
	case "crash":
		os.Exit(7)
	case "fail":
		return "", os.ErrInvalid
	case "tcp", "unix":
		if conn, err := net.Dial(verb, address); err == nil {
			return "reached", conn.Close()
		}
		return "shut out", nil
	case "count":
		return fmt.Sprint("call ", s.calls.Add(1)), nil
	case "companion":
		return "done", pay("http://127.0.0.1:" + os.Getenv("CACHE_PORT") + "/do?how=count")
	}
	return "done", nil
}

func appMain(mode string) {
	pool, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	s := &shop{pool: pool}
	if path := os.Getenv("STARTS"); path != "" {
		starts, _ := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		_, _ = starts.WriteString("+")
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	type input struct {
		How string `json:"how"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "do", Description: "Does it."},
		func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			text, err := s.do(in.How)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	switch mode {
	case "stdio":
		log.Fatal(server.Run(context.Background(), &mcp.StdioTransport{}))
	case "reset":
		if err := pay("http://127.0.0.1:" + os.Getenv("PORT") + "/reset"); err != nil {
			log.Fatal(err)
		}
		return
	case "writes-at-start":
		_ = s.credit()
	}
	http.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/reset", func(http.ResponseWriter, *http.Request) { s.calls.Store(0) })
	http.HandleFunc("/idle", func(w http.ResponseWriter, _ *http.Request) {
		if s.queue.Load() > 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("/do", func(w http.ResponseWriter, r *http.Request) {
		text, err := s.do(r.FormValue("how"))
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		} else if r.FormValue("how") == "unavailable" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprint(w, text)
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
