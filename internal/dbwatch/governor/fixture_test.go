package governor_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/governor"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	tag = ` /*action='report'*/`
	// slow runs until the test opens the gate.
	slow     = "select pg_catalog.pg_advisory_xact_lock_shared(7)"
	report   = slow + tag
	admit    = "select sluice.admit('b')"
	snapshot = "begin isolation level repeatable read; select 1" + tag
	noHold   = "begin isolation level read committed; select 1" + tag

	tagged    = `"match": {"tags": {"action": "report"}}, `
	one       = tagged + `"max_concurrent": 1, "mode": "enforce"`
	aSecond   = tagged + `"max_duration": 1, "mode": "enforce"`
	canceled  = "57014"
	full      = "55P03"
	completed = ""
)

// site is an API, an application on the same URL, and a governor that moves only when it is told to.
type site struct {
	*sluicetest.Cluster
	t    *testing.T
	g    *governor.Stepped
	log  sluicetest.Output
	gate *session
}

func start(t *testing.T, budget string) *site {
	t.Helper()
	t.Parallel()
	return startOn(t, pgtest.Installed(t), budget)
}

func startOn(t *testing.T, url, budget string) *site {
	t.Helper()
	s := &site{Cluster: sluicetest.NewOn(t, url), t: t}
	s.g = s.governorOn(url)
	s.gate = s.connect(pgtest.Admin(url)).must("select pg_advisory_lock(7)")
	s.put("b", budget)
	return s
}

func (s *site) pool(url string) *pgxpool.Pool {
	s.t.Helper()
	pool, err := db.Open(url, "dispatcher", 2)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(pool.Close)
	return pool
}

func (s *site) governorOn(url string) *governor.Stepped {
	return governor.NewStepped(s.pool(url), slog.New(slog.NewTextHandler(&s.log, nil)))
}

// role makes one, with a name that no other test has, and returns that and its URL.
func (s *site) role(suffix string) (name, url string) {
	name = s.DB.Config().ConnConfig.Database + suffix
	s.Execute("create role " + name + " login password 'secret'")
	return name, pgtest.Admin(s.DatabaseURL) + "&password=secret&user=" + name
}

func (s *site) put(name, budget string) {
	s.t.Helper()
	if answer, err := s.Try(http.MethodPut, "/v1/budgets/"+name, "{"+budget+"}"); err != nil || answer.Status > http.StatusCreated {
		s.t.Fatalf("put %s: %s %v", budget, answer.Body, err)
	}
}

// expire has every transaction outlast max_duration.
func (s *site) expire() { s.Execute("update sluice.budgets set max_duration = '0'") }

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) step(g *governor.Stepped) time.Duration {
	s.t.Helper()
	pause, err := g.Step(s.t.Context())
	s.check(err)
	return pause
}

// govern takes enough steps to act, and to act again where it must not.
func (s *site) govern() {
	s.t.Helper()
	for range 4 {
		s.step(s.g)
	}
}

func (s *site) actions() []governor.Action {
	s.t.Helper()
	return sluicetest.Decode[struct{ Items []governor.Action }](s.t, s.Call(200, http.MethodGet, "/v1/budgets/b/actions?limit=1000", "")).Items
}

// recorded checks the actions of the budget b, in any order.
func (s *site) recorded(want ...string) {
	s.t.Helper()
	var got []string
	for _, a := range s.actions() {
		got = append(got, a.Action+" "+a.Reason+" "+a.Result)
	}
	slices.Sort(got)
	equal(s.t, "actions", strings.Join(got, ", "), strings.Join(slices.Sorted(slices.Values(want)), ", "))
}

func (s *site) status() string {
	s.t.Helper()
	status := sluicetest.Decode[governor.Budget](s.t, s.Call(200, http.MethodGet, "/v1/budgets/b", "")).Status
	if status.Reason == nil {
		return status.State
	}
	return status.State + ": " + *status.Reason
}

// finish opens the gate, and checks that these sessions' statements complete.
func (s *site) finish(survivors ...*session) {
	s.t.Helper()
	s.gate.must("select pg_advisory_unlock(7)")
	for _, survivor := range survivors {
		survivor.ends(completed)
	}
}

// session is one of the application's.
type session struct {
	site *site
	conn *pgconn.PgConn
	done chan error
}

func (s *site) app() *session { return s.connect(s.DatabaseURL) }

func (s *site) connect(url string) *session {
	s.t.Helper()
	conn, err := pgconn.Connect(s.t.Context(), url)
	s.check(err)
	s.t.Cleanup(func() { conn.Conn().Close() })
	return &session{site: s, conn: conn}
}

func (c *session) try(statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return c.conn.Exec(ctx, statements).Close()
}

func (c *session) must(statements string) *session {
	c.site.t.Helper()
	c.site.check(c.try(statements))
	return c
}

func (c *session) fails(code, statements string) {
	c.site.t.Helper()
	equal(c.site.t, statements, db.Code(c.try(statements)), code)
}

const atGate = `select count(*) from pg_locks where objid = 7 and not granted and database = (select oid from pg_database ` +
	`where datname = current_database())`

// run returns once the statement waits at the gate.
func (c *session) run(statement string) *session {
	c.site.t.Helper()
	waiting := c.site.Count(atGate)
	c.done = make(chan error, 1)
	go func() { c.done <- c.try(statement) }()
	c.site.AwaitCount(waiting+1, atGate)
	return c
}

// ends waits for the statement that run began.
func (c *session) ends(code string) {
	c.site.t.Helper()
	if err := <-c.done; db.Code(err) != code || code == completed && err != nil {
		c.site.t.Errorf("the statement ended with %v, want SQLSTATE %q", err, code)
	}
}

// terminated checks that an idle session has been ended.
func (c *session) terminated() {
	c.site.t.Helper()
	pgtest.Eventually(c.site.t, "the session's end", func() bool { return c.try("select 1") != nil })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func has(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in %q", part, text)
	}
}
