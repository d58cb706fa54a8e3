package sql_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// application is a database that has Sluice's schema and the target "email", which no test calls.
type application struct {
	*sluicetest.Cluster
	t *testing.T
}

func newApplication(t *testing.T, env ...string) application {
	t.Helper()
	return newApplicationOn(t, pgtest.Installed(t), env...)
}

func newApplicationOn(t *testing.T, databaseURL string, env ...string) application {
	t.Helper()
	a := application{sluicetest.NewOn(t, databaseURL, env...), t}
	a.Target("email", "https://app.example.com/jobs/email", "")
	return a
}

func (a application) wantJobs(want int) {
	a.t.Helper()
	for _, table := range []string{"jobs", "queue"} {
		if got := a.Count("select count(*) from sluice." + table); got != want {
			a.t.Errorf("sluice.%s has %d rows, want %d", table, got, want)
		}
	}
}

func (a application) wantBody(id, body, contentType string) {
	a.t.Helper()
	got := a.Call(http.StatusOK, http.MethodGet, "/v1/jobs/"+id+"/body", "")
	if got.Body != body || got.Header.Get("Content-Type") != contentType {
		a.t.Errorf("got the body %q as %s, want %q as %s", got.Body, got.Header.Get("Content-Type"), body, contentType)
	}
}

// caller is one of an application's connections.
type caller struct {
	*pgx.Conn
	t *testing.T
}

// connect opens a connection and runs setup on it. These tests set up their own sessions and roles,
// so it is the superuser's. The function still runs as the profile's role, which owns it.
func (a application) connect(setup string) caller {
	a.t.Helper()
	conn, err := pgx.Connect(a.t.Context(), pgtest.Admin(a.DatabaseURL))
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { conn.Close(context.WithoutCancel(a.t.Context())) })
	c := caller{conn, a.t}
	c.run(setup)
	return c
}

func (c caller) run(statements string) {
	c.t.Helper()
	if _, err := c.Exec(c.t.Context(), statements); err != nil {
		c.t.Fatalf("%s: %v", statements, err)
	}
}

func (c caller) text(query string, params ...any) (value string) {
	c.t.Helper()
	if err := c.QueryRow(c.t.Context(), query, params...).Scan(&value); err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	return value
}

func (c caller) enqueue(arguments string, params ...any) (id string) {
	c.t.Helper()
	return c.text("select sluice.enqueue("+arguments+")", params...)
}

// fails checks a statement's SQLSTATE and how its message begins.
func (c caller) fails(statement, code, message string) {
	c.t.Helper()
	_, err := c.Exec(c.t.Context(), statement)
	if got, ok := errors.AsType[*pgconn.PgError](err); !ok || got.Code != code || !strings.HasPrefix(got.Message, message) {
		c.t.Errorf("%s:\n got %v\nwant %s (SQLSTATE %s)", statement, err, message, code)
	}
}

func TestEnqueueTakesABodyOfAnyTextOrJSONType(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connect("")
	const written, jsonType = `{"b":1,  "a":2,"a":"é<&>"}`, "application/json"
	for _, tt := range []struct{ arguments, body, contentType string }{
		{`body => '` + written + `'`, written, jsonType},
		{`body => '` + written + `'::text`, written, jsonType},
		{`body => '` + written + `'::varchar(99)`, written, jsonType},
		{`body => '` + written + `'::json`, written, jsonType},
		{`body => '` + written + `'::jsonb`, `{"a": "é<&>", "b": 1}`, jsonType},
		{`'"\u0000"'`, `"\u0000"`, jsonType},
		{`body => 'null'::jsonb`, `null`, jsonType},
		{`body => 3889108265204450031`, `3889108265204450031`, jsonType},
		{`body => true`, `true`, jsonType},
		{`body => 'a,b', content_type => 'text/csv'`, `a,b`, "text/csv"},
		{`body_bytes => '\x00ff'`, "\x00\xff", "application/octet-stream"},
		{`body => null, body_bytes => '\x89', content_type => 'image/png'`, "\x89", "image/png"},
		{`body => null::jsonb`, "", "application/octet-stream"},
	} {
		a.wantBody(c.enqueue("'email', "+tt.arguments), tt.body, tt.contentType)
	}
	// Drivers leave a parameter's type to the server, with or without asking for it first, or paste a literal.
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		id := c.enqueue("target => $1, body => $2, delay => $3, priority => $4, headers => $5",
			mode, "email", written, "5 minutes", 1, `{"A": "b"}`)
		a.wantBody(id, written, jsonType)
	}
}

func TestEnqueueStoresEveryArgument(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	a.Call(http.StatusOK, http.MethodPatch, "/v1/targets/email", `{"allow_overrides": true}`)
	c := a.connect("")
	tomorrow := time.Now().Add(24 * time.Hour).Truncate(time.Second)
	parent := c.enqueue(`'EMAIL', run_at => $1, headers => 'null'`, tomorrow)
	if j := a.Job(parent); j.Target != "email" || !j.RunAt.Equal(tomorrow) {
		t.Errorf("got a job for %s at %v", j.Target, j.RunAt)
	}
	j := a.Job(c.enqueue(`target => 'email', url => '/a', method => 'put', headers => '{"A": "b"}', delay => interval '5 minutes',
		priority => 7::smallint, key => 'k'::varchar, idempotency_key => 'i', max_attempts => 3::bigint, parent => $1`, parent))
	got := fmt.Sprintln(j.State, *j.URL, *j.Method, j.Headers, j.RunAt.Sub(j.CreatedAt),
		j.Priority, *j.Key, *j.IdempotencyKey, *j.MaxAttempts, *j.Parent)
	if want := "scheduled /a PUT map[A:***] 5m0s 7 k i 3 " + parent + "\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	j = a.Job(c.enqueue(`url => 'https://example.com/a', run_at => '-infinity'`))
	if j.Target != "auto:https:example.com" || !j.NextAttemptAt.Equal(j.CreatedAt) {
		t.Errorf("got a job for %s, made at %v and due at %v", j.Target, j.CreatedAt, j.NextAttemptAt)
	}
}

func TestEnqueueRaisesItsDocumentedStates(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connect("")
	first := c.enqueue(`'email', '[1]', idempotency_key => 'k'`)
	if again, overHTTP := c.enqueue(`'email', '[1]'::jsonb, idempotency_key => 'k'`),
		a.Enqueue(`{"target": "email", "body": [1], "idempotency_key": "k"}`); again != first || overHTTP != first {
		t.Errorf("repeats of %s got %s and %s", first, again, overHTTP)
	}
	for _, tt := range []struct{ arguments, code, message string }{
		{``, "22023", "target, url: give one of them"},
		{`'nobody'`, "23503", `target: there is no target "nobody"`},
		{`'email', '[2]', idempotency_key => 'k'`, "23505", `idempotency_key: "k" was used for a job with another url, method or body`},
		{`'email', 'hello'`, "22023", "body: is not JSON; set content_type to send other text"},
		{`'email', ''`, "22023", "body: is not JSON"},
		{`'email', repeat('[', 500000)`, "22023", "body: is not JSON"},
		{`'email', '\x00'::bytea`, "22023", "body: is of type bytea; pass it as body_bytes"},
		{`'email', array[1]`, "22023", "body: is of type integer[]; pass text or JSON"},
		{`'email', row(1, 2)`, "22023", "body: is of type record; pass text or JSON"},
		{`'email', '1', body_bytes => ''`, "22023", "body, body_bytes: give one of them, not both"},
		{`'email', content_type => ''`, "22023", "content_type: must be 1 to 255 printable ASCII characters"},
		{`url => 'example.com'`, "22023", "url: must begin with http:// or https://"},
		{`'email', method => 'PUT'`, "22023", `method: target "email" does not allow overrides`},
		{`'email', headers => '[]'`, "22023", "headers: must be an object"},
		{`'email', headers => '{"A": null}'`, "22023", `headers: the value of "A" must be a string`},
		{`'email', delay => '-1 second'`, "22023", "delay: must not be negative"},
		{`'email', delay => '11 years'`, "22023", "delay: must be at most 10 years"},
		{`'email', run_at => 'infinity'`, "22023", "run_at: must be at most 10 years ahead"},
		{`'email', delay => '1s', run_at => now()`, "22023", "delay, run_at: give one of them, not both"},
		{`'email', priority => 9223372036854775807`, "22023", "priority: 9223372036854775807 is not between -100 and 100"},
		{`'email', max_attempts => 10001`, "22023", "max_attempts: 10001 is not between 1 and 10000"},
		{`'email', key => repeat('é', 128)`, "22023", "key: is longer than 255 bytes"},
		{`'email', idempotency_key => ''`, "22023", "idempotency_key: is empty"},
		{`'email', parent => '1'`, "22023", `parent: "1" is not a job id`},
		{`'email', on_success => 'nobody'`, "23503", `on_success: there is no target "nobody"`},
		{`'email', on_success => 'email', on_dead => 'auto:https:example.com'`, "22023", "on_dead: can't be an automatic target"},
	} {
		c.fails("select sluice.enqueue("+tt.arguments+")", tt.code, tt.message)
	}
	a.wantJobs(1)
}

func TestEnqueueUsesTheBodyLimitThatAnAPILastStored(t *testing.T) {
	t.Parallel()
	a := newApplication(t, "SLUICE_MAX_BODY=10")
	c := a.connect("")
	c.enqueue(`'email', '"éééé"'`)
	for _, body := range []string{`'"éééé!"'`, `body_bytes => '12345678901'`} {
		c.fails("select sluice.enqueue('email', "+body+")", "22023", "body: is 11 bytes, over the limit of 10 (SLUICE_MAX_BODY)")
	}
	sluicetest.NewOn(t, a.DatabaseURL, "SLUICE_MAX_BODY=11")
	c.enqueue(`'email', '"éééé!"'`)
}
