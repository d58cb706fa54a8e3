package apply_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const (
	nightly     = `{"cron": "0 2 * * *", "job": {"target": "t"}}`
	noSchedules = `{"schedules": {}}`
)

func schedules(entries ...string) string {
	return `{"schedules": {` + strings.Join(entries, ", ") + `}}`
}

func TestScheduleRunsForATargetOfTheSameDocument(t *testing.T) {
	c := start(t)
	receiver := sluicetest.NewReceiver(t, nil)
	c.applies("", `{"schedules": {"Often": {"cron": "@every 1s", "job": {"target": "t", "body": [1]}}}, "targets": {"t": {"url": "`+receiver.URL+`"}}}`,
		"create t, create schedule often")
	c.Dispatcher()
	equal(t, "body", receiver.Await(1)[0].Body, "[1]")
}

func TestScheduleChangesNameTheirFields(t *testing.T) {
	c := start(t)
	c.Target("t", hook, "")
	c.Call(201, put, "/v1/schedules/s", nightly)
	c.Call(200, post, "/v1/schedules/s/pause", "")
	for _, tt := range [][2]string{
		{nightly, "[owner]"},
		{`{"cron": "0 3 * * *", "timezone": "Europe/Oslo", "job": {"target": "t"}}`, "[cron timezone]"},
		{`{"cron": "0 3 * * *", "job": {"target": "t", "headers": {"X-Key": "one"}}}`, "[job timezone]"},
		{`{"cron": "0 4 * * *", "job": {"target": "t", "headers": {"X-Key": "two"}}}`, "[cron job]"},
		{`{"cron": "0 5 * * *", "job": {"headers": {"X-Key": "***"}, "target": "t"}}`, "[cron]"},
	} {
		c.applies("", schedules(`"s": `+tt[0]), "update schedule s"+tt[1])
		before := c.state()
		c.applies("", schedules(`"s": `+tt[0]), "unchanged schedule s")
		c.applies("", schedules(`"s": `+c.Call(200, get, "/v1/schedules/s", "").Body), "unchanged schedule s")
		equal(t, "rows", c.state(), before)
	}
	equal(t, "paused", sluicetest.Decode[struct{ Paused bool }](t, c.Call(200, get, "/v1/schedules/s", "")).Paused, true)
}

func TestOnlyTheOwnersSchedulesAreRemoved(t *testing.T) {
	c := start(t)
	c.Target("t", hook, "")
	c.Call(201, put, "/v1/schedules/manual", nightly)
	c.applies("owner=billing", schedules(`"theirs": `+nightly, `"moved": `+nightly), "create schedule moved, create schedule theirs")
	c.refuses(409, `schedules.moved: belongs to the owner "billing"`, "", schedules(`"moved": `+nightly))
	c.applies("take_over=true", schedules(`"moved": `+nightly, `"put": `+nightly, `"remade": `+nightly),
		"update schedule moved[owner], create schedule put, create schedule remade")
	c.Call(200, put, "/v1/schedules/put", nightly)
	c.Call(204, del, "/v1/schedules/remade", "")
	c.Call(201, put, "/v1/schedules/remade", nightly)

	c.applies("", nothing, "")
	c.applies("", schedules(`"put": `+nightly), "delete schedule moved, unchanged schedule put")
	c.applies("", noSchedules, "delete schedule put")
	equal(t, "left", c.Count("select count(*) from sluice.schedules where name in ('manual', 'theirs', 'remade')"), 3)
}

func TestTargetThatAScheduleNamesIsNotDropped(t *testing.T) {
	c := start(t)
	c.Target("manual", hook, "")
	c.applies("", targets(`"t": `+plain), "create t")
	action := "create schedule s"
	for field, job := range map[string]string{
		"target": `"target": "T"`, "on_success": `"target": "manual", "on_success": "t"`, "on_dead": `"target": "manual", "on_dead": "T"`,
	} {
		document := schedules(`"s": {"cron": "0 2 * * *", "job": {` + job + `}}`)
		detail := `targets: "t" can't be dropped while schedule "s" names it as its job.` + field
		c.refuses(409, detail, "", `{"targets": {}, `+document[1:])
		c.applies("", document, action)
		c.refuses(409, detail, "", nothing)
		action = "update schedule s[job]"
	}
	c.applies("", `{"targets": {}, "schedules": {}}`, "delete t, delete schedule s")
}

func TestRetiringTargetStaysWhileAScheduleNamesIt(t *testing.T) {
	c := start(t)
	c.applies("", targets(`"t": `+plain), "create t")
	id := c.later("t", "")
	c.applies("", nothing, "retire t")
	c.Call(201, put, "/v1/schedules/s", nightly)
	c.Call(200, post, "/v1/jobs/"+id+"/cancel", "")
	c.sweep()
	equal(t, "named", c.listed(), "t/apply*")
	c.Call(204, del, "/v1/schedules/s", "")
	c.sweep()
	equal(t, "no longer named", c.listed(), "")
}

func TestScheduleErrorsNameTheirPathAndUndoTheTargets(t *testing.T) {
	c := start(t)
	with := func(entry string) string {
		return `{"targets": {"t": ` + plain + `}, "schedules": {"a": ` + nightly + `, ` + entry + `}}`
	}
	for entry, detail := range map[string]string{
		`"s": {"cron": "61 * * * *", "job": {"target": "t"}}`:                       "schedules.s.cron: ",
		`"s": {"cron": "0 2 * * *", "timezone": "Oslo", "job": {"target": "t"}}`:    "schedules.s.timezone: ",
		`"s": {"cron": "0 2 * * *"}`:                                                "schedules.s.job: is required",
		`"s": {"cron": "0 2 * * *", "job": {"target": "nobody"}}`:                   `schedules.s.job.target: there is no target "nobody"`,
		`"s": {"cron": "0 2 * * *", "job": {"target": "t", "delay": "soon"}}`:       "schedules.s.job.delay: ",
		`"s": {"cron": "0 2 * * *", "job": {"target": "t", "priority": 101}}`:       "schedules.s.job.priority: 101 is not between",
		`"s": {"cron": "0 2 * * *", "job": {"target": "t", "url": "` + hook + `"}}`: `schedules.s.job.url: target "t" does not allow overrides`,
		`"A": ` + nightly: `schedules.A: is the same name as "a"`,
	} {
		c.refuses(422, detail, "", with(entry))
	}
	c.refuses(413, "schedules.s.job.body", "", with(`"s": {"cron": "0 2 * * *", "job": {"target": "t", "body": "`+strings.Repeat("x", 1<<20)+`"}}`))
}
