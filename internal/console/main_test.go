package console_test

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// These tests use the console over plain HTTP. Those in e2e/ use it in a browser.
func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// hook is never called: a test that starts a dispatcher uses a Receiver.
const hook = "https://app.example.com/hook"

var formToken = regexp.MustCompile(`name="form_token" value="([^"]+)"`)

// visitor has signed in.
type visitor struct {
	*sluicetest.Cluster
	t             *testing.T
	cookie, token string
}

func visit(t *testing.T) *visitor {
	t.Helper()
	return signIn(t, sluicetest.New(t))
}

func signIn(t *testing.T, c *sluicetest.Cluster) *visitor {
	t.Helper()
	return signInAs(t, c, sluicetest.AdminToken)
}

func signInAs(t *testing.T, c *sluicetest.Cluster, token string) *visitor {
	t.Helper()
	v := &visitor{Cluster: c, t: t}
	v.cookie, _, _ = strings.Cut(v.post(http.StatusSeeOther, "/console/sign-in", "token", token).Header.Get("Set-Cookie"), ";")
	v.token = formToken.FindStringSubmatch(v.get(http.StatusOK, "/console/jobs").Body)[1]
	return v
}

func (v *visitor) send(want int, method, path, body string, headers ...string) sluicetest.Answer {
	v.t.Helper()
	return v.Call(want, method, path, body, slices.Concat(v.headers(), headers)...)
}

func (v *visitor) headers() []string {
	return []string{"Authorization", "", "Cookie", v.cookie, "Content-Type", "application/x-www-form-urlencoded"}
}

func (v *visitor) get(want int, path string) sluicetest.Answer {
	v.t.Helper()
	return v.send(want, http.MethodGet, path, "")
}

// post sends a form. fields are names and values in turn.
func (v *visitor) post(want int, path string, fields ...string) sluicetest.Answer {
	v.t.Helper()
	return v.send(want, http.MethodPost, path, formOf(append([]string{"form_token", v.token}, fields...)...).Encode())
}

// formOf takes names and values in turn. A later value replaces an earlier one, but headers are added.
func formOf(fields ...string) url.Values {
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		if !strings.HasPrefix(pair[0], "header.") {
			form.Del(pair[0])
		}
		form.Add(pair[0], pair[1])
	}
	return form
}

// follow returns the page that an action led to.
func (v *visitor) follow(answer sluicetest.Answer) sluicetest.Answer {
	v.t.Helper()
	return v.get(http.StatusOK, answer.Header.Get("Location"))
}

var inputs = regexp.MustCompile(`<input (?:type="(\w+)" )?name="([^"]+)" value="([^"]*)"( checked)?|` +
	`<select name="([^"]+)".*<option selected>([^<]+)`)

// fieldsOf returns what a browser would send of a page's inputs.
func fieldsOf(page sluicetest.Answer) (fields []string) {
	for _, m := range inputs.FindAllStringSubmatch(page.Body, -1) {
		if m[5] != "" {
			fields = append(fields, m[5], m[6])
		} else if m[1] != "checkbox" || m[4] != "" {
			fields = append(fields, m[2], html.UnescapeString(m[3]))
		}
	}
	return fields
}

var tags = regexp.MustCompile(`<[^>]*>`)

// textOf is a page's words, with single spaces between them.
func textOf(page sluicetest.Answer) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page.Body, " "))), " ")
}

func says(t *testing.T, page sluicetest.Answer, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if text := textOf(page); !strings.Contains(text, want) {
			t.Errorf("want %q in: %.3000s", want, text)
		}
	}
}
