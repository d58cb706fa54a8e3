package app_test

import (
	"net/url"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestProbeTellsReadyFromAliveFromGone(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	c := sluicetest.NewOn(t, proxy.URL())
	address, err := url.Parse(c.URL)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want int, args ...string) {
		t.Helper()
		got := 0
		if err := sluicetest.Start(t, app.CLI, args, "PORT="+address.Port()).Wait(); err != nil {
			got = cli.ExitCode(err)
		}
		if got != want {
			t.Errorf("%v: exit code %d, want %d", args, got, want)
		}
	}
	expect(0, "probe")
	proxy.Cut()
	expect(1, "probe")
	expect(0, "probe", "--live")
	c.API.Stop()
	expect(1, "probe", "--live")
}
