package dispatch_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestALeaseOutlastsOneSilentConnection(t *testing.T) {
	c, _ := setup(t, "", nil)
	proxy := pgtest.NewProxy(t, c.DatabaseURL)
	d := c.Dispatcher("DATABASE_URL="+proxy.URL(), "SLUICE_LEASE=6s")
	// Only a renewal has the lease's period, in microseconds, among its arguments.
	<-proxy.Intercept(binary.BigEndian.AppendUint64(nil, 6e6), pgtest.StallAnswer)
	lost := func() bool { return strings.Contains(d.Output.String(), "lease was lost") }
	pgtest.Eventually(t, "the lease to be renewed or lost", func() bool {
		return lost() || c.Count("select count(*) from sluice.dispatchers where expires_at > started_at + '12s'") == 1
	})
	if lost() {
		t.Error("one silent connection cost the lease")
	}
}
