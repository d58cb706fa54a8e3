package app_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

var greeting = regexp.MustCompile(`(?s)Sluice is running at (\S+), .*?\n +(curl [^\n]*)\n`)

func execDev(t *testing.T, data string, env ...string) *sluicetest.Process {
	t.Helper()
	return sluicetest.Exec(t, "sluice", []string{"dev", "--data", data}, env...)
}

// pasteCurl runs the line that dev printed, and waits for the attempt's line.
func pasteCurl(t *testing.T, dev *sluicetest.Process) (id string) {
	t.Helper()
	shell := exec.Command("sh", "-c", dev.Await(greeting)[2])
	shell.Env = append(os.Environ(), "no_proxy=localhost")
	out, err := shell.Output()
	if err != nil {
		t.Fatalf("%s: %v", shell, err)
	}
	id = sluicetest.Decode[job.Receipt](t, sluicetest.Answer{Body: string(out)}).ID
	dev.Await(regexp.MustCompile(`msg=delivered job=` + id + ` .*attempt=1 status=200`))
	return id
}

func TestDevKeepsJobsThroughARestartAndAKill(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "my data")
	receiver := sluicetest.NewReceiver(t, nil)
	enqueue := func(url string) {
		wantStatus(t, http.StatusAccepted, http.MethodPost, url+"/v1/jobs", `{"target": "app"}`)
	}

	dev := execDev(t, data)
	url := dev.Await(greeting)[1]
	pasteCurl(t, dev)
	wantExit(t, execDev(t, data), 1, "is in use by another running Sluice")
	wantStatus(t, http.StatusCreated, http.MethodPut, url+"/v1/targets/app", fmt.Sprintf(`{"url": %q}`, receiver.URL))
	wantStatus(t, http.StatusOK, http.MethodPost, url+"/v1/targets/app/pause", "")
	enqueue(url)
	dev.Signal(os.Interrupt)
	if out := wantExit(t, dev, 0); strings.Contains(out, "error") {
		t.Errorf("a clean run printed:\n%s", out)
	}

	dev = execDev(t, data)
	enqueue(dev.Await(greeting)[1])
	dev.Signal(os.Kill)
	wantExit(t, dev, -1)

	dev = execDev(t, data)
	wantStatus(t, http.StatusOK, http.MethodPost, dev.Await(greeting)[1]+"/v1/targets/app/resume", "")
	receiver.Await(2)
	dev.Stop()
}

func TestDevInterruptedWhileItMakesTheDatabase(t *testing.T) {
	t.Parallel()
	dev := execDev(t, t.TempDir())
	dev.AwaitText("Creating a PostgreSQL database")
	dev.Signal(os.Interrupt)
	wantExit(t, dev, 0)
}

func TestDevUsesDatabaseURL(t *testing.T) {
	t.Parallel()
	url, data := pgtest.Database(t), filepath.Join(t.TempDir(), "unused")
	// Settings meant for the services neither move it off its address nor hide its attempts.
	dev := execDev(t, data, "DATABASE_URL="+url, "SLUICE_LISTEN_HOST=127.0.0.2", "SLUICE_LOG_LEVEL=", adminTokens)
	id := pasteCurl(t, dev)
	got := sluicetest.NewOn(t, url).Await(id, "succeeded")
	if answer := call(t, http.MethodGet, dev.Await(greeting)[1]+"/v1/jobs/"+got.ID, ""); !strings.Contains(answer.Body, "world") {
		t.Errorf("the echo is missing from %s", answer.Body)
	}
	if _, err := os.Stat(data); err == nil {
		t.Error("it made a data directory")
	}
}

func TestDevAnswersOnlyItsOwnOrigin(t *testing.T) {
	t.Parallel()
	url := execDev(t, t.TempDir(), "DATABASE_URL="+pgtest.Database(t)).Await(greeting)[1]
	port := strings.TrimPrefix(url, "http://localhost")
	spec := fmt.Sprintf(`{"url": "%s/dev/echo"}`, url)
	for _, headers := range [][]string{
		nil,
		{"Origin", url, "Sec-Fetch-Site", "same-origin"},
		{"Sec-Fetch-Site", "none"},
		{"Host", "127.0.0.1" + port, "Origin", "http://127.0.0.1" + port},
		{"Host", "[::1]" + port},
		{"Host", "LOCALHOST"},
		{"Host", "localhost:1", "Origin", "http://localhost:1"}, // A forwarded port.
	} {
		wantStatus(t, http.StatusAccepted, http.MethodPost, url+"/v1/jobs", spec, headers...)
	}
	for _, headers := range [][]string{
		{"Origin", "https://other.test"},
		{"Origin", "null"},
		{"Origin", "http://localhost:1"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Host", "other.test" + port, "Origin", "http://other.test" + port, "Sec-Fetch-Site", "same-origin"},
		{"Host", "localhost.other.test"},
		{"Host", "127.0.0.1.other.test"},
	} {
		wantStatus(t, http.StatusForbidden, http.MethodPost, url+"/v1/jobs", spec, headers...)
		wantStatus(t, http.StatusForbidden, http.MethodGet, url+"/v1/targets", "", headers...)
		wantStatus(t, http.StatusForbidden, http.MethodPost, url+"/dev/echo", "", headers...)
		wantStatus(t, http.StatusForbidden, http.MethodPost, url+"/console/new-target", "", headers...)
		wantStatus(t, http.StatusForbidden, http.MethodGet, url+"/", "", headers...)
	}
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	wantStatus(t, http.StatusOK, http.MethodGet, url+"/", "", link...)
	wantStatus(t, http.StatusForbidden, http.MethodGet, url+"/v1/targets", "", link...)
	wantStatus(t, http.StatusForbidden, http.MethodGet, url+"/", "", append(link, "Host", "other.test")...)
}

func TestDevSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	wantExit(t, execDev(t, t.TempDir(), "SLUICE_PG_BIN="+t.TempDir()), 1, "set SLUICE_PG_BIN to a directory that has postgres and initdb")
	wantExit(t, execDev(t, t.TempDir(), "DATABASE_URL="+pgtest.Database(t)+"&password=wrong"), 1, "sluice: DATABASE_URL: ")

	taken := sluicetest.NewReceiver(t, nil).URL
	wantExit(t, execDev(t, t.TempDir(), "PORT="+strings.TrimPrefix(taken, "http://127.0.0.1:")), 1, "set PORT to another")
}
