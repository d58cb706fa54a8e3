package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// steering is what a terminal would act on, and shown is how people see it.
const (
	steering = "\x1b[2J\a\r\x7f\u0085\u009b\u202e\u2066\u2028\U000e0041"
	shown    = `\x1b[2J\a\r\x7f\u0085\u009b\u202e\u2066\u2028\U000e0041`
)

func wantHarmless(t *testing.T, what, text string) {
	t.Helper()
	if !utf8.ValidString(text) || strings.ContainsAny(text, strings.Replace(steering, "[2J", "\x00", 1)) {
		t.Errorf("%s printed %q", what, text)
	}
}

func asJSON(t *testing.T, text string) string {
	t.Helper()
	quoted, err := json.Marshal(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(quoted)
}

func TestJobsAndResponsesCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	const response, key = steering + "\x00\xff\x9b é", steering + "\n\té"
	c.Target("hook", sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, response) }).URL, "")
	id := c.Enqueue(`{"target": "hook", "key": ` + asJSON(t, key) + `}`)
	c.Dispatcher()
	c.Await(id, "succeeded")
	for line, want := range map[string]string{
		"jobs list":                     shown + `\n\té #1 HTTP 200`,
		"jobs show " + id:               "| " + shown + `\x00\xff\x9b é`,
		"jobs list --json":              `\u007f\u0085\u009b\u202e\u2066\u2028\udb40\udc41\n\té"`,
		"jobs show --json " + id:        `\u007f\u0085\u009b\u202e`,
		"targets pause " + steering[:5]: `\x1b[2J\a`,
	} {
		got := sh.try(strings.Split(line, " ")...)
		wantHarmless(t, line, got.out+got.err)
		wantIn(t, got.out+got.err, want)
	}
	j := sluicetest.Decode[job.Job](t, sluicetest.Answer{Body: sh.ok("jobs", "show", id, "--json")})
	equal(t, *j.Key, key)
	equal(t, string(j.Attempts[0].ResponseBytes), response)
}

func TestServerCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	text := strings.Replace(asJSON(t, steering+"\nforged"), "forged", "forged\xff", 1)
	thing := strings.ReplaceAll("{\r\n"+`"name": X, "id": X, "state": X, "target": X, "url": X, "secret": X, "cron": X, "last_error": X, X: [X], "duplicate": true,
		"status": {"state": X, "reason": X}, "job": {"target": X, "body": X}, "attempts": [{"error": X}], "last_attempt": {"error": X},
		"changes": [{"kind": X, "name": X, "action": X, "fields": [X]}], "detail": X, "count": 1`, "X", text)
	for _, status := range []int{http.StatusOK, http.StatusConflict} {
		sh := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(status)
			fmt.Fprintf(w, `%s, "items": [%[1]s}]}`, thing)
		})
		for line := range everyCall {
			for _, format := range []string{"--json=false", "--json"} {
				got := sh.reading("{}").try(append(strings.Fields(line), format)...)
				wantHarmless(t, line, got.out+got.err)
				if strings.Contains(got.out+got.err, "\nforged") || got.out+got.err == "" {
					t.Errorf("%s printed %+v", line, got)
				}
				for values := json.NewDecoder(strings.NewReader(got.out)); format == "--json" && values.More(); {
					if err := values.Decode(new(json.RawMessage)); err != nil {
						t.Fatalf("%s printed %q: %v", line, got.out, err)
					}
				}
			}
		}
	}
}
