package app_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// absentDatabase returns the setting for a database that doesn't answer.
func absentDatabase(t *testing.T) string {
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	proxy.Cut()
	return "DATABASE_URL=" + proxy.URL()
}

func TestBadStartExitsAndNamesTheVariable(t *testing.T) {
	t.Parallel()
	forEachService(t, func(t *testing.T, name string) {
		url := pgtest.Database(t)
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer taken.Close()
		for setting, want := range map[string]string{
			"DATABASE_URL=": "DATABASE_URL: is required",
			"DATABASE_URL=" + url + "&password=hunter2":           "DATABASE_URL: failed to connect",
			"SLUICE_ADMIN_TOKENS=hunter2":                         "SLUICE_ADMIN_TOKENS: token 1 is shorter",
			"SLUICE_LEASE=1s":                                     "SLUICE_LEASE: 1s is not between 2s and 1h",
			"SLUICE_LISTEN_HOST=127.0.0.1:8080":                   "SLUICE_LISTEN_HOST: ",
			fmt.Sprint("PORT=", taken.Addr().(*net.TCPAddr).Port): "PORT: can't listen",
		} {
			p := sluicetest.Exec(t, name, nil, "DATABASE_URL="+url, adminTokens, setting)
			if out := wantExit(t, p, 1, name+": "+want); strings.Contains(out, "hunter2") {
				t.Errorf("a secret is in:\n%s", out)
			}
		}
		wantExit(t, sluicetest.Exec(t, name, []string{"--port=9000"}), 1, "takes no arguments")
	})
}

func TestAPINeedsAnAdminToken(t *testing.T) {
	t.Parallel()
	database := absentDatabase(t)
	for setting, want := range map[string]string{
		"SLUICE_ADMIN_TOKENS=":                        "",
		"SLUICE_ADMIN_TOKENS=,":                       "",
		"SLUICE_ADMIN_TOKEN=" + sluicetest.AdminToken: "did you mean SLUICE_ADMIN_TOKENS?",
	} {
		wantExit(t, sluicetest.Exec(t, "enqueue-api", nil, database, setting), 1, "SLUICE_ADMIN_TOKENS: is required", want)
	}
}

func TestSignalGivesExitCodeZero(t *testing.T) {
	t.Parallel()
	forEachService(t, func(t *testing.T, name string) {
		running := sluicetest.Exec(t, name, nil, "DATABASE_URL="+pgtest.Database(t), adminTokens)
		listening := `"msg":"listening","address":"` + strings.TrimPrefix(running.AwaitReady(), "http://")
		running.Terminate()
		for line := range strings.Lines(wantExit(t, running, 0, listening, `"msg":"ready"`, `"msg":"stopped"`)) {
			if !json.Valid([]byte(line)) || !strings.Contains(line, `"level":"INFO","severity":"INFO","msg"`) {
				t.Errorf("a clean run logged %s", line)
			}
		}

		absent := pgtest.NewProxy(t, pgtest.Database(t))
		absent.Cut()
		waiting := sluicetest.Exec(t, name, nil, "DATABASE_URL="+absent.URL(), adminTokens)
		absent.AwaitRetry(time.Second / 2)
		waiting.Signal(os.Interrupt)
		wantExit(t, waiting, 0, `"level":"WARN","severity":"WARNING","msg":"waiting for the database"`, `"msg":"stopped"`)
	})
}

// halfSentJob starts an API, opens a request and terminates the API. The request lacks its body.
func halfSentJob(t *testing.T, grace string) (api *sluicetest.Process, finish func() string) {
	t.Helper()
	api = sluicetest.Exec(t, "enqueue-api", nil, "DATABASE_URL="+pgtest.Database(t), adminTokens, "SLUICE_SHUTDOWN_GRACE="+grace)
	api.AwaitReady()
	address := strings.TrimPrefix(api.URL(), "http://")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	answers := bufio.NewReader(conn)
	exchange := func(text string) string {
		fmt.Fprint(conn, text)
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		return response.Status
	}
	body := fmt.Sprintf(`{"url": %q}`, api.URL())
	const head = "POST /v1/jobs HTTP/1.1\r\nHost: sluice\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
	if got := exchange(fmt.Sprintf(head, sluicetest.AdminToken, len(body))); got != "100 Continue" {
		t.Fatalf("got %s, want 100 Continue", got)
	}
	api.Terminate()
	pgtest.Eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	return api, func() string { return exchange(body) }
}

func TestOpenRequestFinishesWithinTheGrace(t *testing.T) {
	t.Parallel()
	api, finish := halfSentJob(t, "1h")
	if got := finish(); got != "202 Accepted" {
		t.Errorf("got %s, want 202 Accepted", got)
	}
	wantExit(t, api, 0)
}

func TestOpenRequestIsCutAfterTheGrace(t *testing.T) {
	t.Parallel()
	api, _ := halfSentJob(t, "0")
	wantExit(t, api, 0)
}

func TestSecondSignalKills(t *testing.T) {
	t.Parallel()
	api, _ := halfSentJob(t, "1h")
	api.Terminate()
	wantExit(t, api, -1)
}

func TestMetricsNeedATokenOnlyAtTheAPI(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	wantStatus(t, http.StatusUnauthorized, http.MethodGet, c.URL+"/metrics", "")
	wantStatus(t, http.StatusOK, http.MethodGet, c.URL+"/metrics", "", "Authorization", "Bearer "+sluicetest.MetricsToken)
	dispatcher := c.Dispatcher().URL()
	if got := call(t, http.MethodGet, dispatcher+"/metrics", ""); !strings.Contains(got.Body, "sluice_transaction_duration_seconds") {
		t.Errorf("got %d %.200s", got.Status, got.Body)
	}
	wantStatus(t, http.StatusNotFound, http.MethodGet, dispatcher+"/v1/targets", "")
}

func TestAFailedStartIsLoggedAsAnError(t *testing.T) {
	t.Parallel()
	failed := sluicetest.Exec(t, "dispatcher", nil, "DATABASE_URL="+pgtest.Admin(pgtest.Database(t))+"&dbname=missing")
	wantExit(t, failed, 1, `"level":"ERROR","severity":"ERROR","msg":"failed"`)
}
