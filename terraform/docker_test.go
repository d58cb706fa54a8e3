//go:build deploy

package terraform_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// deployment is testdata/main.tf. Its exported fields are that file's variable.
type deployment struct {
	APIPort        int             `json:"api_port"`
	DatabasePort   int             `json:"database_port"`
	Dispatchers    int             `json:"dispatchers"`
	MaxConnections int             `json:"max_connections"`
	Targets        json.RawMessage `json:"targets"`
	Schedules      json.RawMessage `json:"schedules"`
	Protected      bool            `json:"protected"`

	t      *testing.T
	dir    string
	output struct {
		URL          string `json:"api_url"`
		AdminToken   string `json:"admin_token"`
		EnqueueToken string `json:"enqueue_token"`
		DatabaseURL  string `json:"database_url"`
	}
}

// freePorts finds n in a row, below those that the system gives out by itself.
func freePorts(t *testing.T, n int) int {
	t.Helper()
	for first, port := 21000, 21000; port < 22000; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			first = port + 1
		} else if check(t, listener.Close()); port-first+1 == n {
			return first
		}
	}
	t.Fatal("no ports are free")
	return 0
}

func (d *deployment) terraform(args ...string) string {
	d.t.Helper()
	variables, err := json.Marshal(map[string]*deployment{"with": d})
	check(d.t, errors.Join(err, os.WriteFile(filepath.Join(d.dir, "terraform.tfvars.json"), variables, 0o600)))
	return command(d.t, "terraform", append([]string{"-chdir=" + d.dir, args[0], "-no-color"}, args[1:]...)...)
}

// apply runs the containers' health checks meanwhile, which podman leaves to systemd.
func (d *deployment) apply() {
	d.t.Helper()
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, stop := context.WithCancel(d.t.Context())
	defer stop()
	checking.Go(func() {
		for db.Sleep(ctx, 500*time.Millisecond) == nil {
			// A container may go at any time, and a check fails until it is ready.
			ids, _ := exec.Command("podman", "ps", "--quiet", "--filter", "health=starting", "--filter", "health=unhealthy").Output()
			for id := range strings.FieldsSeq(string(ids)) {
				_ = exec.Command("podman", "healthcheck", "run", id).Run()
			}
		}
	})
	d.terraform("apply", "-auto-approve")
	check(d.t, json.Unmarshal([]byte(d.terraform("output", "-json", "sluice")), &d.output))
}

func (d *deployment) try(token, method, path, body string) (status int, answer string, err error) {
	request, err := http.NewRequest(method, fmt.Sprint("http://127.0.0.1:", d.APIPort, path), strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// expect calls the API as an admin, and checks the status and a part of the answer.
func (d *deployment) expect(status int, part, method, path, body string) {
	d.t.Helper()
	if got, answer, err := d.try(d.output.AdminToken, method, path, body); got != status || !strings.Contains(answer, part) {
		d.t.Fatalf("%s %s: got %d %s (%v), want %d with %s", method, path, got, answer, err, status, part)
	}
}

func containerID(t *testing.T, name string) string {
	t.Helper()
	return command(t, "podman", "inspect", "--format", "{{.Id}} {{.State.StartedAt}}", "sluice-"+name)
}

func TestTheDockerModuleFromApplyToDestroy(t *testing.T) {
	jobs, ticks := sluicetest.NewReceiver(t, func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) }), sluicetest.NewReceiver(t, nil)
	copied, ports := t.TempDir(), freePorts(t, 5)
	check(t, os.CopyFS(copied, os.DirFS(".")))
	d := &deployment{
		DatabasePort: ports, APIPort: ports + 1, Dispatchers: 1, MaxConnections: 100, Protected: true, t: t, dir: filepath.Join(copied, "testdata"),
		Targets: fmt.Appendf(nil, `{"jobs": {"url": %q, "concurrency": 9, "headers": {"X-Key": "hush"}}, "ticks": {"url": %q}}`, jobs.URL, ticks.URL),
		// The image has no zone files, so this needs the binary's.
		Schedules: []byte(`{"tick": {"cron": "@every 1s", "timezone": "Europe/Oslo", "job": {"target": "ticks"}}}`),
	}
	d.terraform("init")

	t.Log("a job to a declared target is delivered, and a declared schedule fires")
	d.apply()
	d.expect(202, "job_", "POST", "/v1/jobs", `{"target": "jobs", "body": 7}`)
	if got := jobs.Await(1)[0]; got.Body != "7" || got.Header.Get("X-Key") != "hush" || got.Header.Get("User-Agent") != "Sluice/0.0.0-test" {
		t.Errorf("delivered %+v", got)
	}
	ticks.Await(1)
	if want := fmt.Sprint("http://127.0.0.1:", d.APIPort); d.output.URL != want {
		t.Errorf("api_url is %s, want %s", d.output.URL, want)
	}
	if shown := command(t, "podman", "inspect", "sluice-api"); strings.Contains(shown, "hush") || strings.Contains(shown, d.output.AdminToken) {
		t.Error("inspect shows a secret")
	}

	limits, err := os.ReadFile("/proc/" + command(t, "podman", "inspect", "--format", "{{.State.Pid}}", "sluice-dispatcher-1") + "/limits")
	if check(t, err); !regexp.MustCompile(`Max open files +819[12] +8192 `).Match(limits) {
		t.Errorf("the dispatcher's limits are\n%s", limits)
	}

	t.Log("a second plan is empty")
	d.terraform("plan", "-detailed-exitcode")

	t.Log("a destroy is refused")
	before := containerID(t, "database") + containerID(t, "api") + containerID(t, "dispatcher-1")
	refusal, err := exec.Command("terraform", "-chdir="+d.dir, "destroy", "-no-color", "-auto-approve").CombinedOutput()
	if err == nil || !strings.Contains(string(refusal), "deletion_protection = false") {
		t.Fatalf("destroy gave %v: %s", err, refusal)
	}

	t.Log("scaling from 1 to 3 dispatchers under load loses nothing, and restarts nothing")
	accepted := d.underLoad(func() {
		d.Dispatchers = 3
		d.apply()
		pgtest.Eventually(t, "three dispatchers to share the target", func() bool {
			return d.count("select count(*) from sluice.shares, jsonb_each(holders) where target = 'jobs' and (value ->> 'slots')::int > 0") == 3
		})
	})
	pgtest.Eventually(t, "the jobs to be done", func() bool { return d.count("select count(*) from sluice.queue where target = 'jobs'") == 0 })
	arrived := map[string]int{}
	for _, delivery := range jobs.Deliveries() {
		arrived[delivery.ID]++
	}
	for _, id := range accepted {
		if arrived[id] != 1 {
			t.Fatalf("job %s arrived %d times", id, arrived[id])
		}
	}
	t.Logf("%d jobs, each delivered once", len(accepted))
	if _, peak := jobs.Open(); peak > 9 || before != containerID(t, "database")+containerID(t, "api")+containerID(t, "dispatcher-1") {
		t.Errorf("a container was replaced, or the target had %d requests open", peak)
	}

	t.Log("changes and removals are followed, what the API made is left alone, and the data outlasts its container")
	d.expect(201, "manual", "PUT", "/v1/targets/manual", `{"url": "`+jobs.URL+`"}`)
	database, revision := containerID(t, "database"), d.count("select revision from sluice.revisions")
	d.Targets, d.Schedules = fmt.Appendf(nil, `{"jobs": {"url": %q, "concurrency": "unlimited"}}`, jobs.URL), []byte("{}")
	d.Dispatchers, d.MaxConnections, d.Protected = 1, 90, false
	d.apply()
	d.expect(200, `"concurrency":"unlimited"`, "GET", "/v1/targets/jobs", "")
	d.expect(404, "", "GET", "/v1/schedules/tick", "")
	d.expect(200, "manual", "GET", "/v1/targets/manual", "")
	d.expect(200, "succeeded", "GET", "/v1/jobs/"+accepted[0], "")
	pgtest.Eventually(t, "the dropped target to go", func() bool {
		return d.count("select count(*) from sluice.targets where name = 'ticks' and deleted") == 1
	})
	if containerID(t, "database") == database || d.count("select revision from sluice.revisions") <= revision {
		t.Error("the database's container was not replaced, or the revision did not rise")
	}

	t.Log("without its database a service is unhealthy")
	command(t, "podman", "stop", "sluice-database")
	if exec.Command("podman", "healthcheck", "run", "sluice-dispatcher-1").Run() == nil {
		t.Error("the health check passed")
	}

	t.Log("destroy cleans up")
	d.terraform("destroy", "-auto-approve")
	if left := command(t, "podman", "ps", "--all", "--quiet") + command(t, "podman", "volume", "ls", "--quiet"); left != "" {
		t.Errorf("these are left: %s", left)
	}
}

func (d *deployment) count(query string) (n int) {
	d.t.Helper()
	pool, err := db.Open(d.output.DatabaseURL, "test", 1)
	check(d.t, err)
	defer pool.Close()
	check(d.t, pool.QueryRow(d.t.Context(), query).Scan(&n))
	return n
}

// underLoad enqueues about 200 jobs a second during work, and returns their ids.
func (d *deployment) underLoad(work func()) (ids []string) {
	d.t.Helper()
	ctx, stop := context.WithCancel(d.t.Context())
	defer stop()
	var producer errgroup.Group
	token := d.output.EnqueueToken
	producer.Go(func() error {
		for db.Sleep(ctx, 50*time.Millisecond) == nil {
			var receipts struct{ Items []struct{ ID string } }
			status, answer, err := d.try(token, "POST", "/v1/jobs", strings.Repeat(`{"target": "jobs"}`+"\n", 10))
			if status != http.StatusAccepted || json.Unmarshal([]byte(answer), &receipts) != nil {
				return errors.Join(fmt.Errorf("enqueueing: %d %s", status, answer), err)
			}
			for _, receipt := range receipts.Items {
				ids = append(ids, receipt.ID)
			}
		}
		return nil
	})
	work()
	stop()
	check(d.t, producer.Wait())
	return ids
}
