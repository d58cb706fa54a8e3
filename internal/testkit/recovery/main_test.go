// Package recovery_test shows the real binaries coming back from the loss of a dispatcher or of the database.
package recovery_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/localpg"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) {
	// These tests wait for leases and outages to end, so they all run at once.
	pgtest.Parallel = 12
	os.Exit(sluicetest.Main(m))
}

const (
	plainJob = `{"target": "t"}`
	running  = "select count(owner) from sluice.queue"
)

func plain(int) string { return plainJob }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newServer starts a server with a database. No test here cuts the power, so it need not wait for the disk.
func newServer(t *testing.T) (server *localpg.Server, databaseURL string) {
	t.Helper()
	server = pgtest.Server(t, map[string]string{"fsync": "off"})
	return server, pgtest.DatabaseOn(t, server)
}

func probe(t *testing.T, s *sluicetest.Service, path string) int {
	t.Helper()
	response, err := http.Get(s.URL() + path)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// wantUnready checks that the services say that they are alive and can't work.
func wantUnready(t *testing.T, services ...*sluicetest.Service) {
	t.Helper()
	for i, s := range services {
		if ready, alive := probe(t, s, "/readyz"), probe(t, s, "/healthz"); ready != http.StatusServiceUnavailable || alive != http.StatusOK {
			t.Errorf("service %d: /readyz answered %d and /healthz %d, want 503 and 200", i+1, ready, alive)
		}
	}
}

func unavailable(answer sluicetest.Answer) bool {
	return answer.Status == http.StatusServiceUnavailable && answer.Header.Get("Retry-After") != ""
}

// awaitWorking waits until the API and the dispatcher are ready and have delivered a new job.
func awaitWorking(t *testing.T, c *sluicetest.Cluster, dispatcher *sluicetest.Process) {
	t.Helper()
	c.API.AwaitReady()
	dispatcher.AwaitReady()
	// Each connection from before an outage may fail one more request.
	spec := fmt.Sprintf(`{"url": %q}`, sluicetest.NewReceiver(t, nil).URL)
	id := sluicetest.Decode[struct{ ID string }](t, c.Retry(http.StatusAccepted, http.MethodPost, "/v1/jobs", spec)).ID
	pgtest.Eventually(t, "the job to succeed", func() bool {
		answer := c.Retry(http.StatusOK, http.MethodGet, "/v1/jobs/"+id, "")
		return sluicetest.Decode[struct{ State string }](t, answer).State == "succeeded"
	})
}

// wantDeliveries checks how often the receiver got each of these jobs.
func wantDeliveries(t *testing.T, r *sluicetest.Receiver, want int, ids []string) {
	t.Helper()
	got := map[string]int{}
	for _, d := range r.Deliveries() {
		got[d.ID]++
	}
	for i, id := range ids {
		if got[id] != want {
			t.Errorf("job %d of %d was delivered %d times, want %d", i+1, len(ids), got[id], want)
		}
	}
}
