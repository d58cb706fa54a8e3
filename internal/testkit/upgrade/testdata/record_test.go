// Package record fills a database through the programs of the release that it is compiled in. The script record runs it.
package record

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/pgtest"
	"github.com/sluice/sluice/internal/sluicetest"
)

var out = flag.String("out", "", "the directory to write to")

func TestMain(m *testing.M) { os.Exit(sluicetest.Main(m)) }

const (
	oldSecret = "whsec_b2xkIHNlY3JldCBvZiB0aGUgdXBncmFkZSB0ZXN0"
	newSecret = "whsec_bmV3IHNlY3JldCBvZiB0aGUgdXBncmFkZSB0ZXN0"

	// These are the grants of docs/guides/database.md and docs/reference/budgets.md.
	grants = `
		create role sluice_service; create role app;
		grant usage on schema sluice to sluice_service, app;
		grant select, insert, update, delete on all tables in schema sluice to sluice_service;
		revoke insert, update, delete on sluice.migrations from sluice_service;
		grant usage on all sequences in schema sluice to sluice_service;
		grant execute on all functions in schema sluice to sluice_service;
		alter default privileges in schema sluice grant select, insert, update, delete on tables to sluice_service;
		alter default privileges in schema sluice grant usage on sequences to sluice_service;
		alter default privileges in schema sluice grant execute on functions to sluice_service;
		grant execute on function sluice.enqueue, sluice.admit to app;`
)

// recording is described in ../release_test.go.
type recording struct {
	At               time.Time
	Host             string
	Secrets          []string
	Config, Document string
	Jobs, Specs      map[string]string
	Answers          map[string]json.RawMessage
	Bodies           map[string][]byte
	Sent             map[string]sent
}

type sent struct {
	Method, URI string
	Header      http.Header
}

type recorder struct {
	*sluicetest.Cluster
	recording
	t   *testing.T
	app *sluicetest.Receiver
}

func TestRecord(t *testing.T) {
	app := sluicetest.NewReceiver(t, respond)
	r := &recorder{t: t, app: app, recording: recording{
		Host: strings.TrimPrefix(app.URL, "http://"), Secrets: []string{oldSecret, newSecret},
		// The database has this text's digest, so the test can't move its URL. It gets no job.
		Config: `{"targets": {"Configured": {"url": "http://localhost/configured", "concurrency": 3}}}`,
		Document: fmt.Sprintf(`{"targets": {"Declared": {"url": "%s/declared", "headers": {"X-Key": "declared secret"}}},
			"schedules": {"Weekly": {"cron": "@every 7d", "job": {"target": "Declared", "body": {"b": 1,  "a": 2}}}},
			"budgets": {"Exports": {"match": {"application_name": "exporter"}, "max_duration": "10m"}}}`, app.URL),
		Jobs: map[string]string{}, Specs: map[string]string{}, Answers: map[string]json.RawMessage{}, Bodies: map[string][]byte{}, Sent: map[string]sent{},
	}}
	r.Cluster = sluicetest.ExecOn(t, pgtest.Database(t), "SLUICE_MAX_BODY=2MiB", "SLUICE_CONFIG="+r.Config, "SLUICE_CONFIG_REVISION=7")
	r.Execute(grants)
	r.declare()

	dispatcher := r.DispatcherProcess()
	r.finishSome()
	r.startSome()
	dispatcher.Signal(syscall.SIGKILL)
	r.AwaitCount(0, "select count(*) from sluice.dispatchers where expires_at > now()")
	r.leaveSomeWaiting()
	r.write()
}

func respond(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/hang", "/ordered/hang":
		<-r.Context().Done()
	case "/fail", "/ordered/fail":
		http.Error(w, "no such order: Zoë", http.StatusInternalServerError)
	case "/gone":
		w.WriteHeader(http.StatusGone)
		w.Write([]byte{0, 0xff, 0xfe})
	case "/busy":
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	case "/down":
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		fmt.Fprint(w, "done")
	}
}

func (r *recorder) declare() {
	url := r.app.URL
	r.Target("alerts", url+"/alerts", "")
	r.Target("ep_2aBcDe", url+"/customer", `"headers": {"Authorization": "Bearer customer secret", "shopToken": "shop secret"}, "secret": "`+oldSecret+`",
		"allow_overrides": true, "timeout": "1h", "concurrency": 20, "concurrency_per_replica": 10, "on_dead": "alerts",
		"retry": {"max_attempts": 7, "min_backoff": "1d", "max_backoff": "2d", "give_up_on": [404, 410]}, "breaker": {"give_up_after": "5d"}`)
	r.Call(200, "POST", "/v1/targets/ep_2aBcDe/secret/rotate", `{"overlap": "24h", "secret": "`+newSecret+`"}`)
	r.Target("ordered", url+"/ordered", `"allow_overrides": true, "timeout": "1h", "per_key": {"ordered": true}, "retry": {"min_backoff": "10s"}`)
	r.Target("limited", url+"/limited", `"method": "PUT", "concurrency": "unlimited", "breaker": false,
		"rate": {"limit": 100, "burst": 5}, "per_key": {"concurrency": 2, "rate": {"limit": 1, "per": "1h"}}`)
	r.Target("paused", url+"/paused", "")
	r.Call(200, "POST", "/v1/targets/paused/pause", "")
	r.Target("busy", url+"/busy", "")
	r.Target("down", url+"/down", `"concurrency": 1`)
	r.Target("deleted", url+"/deleted", "")
	r.Call(200, "POST", "/v1/apply", r.Document)
	r.Call(200, "PATCH", "/v1/targets/configured", `{"concurrency": 4}`)

	r.Call(201, "PUT", "/v1/schedules/Often", `{"cron": "@every 10s",
		"job": {"target": "alerts", "body": {"tick":  true}, "headers": {"X-Key": "schedule secret"}, "key": "ticks", "priority": 3}}`)
	r.Call(201, "PUT", "/v1/schedules/nightly", `{"cron": "30 2 * * mon-fri", "timezone": "Europe/Oslo", "paused": true, "job": {"target": "alerts", "body_text": "night"}}`)
	r.Call(201, "PUT", "/v1/budgets/Reports", `{"match": {"tags": {"action": "report"}}, "max_concurrent": 2, "max_duration": "1s", "mode": "enforce"}`)
}

func (r *recorder) enqueue(label, spec string) string {
	r.Jobs[label], r.Specs[label] = r.Enqueue(spec), spec
	return r.Jobs[label]
}

// enqueueKinds makes one job of each form, with labels that begin with prefix.
func (r *recorder) enqueueKinds(prefix string) {
	for kind, fields := range map[string]string{
		"json":     `"body": { "name":"Zoë",  "n": 1.0 }, "priority": -5, "key": "Tenant 7", "max_attempts": 3, "headers": {"X-Job": "job secret"}`,
		"text":     `"body_text": "tab\tand\\slash\r\n", "url": "/other?a=1&b=%2F", "method": "PATCH"`,
		"bytes":    `"body_base64": "AP8KXA==", "content_type": "image/png"`,
		"empty":    `"method": "GET"`,
		"callback": `"body": 1, "key": "k", "on_success": "alerts"`,
	} {
		r.enqueue(prefix+kind, fmt.Sprintf(`{"target": "EP_2abcde", "idempotency_key": %q, %s}`, prefix+kind, fields))
	}
	r.enqueue(prefix+"automatic", `{"url": "`+r.app.URL+`/automatic?x=1", "body": [1, 2]}`)
	r.Jobs[prefix+"raw"] = sluicetest.Decode[struct{ ID string }](r.t, r.Call(202, "POST", "/v1/targets/ep_2aBcDe/jobs", "a,b\r\n",
		"Content-Type", "text/csv", "traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")).ID
	var id string
	r.check(r.DB.QueryRow(r.t.Context(), `select sluice.enqueue('ep_2aBcDe', '{"order": 42}', idempotency_key => $1)`, prefix+"sql").Scan(&id))
	r.Jobs[prefix+"sql"] = id
}

func (r *recorder) finishSome() {
	r.enqueueKinds("succeeded ")
	for _, id := range r.Jobs {
		r.Await(id, "succeeded")
	}
	r.Await(r.enqueue("child", `{"target": "alerts", "parent": "`+r.Jobs["succeeded json"]+`"}`), "succeeded")
	r.Await(r.enqueue("dead at once", `{"target": "ep_2aBcDe", "url": "/gone", "body": 2}`), "dead")
	replayed := r.enqueue("dead twice", `{"target": "ep_2aBcDe", "url": "/fail", "max_attempts": 1, "idempotency_key": "dead twice"}`)
	r.Await(replayed, "dead")
	r.Call(200, "POST", "/v1/jobs/"+replayed+"/retry", "")
	r.Await(replayed, "dead")
	r.Call(200, "POST", "/v1/jobs/"+r.enqueue("canceled", `{"target": "ep_2aBcDe", "delay": "7d", "body": 3}`)+"/cancel", "")
	r.enqueue("orphan", `{"target": "deleted", "delay": "7d"}`)
	r.Call(204, "DELETE", "/v1/targets/deleted?force=true", "")
	r.Await(r.enqueue("within its rate", `{"target": "limited", "key": "hourly"}`), "succeeded")

	pgtest.Eventually(r.t, "the budget to cancel a report", func() bool {
		_, err := r.DB.Exec(r.t.Context(), "/*action='report'*/ select pg_sleep(5)")
		return err != nil
	})
	r.AwaitCount(1, "select count(*) from sluice.timers where last_job is not null")
}

// startSome leaves requests open, and jobs waiting for their next attempt.
func (r *recorder) startSome() {
	r.enqueue("retrying", `{"target": "ep_2aBcDe", "url": "/fail", "body": 4}`)
	r.enqueue("held", `{"target": "busy"}`)
	for i := range 12 {
		r.enqueue(fmt.Sprint("down ", i), `{"target": "down"}`)
	}
	r.AwaitCount(1, "select count(*) from sluice.shares where outage is not null")

	r.enqueue("running", `{"target": "ep_2aBcDe", "url": "/hang", "body": 5}`)
	r.enqueue("canceled while running", `{"target": "ep_2aBcDe", "url": "/hang"}`)
	// The first job of one key is running, and of the other retrying. Priority must not let a later job pass.
	for i := range 4 {
		for _, key := range []string{"hang", "fail"} {
			r.enqueue(fmt.Sprint("ordered ", key, " ", i), fmt.Sprintf(`{"target": "ordered", "url": "/ordered/%s", "key": %[1]q, "priority": %d, "body": %[2]d}`, key, i))
		}
	}
	r.app.AwaitOpen(3)
	for _, label := range []string{"retrying", "held", "ordered fail 0"} {
		r.Await(r.Jobs[label], "scheduled")
	}
	r.Call(200, "POST", "/v1/jobs/"+r.Jobs["canceled while running"]+"/cancel", "")
}

func (r *recorder) leaveSomeWaiting() {
	r.enqueueKinds("waiting ")
	r.enqueue("delayed", `{"target": "ep_2aBcDe", "delay": "30d", "body": 6}`)
	r.enqueue("paused", `{"target": "paused"}`)
	r.enqueue("behind a hold", `{"target": "busy"}`)
	r.enqueue("over its rate", `{"target": "limited", "key": "hourly"}`)
	r.Call(200, "POST", "/v1/apply?owner=team", `{"targets": {"retiring": {"url": "`+r.app.URL+`/retiring"}}}`)
	r.enqueue("retiring", `{"target": "retiring"}`)
	r.Call(200, "POST", "/v1/apply?owner=team", `{"targets": {}}`)
	r.Target("google", r.app.URL, `"auth": {"type": "google_oidc", "audience": "mailer"}, "public_only": true`)
	r.Target("aws", r.app.URL, `"auth": {"type": "aws_sigv4", "region": "eu-north-1"}, "public_only": true`)
}

// ask records an answer. If that is a list, it returns the items.
func (r *recorder) ask(path string) []struct{ ID, Name string } {
	answer := r.Call(200, "GET", path, "")
	r.Answers[path] = json.RawMessage(answer.Body)
	return sluicetest.Decode[struct{ Items []struct{ ID, Name string } }](r.t, answer).Items
}

func (r *recorder) write() {
	for _, j := range r.ask("/v1/jobs?limit=1000") {
		r.ask("/v1/jobs/" + j.ID)
		r.Bodies[j.ID] = []byte(r.Call(200, "GET", "/v1/jobs/"+j.ID+"/body", "").Body)
	}
	for _, filter := range []string{
		"state=scheduled", "state=running", "state=dead", "state=canceled", "state=succeeded&target=ep_2aBcDe", "state=ready&target=ordered&key=hang",
		"parent=" + r.Jobs["succeeded json"], "parent=" + r.Jobs["dead twice"],
	} {
		r.ask("/v1/jobs?" + filter)
	}
	for _, target := range r.ask("/v1/targets") {
		r.ask("/v1/targets/" + target.Name + "/secret")
	}
	for _, path := range []string{"targets/ep_2aBcDe", "schedules", "schedules/Often", "budgets", "budgets/Reports/actions"} {
		r.ask("/v1/" + path)
	}

	for _, d := range r.app.Deliveries() {
		for _, name := range []string{"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature", "Sluice-Attempt", "User-Agent"} {
			d.Header.Del(name)
		}
		r.Sent[d.ID] = sent{d.Method, d.URI, d.Header}
	}
	for label, id := range r.Jobs {
		if kind, ok := strings.CutPrefix(label, "waiting "); ok {
			r.Sent[id] = r.Sent[r.Jobs["succeeded "+kind]]
		}
	}

	dump, err := exec.Command(filepath.Join(pgtest.BinDir(r.t), "pg_dump"), "--schema=sluice", "--no-owner", "--dbname", r.DatabaseURL).Output()
	r.check(err)
	if !strings.Contains(string(dump), "Dumped by pg_dump version 15.") {
		r.t.Fatal("set SLUICE_PG_BIN to the programs of PostgreSQL 15")
	}
	// The role that loads the dump owns it, and its psql may be older than \restrict.
	dump = regexp.MustCompile(`(?m) FOR ROLE postgres|^\\(un)?restrict .*\n|^--\n-- .*Name: .*\n--\n\n`).ReplaceAll(dump, nil)
	r.At = time.Now().UTC()
	text, err := json.MarshalIndent(r.recording, "", " ")
	r.check(err)
	r.check(os.WriteFile(filepath.Join(*out, "database.sql"), dump, 0o644))
	r.check(os.WriteFile(filepath.Join(*out, "recording.json"), append(text, '\n'), 0o644))
}

func (r *recorder) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
