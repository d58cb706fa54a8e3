package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli"
)

func TestTargetsLife(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	equal(t, sh.ok("targets", "put", "hook", "url=https://app.example.com/?a=b", "concurrency=unlimited", "rate.limit=100", "rate.per=1m",
		"headers.X.Id=7", "headers.X-Old=a", "retry.give_up_on=[404,410]"), "Saved the target hook.\n")
	sh.ok("targets", "set", "hook", "headers.X-Old=null", "per_key.rate.limit=2", "batch.max_jobs=500", "batch.max_bytes=4MiB")
	shown := sh.ok("targets", "show", "hook")
	wantIn(t, shown, "url https://app.example.com/?a=b\n", "method POST\nheaders.X.Id ***\ntimeout 30s\n", "per_key.rate.limit 2\n", "retry.give_up_on [404,410]\n")
	wantIn(t, shown, "batch.max_jobs 500\nbatch.max_wait 0s\nbatch.max_bytes 4MiB\n")
	asJSON := sh.ok("targets", "show", "hook", "--json")
	equal(t, asJSON, c.Call(http.StatusOK, http.MethodGet, "/v1/targets/hook", "").Body)
	equal(t, sh.reading(asJSON).ok("targets", "put", "hook", "-f", "-", "--json"), asJSON)
	sh.fails(cli.Refused, "concurrency", "targets", "set", "hook", "concurency=2")
	sh.fails(cli.Refused, "is empty", "targets", "put", "hook", "-f", file(t, ""))
	sh.fails(cli.Usage, "FIELD=VALUE", "targets", "set", "hook", "concurrency", "2")
	sh.fails(cli.Usage, "FIELD=VALUE", "targets", "put", "hook")

	sh.ok("targets", "pause", "hook")
	paused := sh.ok("targets", "list", "--status", "paused")
	wantIn(t, paused, "NAME STATUS CONCURRENCY RATE URL REASON\nhook paused unlimited 100/1m https://app.example.com/?a=b")
	equal(t, strings.Count(paused, "\n"), 2)
	sh.ok("targets", "resume", "hook")
	wantIn(t, sh.ok("targets", "list"), "email active 64 - http", "hook active")

	first, second := sh.ok("targets", "secret", "hook"), sh.ok("targets", "rotate-secret", "hook", "--overlap", "0")
	if first == second || !strings.HasPrefix(first, "whsec_") {
		t.Errorf("got the secrets %q and %q", first, second)
	}
	equal(t, sh.ok("targets", "secret", "hook"), second)
	equal(t, sh.reading(utf16LE(first)).ok("targets", "rotate-secret", "hook", "--secret-file", "-"), first)
	sh.fails(cli.Refused, "overlap", "targets", "rotate-secret", "hook", "--overlap", "soon")

	id := c.Enqueue(`{"target": "hook"}`)
	for _, name := range []string{"hook?force=true", "hook/", "..", "email/../hook"} {
		sh.fails(cli.Refused, "must be made of", "targets", "delete", name)
	}
	sh.fails(cli.Refused, "add --force to cancel them", "targets", "delete", "hook")
	equal(t, sh.ok("targets", "delete", "hook", "--force"), "Deleted the target hook.\n")
	equal(t, c.Job(id).State, "canceled")
	sh.fails(cli.Refused, `"hook"`, "targets", "show", "hook")
}

func TestSchedulesLife(t *testing.T) {
	t.Parallel()
	_, sh := start(t)
	const body = `{"id":3889108265204450031,"x":1.50,"h":"<&>"}`
	sh.ok("schedules", "put", "nightly", "email", body, "--cron", "0 2 * * *", "--timezone", "Europe/Oslo", "--key", "k")
	wantIn(t, sh.ok("schedules", "show", "nightly"), "cron 0 2 * * *\n", "job.key k\n", "job.body "+body+"\n")
	wantIn(t, sh.ok("schedules", "list", "--json"), `"body":`+body)
	wantIn(t, sh.ok("schedules", "list"), "nightly active 0 2 * * * Europe/Oslo email 20")
	sh.ok("schedules", "pause", "nightly")
	wantIn(t, sh.ok("schedules", "list"), "nightly paused 0 2 * * * Europe/Oslo email - - -\n")
	wantIn(t, sh.ok("schedules", "resume", "nightly", "--json"), `"paused":false`)
	sh.ok("schedules", "put", "often", "-f", file(t, `{"cron": "@every 30s", "job": {"target": "email", "body": [1,`+"\n\t2]}}"))
	shown := sh.ok("schedules", "show", "often", "--json")
	wantIn(t, sh.reading(shown).ok("schedules", "put", "often", "-f", "-", "--json"), "[1,\n\t2]")
	equal(t, strings.Count(sh.ok("schedules", "list", "--json"), "\n"), 2)
	wantIn(t, sh.ok("__complete", "schedules", "pause", ""), "nightly\noften\n:4")
	sh.fails(cli.Refused, "cron", "schedules", "put", "bad", "email", "--cron", "daily")
	sh.fails(cli.Usage, "--cron", "schedules", "put", "bad", "email")
	sh.ok("schedules", "delete", "nightly")
	sh.fails(cli.Refused, `"nightly"`, "schedules", "show", "nightly")
}

func TestChangesOnConditionsFromYAMLFiles(t *testing.T) {
	t.Parallel()
	_, sh := start(t)
	for kind, settings := range map[string][2]string{
		"targets":   {"url: https://a.example.com", "url: https://b.example.com"},
		"schedules": {"cron: '@daily'\njob: {target: email}", "cron: '@hourly'\njob: {target: email}"},
		"budgets":   {"match: {role: a}\nmax_concurrent: 1", "match: {role: b}\nmax_concurrent: 1"},
	} {
		first, second := "$schema: a.json\n"+settings[0], settings[1]
		sh.reading(first).ok(kind, "put", "Ab", "-f", "-", "--create")
		sh.reading(second).fails(cli.Refused, "there is already", kind, "put", "Ab", "-f", "-", "--create")
		sh.reading(second).fails(cli.Refused, `"aB" is taken by`, kind, "put", "aB", "-f", "-")
		tag := sh.ok(kind, "show", "ab", "--etag")
		sh.reading(second).ok(kind, "put", "Ab", "-f", "-", "--if-match", tag)
		sh.reading(first).fails(cli.Refused, "has changed since", kind, "put", "Ab", "-f", "-", "--if-match", tag)
		sh.fails(cli.Refused, "has changed since", kind, "delete", "ab", "--if-match", tag)
		sh.fails(cli.Usage, "it is empty", kind, "delete", "ab", "--if-match", "")
		sh.ok(kind, "delete", "ab", "--if-match", sh.ok(kind, "show", "ab", "--etag", "--json"))
	}
}

func TestAListShowsAScheduleWhoseTicksAreRefused(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	sh.ok("schedules", "put", "nightly", "email", "--cron", "@every 1d")
	sh.ok("targets", "delete", "email", "--force")
	c.Execute("update sluice.timers set next_run_at = now() - interval '1 hour', due_at = now() - interval '1 hour'")
	wantIn(t, sh.ok("schedules", "list"), "nightly overdue ")
	c.Dispatcher()
	c.AwaitCount(1, "select count(*) from sluice.finished where state = 'dead'")
	wantIn(t, sh.ok("schedules", "list"), "nightly failing, 1 refused ", `there is no target "email"`)
	wantIn(t, sh.ok("schedules", "show", "nightly"), "refused.last_job job_")
}

func TestApply(t *testing.T) {
	t.Parallel()
	_, sh := start(t)
	first := file(t, utf16LE(`{"targets": {"a": {"url": "https://a.example.com"}, "b": {"url": "https://b.example.com"}},
		"schedules": {"nightly": {"cron": "0 2 * * *", "job": {"target": "b"}}}}`))
	wantIn(t, sh.ok("apply", first, "--dry-run"), "ACTION KIND NAME FIELDS\n", "create target a", "create schedule nightly", "Would make 3 changes; 0 unchanged.\n")
	sh.fails(cli.Refused, `"a"`, "targets", "show", "a")
	wantIn(t, sh.ok("apply", first), "Made 3 changes")
	equal(t, sh.ok("apply", first), "Made 0 changes; 3 unchanged.\n")
	equal(t, sh.reading(`{"targets": {}}`).ok("apply", "-", "--owner", "others", "--json"), `{"changes":[]}`+"\n")
	equal(t, sh.ok("apply", first, "--check"), "Would make 0 changes; 3 unchanged.\n")
	const second = "$schema: sluice.schema.json\ntargets:\n  a:\n    url: https://a.example.com\n    concurrency: 2\nschedules: {}\n"
	sh.reading(second).try("apply", "-").want(t, cli.Refused, `would drop target "b", schedule "nightly"`, "add --prune")
	checked := sh.reading(second).try("apply", "-", "--check")
	equal(t, checked.code, 2)
	equal(t, checked.err, "what is stored differs from the file\n")
	wantIn(t, checked.out, "delete target b", "Would make 3 changes")
	equal(t, sh.reading(second).try("apply", "-", "--check", "--json").code, 2)
	sh.reading("targets: {}\ntargets: {}").fails(cli.Refused, "standard input: invalid YAML at line 2", "apply", "-")
	wantIn(t, sh.reading(second).ok("apply", "-", "--prune"),
		"update target a concurrency\n", "delete target b", "delete schedule nightly")
	const moved = `{"targets": {"a": {"url": "https://a.example.com", "concurrency": 2}}}`
	sh.reading(moved).fails(cli.Refused, "add --take-over", "apply", "-", "--owner", "others")
	wantIn(t, sh.reading(moved).ok("apply", "-", "--owner", "others", "--take-over"), "update target a owner\n")
	sh.fails(cli.Refused, "empty", "apply", "-")
	sh.reading("{\n\"targets\": {,}}").fails(cli.Refused, "line 2", "apply", "-")
	sh.fails(cli.Failed, "can't read absent.json", "apply", "absent.json")
}
