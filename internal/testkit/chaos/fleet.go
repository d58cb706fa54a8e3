//go:build unix

package chaos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const (
	// Lease is short so that a round has many, and long enough for a busy machine to renew.
	Lease = 3 * time.Second
	grace = time.Second
)

// The database's clients.
var (
	apis        = []string{"api1", "api2"}
	dispatchers = []string{"dispatcher1", "dispatcher2", "dispatcher3"}
	services    = slices.Concat(apis, dispatchers)
	// application is the SQL producers, which run in our own process.
	application = []string{"application"}
	clients     = slices.Concat(services, application)
)

// auditor is an API that starts at the end, to read every job. It has no link, which would only slow it.
const auditor = "auditor"

// node is a client of the database. A service's node has one process after another.
type node struct {
	name, binary, databaseURL string
	link                      *link
	// busy is held by the fault that it suffers.
	busy    sync.Mutex
	starts  int
	process atomic.Pointer[process]
}

func (r *round) newNode(name, database string) *node {
	n := &node{name: name, databaseURL: database}
	onAnswer := func([]byte) {}
	switch {
	case name == auditor:
		n.binary = sluicetest.Binary(r.t, "enqueue-api")
		return n
	case slices.Contains(apis, name):
		n.binary = sluicetest.Binary(r.t, "enqueue-api")
	case slices.Contains(dispatchers, name):
		n.binary = sluicetest.Binary(r.t, "dispatcher")
		onAnswer = func(answer []byte) { stamp(answer, n.occupant(), r.clock.now()) }
	default:
		n.databaseURL = pgtest.Admin(database) // The producers' SQL is the test's own.
	}
	n.link = newLink(r.t, n.databaseURL, name, onAnswer)
	n.databaseURL = n.link.url
	return n
}

// occupant names the node's process, if it has one.
func (n *node) occupant() string {
	if p := n.process.Load(); p != nil {
		return p.name
	}
	return n.name
}

// start gives the node a new process, and waits until that is ready.
func (r *round) start(ctx context.Context, n *node) error {
	n.starts++
	p, err := r.spawn(fmt.Sprintf("%s.%d", n.name, n.starts), n.binary, []string{
		"DATABASE_URL=" + n.databaseURL, "SLUICE_LISTEN_HOST=127.0.0.1",
		"SLUICE_ADMIN_TOKENS=" + sluicetest.AdminToken, "SLUICE_ALLOW_NETWORKS=127.0.0.0/8",
		"SLUICE_LEASE=" + Lease.String(), "SLUICE_SHUTDOWN_GRACE=" + grace.String(),
	})
	if err != nil {
		return err
	}
	n.process.Store(p)
	return p.awaitReady(ctx)
}
