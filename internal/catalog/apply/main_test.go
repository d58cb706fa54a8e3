package apply_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	get, put, post = http.MethodGet, http.MethodPut, http.MethodPost
	patch, del     = http.MethodPatch, http.MethodDelete

	// hook is never called: a test that starts a dispatcher uses a Receiver.
	hook    = "https://app.example.com/hook"
	url     = `"url": "` + hook + `"`
	plain   = "{" + url + "}"
	nothing = `{"targets": {}}`
)

type cluster struct {
	*sluicetest.Cluster
	t *testing.T
}

func start(t *testing.T) cluster {
	t.Helper()
	t.Parallel()
	return cluster{sluicetest.New(t), t}
}

func targets(entries ...string) string { return `{"targets": {` + strings.Join(entries, ", ") + `}}` }

// summary has "action name" for each change, with any fields in brackets, and the kind unless that is "target".
func summary(t *testing.T, answer sluicetest.Answer) string {
	t.Helper()
	var parts []string
	for _, c := range sluicetest.Decode[struct{ Changes []catalog.Change }](t, answer).Changes {
		part := fmt.Sprintf("%s %s %s%v", c.Action, c.Kind, c.Name, c.Fields)
		parts = append(parts, strings.TrimSuffix(strings.Replace(part, " target ", " ", 1), "[]"))
	}
	return strings.Join(parts, ", ")
}

// state is all that a document can write, with each row's version.
func (c cluster) state() (text string) {
	c.t.Helper()
	err := c.DB.QueryRow(c.t.Context(), `select concat(
		(select string_agg(concat(xmin, t), '' order by name) from sluice.targets t),
		(select string_agg(concat(xmin, s), '' order by name) from sluice.schedules s),
		(select string_agg(concat(xmin, t), '' order by schedule) from sluice.timers t),
		(select string_agg(concat(xmin, b), '' order by name) from sluice.budgets b),
		(select count(*) from sluice.jobs))`).Scan(&text)
	if err != nil {
		c.t.Fatal(err)
	}
	return text
}

// pruning lets a document of the default owner drop things, unless the query says whether it may.
func pruning(query string) string {
	if strings.Contains(query, "prune=") {
		return query
	}
	return "prune=true&" + query
}

// applies checks a document's changes, and that a dry run before it tells the same and writes nothing.
func (c cluster) applies(query, document, want string) {
	c.t.Helper()
	before, query := c.state(), pruning(query)
	equal(c.t, "dry run of "+document, summary(c.t, c.Call(200, post, "/v1/apply?dry_run=true&"+query, document)), want)
	equal(c.t, "after a dry run", c.state(), before)
	equal(c.t, document, summary(c.t, c.Call(200, post, "/v1/apply?"+query, document)), want)
}

// refuses checks that a document gets an error that begins as given, in a dry run too, and changes nothing.
func (c cluster) refuses(status int, detail, query, document string) {
	c.t.Helper()
	c.refusesAsIs(status, detail, pruning(query), document)
}

func (c cluster) refusesAsIs(status int, detail, query, document string) {
	c.t.Helper()
	before := c.state()
	for _, path := range []string{"/v1/apply?dry_run=true&", "/v1/apply?"} {
		got := sluicetest.Decode[struct{ Detail string }](c.t, c.Call(status, post, path+query, document)).Detail
		if !strings.HasPrefix(got, detail) {
			c.t.Errorf("%s %.200s:\n got %s\nwant %s", path, document, got, detail)
		}
	}
	equal(c.t, "after a refusal", c.state(), before)
}

// listed has each target's name, with its owner after a slash and a star if it retires.
func (c cluster) listed() string {
	c.t.Helper()
	var parts []string
	for _, t := range sluicetest.Decode[struct {
		Items []struct {
			Name, Owner string
			Retiring    bool
		}
	}](c.t, c.Call(200, get, "/v1/targets", "")).Items {
		part := strings.TrimSuffix(t.Name+"/"+t.Owner, "/")
		if t.Retiring {
			part += "*"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func (c cluster) secret(name string) string {
	c.t.Helper()
	return sluicetest.Decode[struct{ Secret string }](c.t, c.Call(200, get, "/v1/targets/"+name+"/secret", "")).Secret
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%.200s:\n got %.600v\nwant %.600v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
