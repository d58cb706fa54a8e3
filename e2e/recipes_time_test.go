package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func followServerless(r *reader) {
	r.targets("sms", "search", "email")
	code := r.makes(func() { r.sh(`"expires_in"`) }, `sms ready {"code": 314159}`)[0]
	if j := r.Job(code); j.ExpiresAt.Sub(j.CreatedAt) != 5*time.Minute {
		r.t.Errorf("a job made at %v expires at %v", j.CreatedAt, j.ExpiresAt)
	}
	other := r.Enqueue(`{"target": "search", "debounce_key": "document-77", "delay": "1h"}`)
	r.Call(http.StatusOK, http.MethodPost, "/v1/targets/search/pause", "")
	for range 3 {
		r.sql("debounce_max")
	}
	r.sh("meeting-7")
	dispatcher := r.Dispatcher()
	r.AwaitCount(3, "select count(*) from sluice.finished where replaced_by is not null")
	r.AwaitCount(1, "select count(*) from sluice.queue where target = 'email' and due_at = '2031-02-04T09:00:00Z'")
	r.AwaitCount(3, "select count(*) from sluice.queue")
	r.has(r.Job(other).State, "scheduled")

	pdf := strings.Repeat("%PDF\xff", 2000)
	r.Target("render", sluicetest.NewReceiver(r.t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pdf) }).URL, "")
	r.has(r.sh("--wait"), `"state":"succeeded"`)
	if saved, err := os.ReadFile(filepath.Join(r.dir, "invoice.pdf")); string(saved) != pdf {
		r.t.Errorf("the file has %d bytes of %d (%v)", len(saved), len(pdf), err)
	}

	dispatcher.Stop()
	sent := len(r.app.Deliveries())
	r.Call(http.StatusOK, http.MethodPatch, "/v1/targets/email", `{"concurrency": 1}`)
	r.EnqueueMany(20, func(i int) string { return fmt.Sprintf(`{"target": "email", "key": "tenant-%d"}`, 100+i) })
	r.sh("priority_scope")
	r.Dispatcher()
	r.has(r.app.Await(sent + 1)[sent].Body, "reset")

	followVercel(r)
	followLambda(r)
	followCloudRun(r)
}

// serves starts a receiver for a new target of this name, and returns its address.
func (r *reader) serves(name, dir, command string) string {
	r.t.Helper()
	port := sluicetest.ReservePort(r.t)
	r.Target(name, "http://127.0.0.1:"+port, `"retry": {"max_attempts": 1}`)
	secret := decode[struct{ Secret string }](r.t, r.get("/v1/targets/"+name+"/secret")).Secret
	inTerminal(r.t, dir, command, "WEBHOOK_SECRET="+secret, "PORT="+port, "SLUICE_URL="+r.URL).await(name+" to listen", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return "http://127.0.0.1:" + port
}

// refusesOthers checks that a receiver turns away another target's signature.
func (r *reader) refusesOthers(url string) {
	r.t.Helper()
	r.Target("stranger", url, `"retry": {"max_attempts": 1}`)
	r.has(r.get("/v1/jobs/"+r.Await(r.Enqueue(`{"target": "stranger", "body": {}}`), "dead").ID), `"status":401`)
	r.Call(http.StatusNoContent, http.MethodDelete, "/v1/targets/stranger", "")
}

func followVercel(r *reader) {
	r.run("mkdir api lib")
	r.save("package.json", `{"type": "module"}`)
	r.save("api/export.js", r.take("js", "Sluice-Snooze"))
	r.save("lib/exports.js", "let calls = 0; export const fetchExport = async (asked) => (calls++ ? asked : null);")
	// It stands in for the platform.
	r.save("serve.js", `import { createServer } from "node:http";
		import { buffer } from "node:stream/consumers";
		import { POST } from "./api/export.js";
		createServer(async (request, response) => {
			const answer = await POST(new Request("http://localhost", { method: "POST", headers: request.headers, body: await buffer(request) }));
			response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
		}).listen(process.env.PORT, "127.0.0.1");`)
	url := r.serves("export", r.dir, "node serve.js")
	id := r.Enqueue(`{"target": "export", "body": {"name":  "Zoë"}}`)
	r.Await(id, "scheduled")
	r.Call(http.StatusOK, http.MethodPost, "/v1/jobs/"+id+"/retry", "")
	r.has(r.get("/v1/jobs/"+r.Await(id, "succeeded").ID), "snoozed for 30s", `"response":"{\"name\":\"Zoë\"}"`)
	r.refusesOthers(url)
}

func followLambda(r *reader) {
	r.save("function.py", r.take("python", "start_task"))
	r.save("tasks.py", "def start_task(job, env):\n    open('env', 'w').write(' '.join(f'{k}={v}' for k, v in env.items()))\n")
	r.save("serve.py", `import os, http.server, function
class Platform(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        event = {"headers": {k.lower(): v for k, v in self.headers.items()}, "body": body, "isBase64Encoded": False}
        self.send_response(function.handler(event, None)["statusCode"])
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Platform).serve_forever()
`)
	r.serves("transcode", r.dir, "python3 serve.py")
	r.sh("finish_later=2h")
	id := r.Enqueue(`{"target": "transcode", "body": {"video": 7}}`)
	r.AwaitCount(1, "select count(*) from sluice.queue where owner < 0")
	r.run("rm .curlrc; export $(cat env)\n" + r.take("sh", "/complete"))
	r.has(r.Job(id).State+r.get("/v1/jobs/"+id+"/response"), `succeeded{"video": "7.mp4"}`)
}

// overlaid returns the command that runs Go files, given by their texts, as a package of this module.
func (r *reader) overlaid(texts ...string) string {
	r.t.Helper()
	module, err := filepath.Abs(".")
	if err != nil {
		r.t.Fatal(err)
	}
	var places []string
	for i, text := range texts {
		name := fmt.Sprintf("part%d.go", i)
		r.save(name, text)
		places = append(places, fmt.Sprintf("%q: %q", filepath.Join(module, "example", name), filepath.Join(r.dir, name)))
	}
	r.save("overlay.json", `{"Replace": {`+strings.Join(places, ",")+`}}`)
	return fmt.Sprintf("go run -C '%s' -overlay '%s' ./example", module, filepath.Join(r.dir, "overlay.json"))
}

func followCloudRun(r *reader) {
	service := strings.Replace(r.take("go", "client.Verify"), `":"+`, `"127.0.0.1:"+`, 1)
	url := r.serves("encode", r.dir, r.overlaid(service, `package main
		import "errors"
		func transcode(body []byte) ([]byte, error) {
			if len(body) == 0 { return nil, errors.New("no video") }
			return append(body, '!'), nil
		}`))
	r.Call(http.StatusOK, http.MethodPatch, "/v1/targets/encode", `{"finish_later": "1h"}`)
	good, bad := r.Enqueue(`{"target": "encode", "body": 7}`), r.Enqueue(`{"target": "encode"}`)
	r.has(r.Await(good, "succeeded").Attempts[0].Response+r.Await(bad, "dead").Attempts[0].Response, "7!no video")
	r.refusesOthers(url)
}

func followGo(r *reader) {
	r.Target("render", sluicetest.NewReceiver(r.t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "%PDF") }).URL, "")
	r.Dispatcher()
	r.has(r.run(r.overlaid(`package main
		import (
			"context"; "errors"; "fmt"; "os"; "time"
			"github.com/jackc/pgx/v5"; "github.com/jackc/pgx/v5/pgxpool"; "github.com/sluice/sluice/client"
		)
		func main() {
			db, _ := pgxpool.New(context.Background(), os.Getenv("APP_DATABASE"))
			pdf, err := invoice(context.Background(), db, client.New(os.Getenv("SLUICE_URL"), os.Getenv("SLUICE_TOKEN")))
			fmt.Println(string(pdf), err)
		}
		`+r.take("go", "EnqueueTx")), "APP_DATABASE="+r.DatabaseURL), "%PDF <nil>")
}
