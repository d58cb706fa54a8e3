package api_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const (
	mib     = 1 << 20
	tooSlow = "the request body came too slowly"
	isFull  = "the server is full of large requests; nothing was stored"
)

func spaces(n int) string { return strings.Repeat(" ", n) }

// padded is a request of this size for one job.
func padded(bytes int) string {
	const job = `{"target": "email"}`
	return job + spaces(bytes-len(job))
}

// largest is a request of 32 MiB. It is read to its end and then gets a 400, which spares the parser.
func largest() string { return "\x00" + spaces(32*mib-1) }

// watched is a cluster whose API shows its budgets, and buffers little of an answer.
type watched struct {
	cluster
	server *api.Server
}

func startWatched(t *testing.T) watched {
	t.Helper()
	c := start(t)
	server := api.New(api.Config{
		Trouble: db.NewErrorLog(slog.New(slog.DiscardHandler)),
		Pool:    sluicetest.Connect(t, c.DatabaseURL), Ready: func() bool { return true },
		MaxBody: func() int { return mib }, Log: slog.New(slog.DiscardHandler), NoTokens: true,
	})
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { server.Run(ctx) })
	front := httptest.NewUnstartedServer(server)
	front.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10) // It fails only if the client has gone.
		}
	}
	front.Start()
	t.Cleanup(func() {
		front.Close()
		cancel()
		running.Wait()
	})
	c.URL = front.URL
	return watched{c, server}
}

func (c watched) awaitHeld(what string, cond func(arriving, working int) bool) {
	c.t.Helper()
	pgtest.Eventually(c.t, what, func() bool { return cond(c.server.Held()) })
}

func (c watched) awaitNothingHeld() {
	c.t.Helper()
	c.awaitHeld("the budgets to be repaid", func(arriving, working int) bool { return arriving+working == 0 })
}

// The cases share their wait. A wire's deadline is far less than the time that 32 MiB may take.
func TestSlowRequestsAreRefusedAndHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	c := start(t)
	headers := c.begin("/v1/jobs", "X-Slow: ")
	headers.drip("x", 1000)
	steady := c.announce(4*mib, padded(mib))
	steady.drip(spaces(48<<10), 64)
	slow := []wire{
		c.announce(100, "{"),
		c.begin(rawRoute, "Transfer-Encoding: chunked\r\n\r\n5\r\nab"),
		c.announce(32*mib, spaces(16*mib)),
	}
	for range 4 {
		trickling := c.announce(32*mib, spaces(66<<10))
		trickling.drip(spaces(1<<10), 1000)
		slow = append(slow, trickling, c.announce(32*mib, spaces(66<<10)))
	}
	unread := c.begin("/v1/job", "Content-Length: 100\r\n\r\n")

	c.refuses(400, "invalid JSON at line 1, column 1", post, "/v1/jobs", largest())
	wantProblem(t, unread.answer(), 404, "there is no route")
	for _, w := range slow {
		wantProblem(t, w.answer(), 408, tooSlow)
	}
	equal(t, "a slow but steady request", steady.answer().Status, 202)
	equal(t, "jobs", c.Count(countJobs), 1)
	equal(t, "slow headers", headers.answer().Status, 408)
	for i, w := range append(slow, unread, headers) {
		if _, err := io.Copy(io.Discard, w); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("slow request %d kept its connection", i)
		}
	}
}

func TestFullServerShedsOnlyWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	c := startWatched(t)
	var uploads []wire
	for range 2 {
		w := c.announce(32*mib, spaces(17*mib))
		w.drip(spaces(32<<10), 15*32-1)
		uploads = append(uploads, w)
	}
	c.awaitHeld("the uploads to be read", func(arriving, _ int) bool { return arriving > 33*mib })

	shed := c.announce(32*mib, largest()).answer()
	wantProblem(t, shed, 503, isFull)
	equal(t, "Retry-After", shed.Header.Get("Retry-After"), "1")
	c.Call(202, post, "/v1/jobs", padded(100))
	c.Call(202, post, "/v1/jobs", padded(mib))

	for _, w := range uploads {
		w.Close()
	}
	c.awaitNothingHeld()
	c.refuses(400, "invalid JSON at line 1, column 1", post, "/v1/jobs", largest())
	equal(t, "jobs", c.Count(countJobs), 2)
}

func TestLargeRequestsAtOnceDoNotBlockEachOther(t *testing.T) {
	t.Parallel()
	c := startWatched(t)
	read := 0
	for _, answer := range c.postAtOnce(copies(6, largest())...) {
		if answer.Status == http.StatusBadRequest {
			read++
		} else {
			wantProblem(t, answer, 503, isFull)
		}
	}
	if read == 0 {
		t.Error("every request was shed")
	}
	c.awaitNothingHeld()
}

func TestShortJobsCountAgainstMemoryUntilStoredNotUntilAnswered(t *testing.T) {
	t.Parallel()
	c := startWatched(t)
	tx, _ := c.holdKey("held")
	batch := email(`"idempotency_key": "held"`) + strings.Repeat(`{"target":"email"}`, 9_999)
	deaf := c.announce(len(batch), batch)
	c.awaitHeld("the jobs to be counted", func(_, working int) bool { return working > 10*len(batch) })
	if err := tx.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.awaitNothingHeld()
	equal(t, "receipts", len(receipts(t, deaf.answer())), 10_000)
}

// Such a client is Python's http.client, and so requests.
func TestClientThatReadsOnlyAfterItsUploadGetsItsRefusal(t *testing.T) {
	t.Parallel()
	c := start(t)
	// It is more than the sockets can buffer.
	body := spaces(33 * mib)
	rest := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
	wantProblem(t, c.postWire("/v1/jobs", rest, false), 413, "the request body is over the limit of 32 MiB")
	wantProblem(t, c.postChunked(rawRoute, body), 413, "the request body is over the limit of 1048576 bytes")
	wantProblem(t, c.postWire("/v1/job", rest, false), 404, "there is no route")
}

func TestRefusalOfABodyThatWasReadKeepsTheConnection(t *testing.T) {
	t.Parallel()
	w := start(t).announce(2, "{}")
	wantProblem(t, w.answer(), 422, "target, url: give one of them")
	w.send("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
	equal(t, "the next request", w.answer().Status, 200)
}
