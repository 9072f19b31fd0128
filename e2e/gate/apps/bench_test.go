package apps

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const (
	few, lots = 200, 1200
	orders    = "insert into shop_order (item, cents, status) select 'Mug', 900, 'paid' from generate_series(1, 1200);"
)

// A bareShop runs the example with no Shipyard.
type bareShop struct {
	b                     *testing.B
	dir, server, payments string
}

func (s *bareShop) url(database string) string {
	address, _ := url.Parse(s.server)
	address.Path = "/" + database
	return address.String()
}

func (s *bareShop) sql(database, sql string) error {
	conn, err := pgx.Connect(s.b.Context(), s.url(database))
	if err != nil {
		return err
	}
	defer conn.Close(s.b.Context())
	_, err = conn.Exec(s.b.Context(), sql)
	return err
}

// refund starts the app on a new clone, and times the refunds alone. The app takes over a listening socket,
// so no time goes to polling.
func (s *bareShop) refund(clone string, count int) (took time.Duration, err error) {
	if err := s.sql("postgres", "create database "+clone+" template shop"); err != nil {
		return 0, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	socket, _ := listener.File()
	defer socket.Close()
	app := exec.Command(".venv/bin/gunicorn", "shop.wsgi", "--bind", "fd://3")
	app.Dir, app.ExtraFiles, app.SysProcAttr = s.dir, []*os.File{socket}, &syscall.SysProcAttr{Setpgid: true}
	app.Env = []string{"DATABASE_URL=" + s.url(clone), "PAYMENTS_URL=" + s.payments, "HOME=" + s.dir}
	if err := app.Start(); err != nil {
		return 0, err
	}
	defer func() { _, _ = syscall.Kill(-app.Process.Pid, syscall.SIGKILL), app.Wait() }()
	var start time.Time
	for order := 1; order <= count; order++ {
		response, err := http.Post(fmt.Sprintf("http://%s/orders/%d/refund", listener.Addr(), order), "", nil)
		if err != nil {
			return 0, err
		}
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); !strings.Contains(string(body), "900") {
			return 0, fmt.Errorf("the shop answered %s", body)
		}
		if order == 1 {
			start = time.Now()
		}
	}
	return time.Since(start), s.sql("postgres", "drop database "+clone+" with (force)")
}

func gateShop(b *testing.B, dir string, scenarios int, variables ...string) time.Duration {
	file := "-- agents/by-api/scenarios/refunds.yaml --\n"
	for order := 1; order <= scenarios; order++ {
		file += fmt.Sprintf(`- {name: order %d, conversation: [{user: Refund it.}],
  reference: {calls: [{tool: api.refund_order, args: {order_id: %[1]d}}], reply: Done.},
  assert: [{table: shop_refund, change: inserted, where: {order_id: %[1]d}, count: 1}, {requested: {body: {order: %[1]d}}}]}
`, order)
	}
	harness.Write(b, dir, file)
	start := time.Now()
	harness.Run(b, dir, append(variables, "gate", "by-api", "--model", "dummy/reference")...).
		Want(b, 0, fmt.Sprint(scenarios, " passed"))
	return time.Since(start)
}

// BenchmarkWarmApp compares a gate with starting the app on a new clone for each scenario, on all cores.
// What Shipyard adds is the cost of one more attempt on one app, less that of the bare request.
func BenchmarkWarmApp(b *testing.B) {
	if harness.OnlyOffline(b, func() { installShop(b) }) {
		return
	}
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id": "re_1"}`)
	}))
	defer payments.Close()
	dir := copyShop(b)
	harness.Write(b, dir, "-- seed.sql --\n"+orders)
	replaceIn(
		b,
		filepath.Join(dir, "shipyard.yaml"),
		"ready: /healthz",
		"ready: /healthz\n    env: [PAYMENTS_URL=http://pay.example]",
	)
	shop := &bareShop{b, dir, pgtest.URL(b), payments.URL}
	schema, err := os.ReadFile(filepath.Join(dir, "schema.sql"))
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(err)
	must(shop.sql("postgres", "create database shop"))
	must(shop.sql("shop", string(schema)+orders))

	gateShop(b, dir, 1) // It builds the template, as the line above did for the other side.
	warm := gateShop(b, dir, few)
	var starts errgroup.Group
	starts.SetLimit(runtime.NumCPU())
	start := time.Now()
	for i := range few {
		starts.Go(func() error {
			_, err := shop.refund(fmt.Sprint("clone", i), 1)
			return err
		})
	}
	must(starts.Wait())
	fresh := time.Since(start)

	bare, err := shop.refund("busy", lots-few+1)
	must(err)
	more := gateShop(b, dir, lots, "SHIPYARD_MAX_APPS=1") - gateShop(b, dir, few, "SHIPYARD_MAX_APPS=1")
	b.ReportMetric(warm.Seconds(), "s-gate")
	b.ReportMetric(fresh.Seconds(), "s-fresh")
	b.ReportMetric(float64(fresh)/float64(warm), "times-as-fast")
	b.ReportMetric(bare.Seconds()*1000/(lots-few), "ms-bare-request")
	b.ReportMetric((more-bare).Seconds()*1000/(lots-few), "ms-added")
}
