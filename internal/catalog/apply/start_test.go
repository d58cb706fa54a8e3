package apply_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// replica starts an API with a document, on the cluster's database.
func (c cluster) replica(revision int, document string) *sluicetest.Service {
	c.t.Helper()
	return sluicetest.NewOn(c.t, c.DatabaseURL, "SLUICE_CONFIG="+document, fmt.Sprint("SLUICE_CONFIG_REVISION=", revision)).API
}

func (c cluster) concurrencies() (text string) {
	c.t.Helper()
	err := c.DB.QueryRow(c.t.Context(), `
		select coalesce(string_agg(name || '=' || (settings ->> 'concurrency'), ' ' order by name), '') from sluice.targets where not deleted`).Scan(&text)
	if err != nil {
		c.t.Fatal(err)
	}
	return text
}

func limited(name string, concurrency int) string {
	return fmt.Sprintf(`%q: {%s, "concurrency": %d}`, name, url, concurrency)
}

func TestAnOldReplicaThatRestartsUndoesNothing(t *testing.T) {
	c := start(t)
	c.Target("manual", hook, "")
	first, second := targets(limited("a", 1), limited("b", 1)), targets(limited("a", 2), limited("c", 2))
	c.replica(20300101000000, first)
	equal(t, "at first", c.concurrencies(), "a=1 b=1 manual=64")
	c.replica(20300102000000, second)
	equal(t, "after a change", c.concurrencies(), "a=2 c=2 manual=64")

	before := c.state()
	c.replica(20300101000000, first).WantLog("the database has a later revision")
	equal(t, "after the old replica's restart", c.state(), before)

	c.Call(200, patch, "/v1/targets/a", `{"concurrency": 9}`)
	c.replica(20300102000000, second)
	equal(t, "after a PATCH and a restart", c.concurrencies(), "a=9 c=2 manual=64")

	c.replica(20300103000000, first)
	equal(t, "after a change back", c.concurrencies(), "a=1 b=1 manual=64")
}

func TestWithoutRevisionsEachNewDocumentIsApplied(t *testing.T) {
	c := start(t)
	c.Call(200, post, "/v1/apply", targets(limited("a", 5)))
	file := filepath.Join(t.TempDir(), "sluice.json")
	for _, concurrency := range []int{1, 2, 1} {
		if err := os.WriteFile(file, []byte("\uFEFF"+targets(limited("a", concurrency))+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		c.Dispatcher("SLUICE_CONFIG_FILE=" + file).Stop()
		equal(t, "targets", c.concurrencies(), fmt.Sprint("a=", concurrency))
	}
}

func TestADocumentThatIsRefusedStopsTheStartAndUsesNoRevision(t *testing.T) {
	c := start(t)
	for document, want := range map[string]string{
		targets(limited("a", 1), limited("b", 0)):     "SLUICE_CONFIG: targets.b.concurrency: 0 is not between",
		`{"targets": {"a": {"headers": {"A": "hush"}`: "SLUICE_CONFIG: ",
		"/etc/sluice.json":                            "SLUICE_CONFIG: is the document itself; give a path as SLUICE_CONFIG_FILE",
	} {
		err := sluicetest.Start(t, app.Dispatcher, nil, "DATABASE_URL="+c.DatabaseURL, "SLUICE_CONFIG="+document, "SLUICE_CONFIG_REVISION=9").Wait()
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", document, err, want)
		}
	}
	c.replica(8, targets(limited("c", 3)))
	equal(t, "targets", c.concurrencies(), "c=3")
}
