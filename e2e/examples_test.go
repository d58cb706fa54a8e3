package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// The python3 that comes first on PATH may not be the one that the system's Django is for.
const python = `$(for p in python3 /usr/bin/python3; do $p -c 'import django' 2>/dev/null && echo $p && break; done | grep . || echo python3)`

// save writes a program's file. A Go program is built with this module's dependencies.
func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheManualsReceiversTakeSluicesJobsAndNoOthers(t *testing.T) {
	t.Parallel()
	for language, program := range map[string]struct{ file, run string }{
		"go": {"main.go", "go run"}, "js": {"main.mjs", "node"}, "python": {"main.py", "python3 -u"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := sluicetest.New(t)
			c.Target("t", "https://app.example.com", `"retry": {"max_attempts": 1}`)
			secret := sluicetest.Decode[struct{ Secret string }](t, c.Call(http.StatusOK, http.MethodGet, "/v1/targets/t/secret", "")).Secret
			source, port := blockWith(t, "docs/guides/receiving.md", language, "WEBHOOK_SECRET"), sluicetest.ReservePort(t)
			receiver := inTerminal(t, "", program.run+" "+save(t, program.file, source), "WEBHOOK_SECRET="+secret, "PORT="+port)
			receiver.await("the receiver to listen", func() bool {
				conn, err := net.Dial("tcp", "127.0.0.1:"+port)
				return err == nil && conn.Close() == nil
			})
			url := "http://127.0.0.1:" + port
			c.Call(http.StatusOK, http.MethodPatch, "/v1/targets/t", `{"url": "`+url+`"}`)

			// The receiver's secret is now the second of two that sign, and the body is not as a parser would write it.
			c.Call(http.StatusOK, http.MethodPost, "/v1/targets/t/secret/rotate", "")
			id := c.Enqueue(`{"target": "t", "body": { "name":"Zoë",  "n": 1.0 }}`)
			c.Dispatcher()
			c.Await(id, "succeeded")
			receiver.wanted = []string{"listening on ", "handled " + id}

			hook, err := standardwebhooks.NewWebhook(secret)
			if err != nil {
				t.Fatal(err)
			}
			signed := func(at time.Time) http.Header {
				signature, _ := hook.Sign("job_x", at, []byte("{}")) // The first case shows that it signed.
				return http.Header{
					"Webhook-Id": {"job_x"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature},
				}
			}
			with := func(name, value string) http.Header {
				header := signed(time.Now())
				header.Set(name, value)
				return header
			}
			for name, request := range map[string]struct {
				header http.Header
				body   string
				want   int
			}{
				"a true request": {signed(time.Now()), "{}", 204}, "another body": {signed(time.Now()), "{ }", 401},
				"an old one": {signed(time.Now().Add(-time.Hour)), "{}", 401}, "no headers": {http.Header{}, "{}", 401},
				"another id": {with("Webhook-Id", "job_y"), "{}", 401}, "no time": {with("Webhook-Timestamp", "soon"), "{}", 401},
				"a short signature": {with("Webhook-Signature", "v1,é"), "{}", 401},
			} {
				r, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(request.body)) // Do refuses what this does.
				r.Header, r.Close = request.header, true
				response, err := http.DefaultClient.Do(r)
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				response.Body.Close()
				if response.StatusCode != request.want {
					t.Errorf("%s: got %d, want %d", name, response.StatusCode, request.want)
				}
			}
		})
	}
}

// Each program places an order for customer 7, and then one for a customer whom the commit finds missing.
var orderPrograms = map[string]struct{ file, run, before, after string }{
	"go": {"main.go", "go run", `package main
import ("context"; "fmt"; "os"; "github.com/jackc/pgx/v5"; "github.com/jackc/pgx/v5/pgxpool")
`, `func main() {
	pool, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	fmt.Println(err, placeOrder(context.Background(), pool, 7), placeOrder(context.Background(), pool, 8))
}`},
	"python": {"main.py", python, `import os, urllib.parse, django, django.conf
url = urllib.parse.urlparse(os.environ["DATABASE_URL"])
django.conf.settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql",
    "NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}})
django.setup()
from django.db import models
class Order(models.Model):
    customer_id = models.BigIntegerField()
    class Meta:
        app_label, db_table = "shop", "orders"
`, `place_order(7)
try:
    place_order(8)
except django.db.IntegrityError as error:
    print(error)`},
	"ruby": {"main.rb", "ruby", `require "active_record"
require "active_support/json"
ActiveRecord::Base.establish_connection(ENV["DATABASE_URL"])
class Order < ActiveRecord::Base; end
`, `place_order(7)
begin
  place_order(8)
rescue ActiveRecord::InvalidForeignKey => error
  puts error
end`},
}

func TestTheManualsTransactionsCommitTheirJobsWithTheirOrders(t *testing.T) {
	t.Parallel()
	for language, program := range orderPrograms {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := sluicetest.New(t)
			c.Execute(application)
			c.Target("email", "https://app.example.com", "")
			file := save(t, program.file, program.before+blockWith(t, "docs/guides/transactions.md", language, "sluice.enqueue")+program.after)
			out := shell(t, "", program.run+" "+file, "DATABASE_URL="+pgtest.Admin(c.DatabaseURL))
			if !strings.Contains(out, "orders_customer_id_fkey") {
				t.Errorf("the second order was not refused: %s", out)
			}
			const matching = `select count(*) from sluice.jobs j join orders o
				on convert_from(body, 'UTF8')::jsonb = jsonb_build_object('order', o.id)
				and idempotency_key = 'order-' || o.id and target = 'email'`
			if all, got := c.Count("select count(*) from sluice.jobs"), c.Count(matching); all != 1 || got != 1 {
				t.Errorf("there are %d jobs, and %d are an order's, want one", all, got)
			}
		})
	}
}
