package push

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// escapes are the ways in which servers show a value.
var escapes = map[string]func(string) string{
	"plain":       func(s string) string { return s },
	"JSON":        inJSON,
	"PHP's JSON":  func(s string) string { return strings.ReplaceAll(inJSON(s), "/", `\/`) },
	".NET's JSON": func(s string) string { return strings.ReplaceAll(inJSON(s), "+", `\u002B`) },
	"ASCII JSON": func(s string) string {
		return strings.NewReplacer("é", `\u00e9`, "😀", `\ud83d\ude00`).Replace(inJSON(s))
	},
	"Latin-1":       strings.NewReplacer("é", "Ã©", "😀", "ð\u009f\u0098\u0080").Replace,
	"JSON in JSON":  func(s string) string { return inJSON(inJSON(s)) },
	"path":          url.PathEscape,
	"query":         url.QueryEscape,
	"query twice":   func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
	"HTML":          html.EscapeString,
	"HTML in JSON":  func(s string) string { return inJSON(html.EscapeString(s)) },
	"JSON in a URL": func(s string) string { return url.PathEscape(inJSON(s)) },
}

func TestASecretIsFoundHoweverItIsEscapedOrCut(t *testing.T) {
	t.Parallel()
	const before, after = `{"100%": "a\/b &amp; `, ` c"}`
	for _, secret := range []string{`Zk/9+a==Qx7w`, `Z"x\y<z>&'é😀w`, `Zs%3Aid%25.Q/w`, "Zk word two"} {
		r := newRedactor([]string{secret})
		for name, escape := range escapes {
			shown := escape(secret)
			if got := string(r.clean([]byte(before+shown+after+shown), false)); got != before+redacted+after+redacted {
				t.Errorf("%s of %q: got %s", name, secret, got)
			}
			for n := range len(shown) {
				if got := string(r.clean([]byte(before+shown[:n]), true)); got != before {
					t.Errorf("%s of %q, cut after %d bytes: got %s", name, secret, n, got)
				}
			}
		}
	}
}

func TestTextAroundASecretStaysAsItCame(t *testing.T) {
	t.Parallel()
	const secret = "Zk/9+a==Qx7w"
	r := newRedactor([]string{secret})
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.StringMatching(`([%\\&#;a-f0-9ux é]|%25|\\u00e9|&amp;)*`)
		before, after := noise.Draw(t, "before")+" ", " "+noise.Draw(t, "after")
		if got := string(r.clean([]byte(before+after), true)); got != before+after {
			t.Fatalf("with no secret, got %q", got)
		}
		if got := string(r.clean([]byte(before+url.QueryEscape(secret)+after), false)); got != before+redacted+after {
			t.Fatalf("got %q", got)
		}
	})
}

func TestWhichHeadersAreSecret(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	s := serve(t, c, "http", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	const aws = "AWS4-HMAC-SHA256 Credential=ASIAEXAMPLE/s3, SignedHeaders=content-type;host, Signature=0123abcd"
	for _, tt := range []struct{ of, name, value, answer, want string }{
		{"target", "X-Shop", "opensesame", "got opensesame", "got *"},
		{"target", "x-shop", " opensesame ", `"opensesame"`, `"*"`},
		{"target", "X-Version", "2", `{"n":2}`, `{"n":2}`},
		{"target", "notion-version", "2022-06-28", `{"due":"2022-06-28"}`, `{"due":"2022-06-28"}`},
		{"target", "Content-Type", "application/json", `{"type":"application/json"}`, `{"type":"application/json"}`},
		{"target", "user-agent", "shop-worker", "shop-worker", "shop-worker"},
		{"target", "X-Require-Auth", "true", `{"ok":true}`, `{"ok":true}`},
		{"target", "accept", "application/json", "application/json", "application/json"},
		{"target", "X-Shop", "Bearer abcdefgh", "Bearer abcdefgh, abcdefgh", "Bearer *, *"},
		{"target", "shopToken", "test", "test, latest, tests", "*, latest, tests"},
		{"target", "Authorization", basic("me:s3cret"), basic("me:s3cret") + " me s3cret", "Basic * me *"},
		{"target", "Authorization", basic("me:pw"), "me:pw, pw", "*, pw"},
		{"target", "Authorization", basic("sk_live_1:"), "key sk_live_1", "key *"},
		{"job", "authorization", "Bearer abc.def", "bearer abc.def", "bearer *"},
		{"job", "Authorization", "abc.def", "abc.def", "*"},
		{"job", "Cookie", "theme=dark; sid=0123456789", "dark 0123456789 theme=dark; sid=0123456789", "dark * *"},
		{"job", "X-Api_Key", "abc123", "abc123", "*"},
		{"job", "X-Author", "Ada Lovelace", "Ada Lovelace", "Ada Lovelace"},
		{"job", "Idempotency-Key", "order-12345", "order-12345", "order-12345"},
		{"cloud", "X-Serverless-Authorization", "Bearer a.b.c", "a.b.c", "*"},
		{"cloud", "X-Amz-Security-Token", "IQo/b3+=", "IQo%2Fb3%2B%3D", "*"},
		{"cloud", "Authorization", aws, "0123abcd content-type;host", "* content-type;host"},
		{"url", "", "me:s3cret", basic("me:s3cret") + " s3cret", "Basic * *"},
	} {
		r := post(s.URL)
		r.Body = []byte(tt.answer)
		switch tt.of {
		case "target":
			r.TargetHeaders = map[string]string{tt.name: tt.value}
		case "job":
			r.JobHeaders = map[string]string{tt.name: tt.value}
		case "cloud":
			r.Authorize = func(req *http.Request) error {
				req.Header.Set(tt.name, tt.value)
				return nil
			}
		default:
			r.URL = strings.Replace(s.URL, "//", "//"+tt.value+"@", 1)
		}
		res := c.Do(t.Context(), r)
		if got := strings.ReplaceAll(string(res.Response), redacted, "*"); got != tt.want || res.Truncated || res.URL != s.URL {
			t.Errorf("the %s's %s: %s: got %q from %s, want %q", tt.of, tt.name, tt.value, got, res.URL, tt.want)
		}
	}
}

func TestAnEchoAtEachLimitAndInALocation(t *testing.T) {
	const secret = "Zk/9+a==Qx7w"
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) {
			padding, _ := strconv.Atoi(r.FormValue("padding"))
			w.Header().Set("Location", "/"+strings.Repeat(".", maxLocationBytes-6)+url.QueryEscape(r.Header.Get("Authorization")[7:]))
			w.WriteHeader(http.StatusFound)
			say(w, strings.Repeat(".", padding)+r.Header.Get("Authorization"))
		})
		for _, limit := range []int{Excerpt, maxBodyRead} {
			padding := limit - len("Bearer Zk/9+")
			r := post(fmt.Sprint(s.URL, "?padding=", padding))
			r.JobHeaders = map[string]string{"Authorization": "Bearer " + secret}
			if limit > Excerpt {
				r.Room, r.Most = func(context.Context, int, int, int) error { return nil }, limit
			}
			res := c.Do(t.Context(), r)
			if got := strings.TrimLeft(string(res.Response), "."); got != "Bearer " || !res.Truncated || len(res.Response) != padding+len(got) {
				t.Errorf("at %d the response ends in %q, truncated %v", limit, got, res.Truncated)
			}
			if got := strings.TrimLeft(res.Location, "/."); got != "[reda…" {
				t.Errorf("the location ends in %q", got)
			}
		}
	})
}

func TestACompressedAnswerIsKeptOnlyIfItIsSeenToBeClean(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	s := serve(t, c, "http", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		_, _ = io.Copy(w, r.Body)
	})
	for _, tt := range []struct {
		encoding, text string
		kept           bool
	}{{"gzip", "done", true}, {"gzip", "got opensesame", false}, {"br", "done", false}} {
		var packed bytes.Buffer
		zw := gzip.NewWriter(&packed)
		say(zw, tt.text)
		zw.Close()
		r := post(s.URL)
		r.Body, r.TargetHeaders = packed.Bytes(), map[string]string{"Accept-Encoding": tt.encoding, "X-Shop": "opensesame"}
		res := c.Do(t.Context(), r)
		if res.Status != 200 || bytes.Equal(res.Response, r.Body) != tt.kept || !tt.kept &&
			(res.Response != nil || !res.Truncated || res.Error == "") {
			t.Errorf("%+v: got %+v", tt, res)
		}
	}
}

func TestARequestWithNoCredentialsIsNotSearched(t *testing.T) {
	r, sent := post("/"), header{{"webhook-signature", "v1,abcdefgh"}}
	res := Result{Response: []byte(`{"a": "\u00e9%20"}`)}
	if n := testing.AllocsPerRun(10, func() { scrub(&res, r, sent, "") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
