package sql_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/weburl"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func quoted(text string) string {
	raw, _ := json.Marshal(text) // A string can't fail.
	return string(raw)
}

func TestAJobsURLIsSentAlikeFromTheAPIAndFromSQL(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connectAsRole()
	receiver := sluicetest.NewReceiver(t, nil)
	host := strings.TrimPrefix(receiver.URL, "http://")
	type request struct{ uri, user, password string }
	want := map[string]request{}
	for address, sent := range map[string]request{
		"http://" + host + "/hook?city=Zürich":                           {uri: "/hook?city=Z%C3%BCrich"},
		" http://" + host + "/p/a%2Fb/café x@y\n":                        {uri: "/p/a%2Fb/caf%C3%A9%20x@y"},
		"http://" + host + "/e?\U000e007f\u200b\u00a0":                   {uri: "/e?%F3%A0%81%BF"},
		"\ufeff\u200ehttp://" + host + "\u00a0":                          {uri: "/"},
		"http://ada:hush@" + host + "/a":                                 {"/a", "ada", "hush"},
		"http://a%40b:hush%2F:é@" + strings.Repeat("x", 60) + "@" + host: {"/", "a@b", "hush/:é@" + strings.Repeat("x", 60)},
		"http://hush@" + host + "?b":                                     {"/?b", "hush", ""},
	} {
		// The job with the password comes second, behind one that has no headers.
		batch := a.EnqueueMany(2, func(i int) string { return `{"url": ` + quoted([]string{receiver.URL, address}[i]) + `}` })
		want[batch[0]], want[batch[1]] = request{uri: "/"}, sent
		want[c.enqueue(`url => $1, headers => '{"shopToken": "t"}'`, address)] = sent
	}
	a.Dispatcher()
	for _, d := range receiver.Await(len(want)) {
		user, password, _ := (&http.Request{Header: d.Header}).BasicAuth()
		if got := (request{d.URI, user, password}); got != want[d.ID] {
			t.Errorf("got %q, want %q", got, want[d.ID])
		}
	}
	a.AwaitDrained()
	shown := a.Call(200, "GET", "/v1/jobs", "").Body + a.Call(200, "GET", "/v1/targets", "").Body
	if strings.Contains(shown, "hush") || strings.Contains(shown, "Basic") ||
		!strings.Contains(shown, `{"Authorization":"***","shopToken":"***"}`) {
		t.Errorf("the API shows %s", shown)
	}
	c.fails(`select sluice.enqueue(url => 'http://a:b@c', headers => '{"authorization": "d"}')`,
		"22023", "url: has a user name or password, and headers has")
	if answer := a.Call(422, "POST", "/v1/jobs", `{"target": "ada:hush@example.com"}`).Body; strings.Contains(answer, "hush") {
		t.Errorf("the API answers %s", answer)
	}
	c.fails(`select sluice.enqueue(url => 'http://a:b@c', headers => '[]')`, "22023", "headers: must be an object")
}

func TestAnInternationalHostGetsTheSameTargetFromTheAPIAndFromSQL(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connectAsRole()
	for _, host := range []string{"bücher.example", "BÜCHER.example:8443", "bu\u0308cher.example", "faß.example", "ΟΔΟΣ.example", "пример.рф",
		"例え。テスト", "ｅｘａｍｐｌｅ.com", "उदाहरण.भारत", "مثال.إختبار", "a-ü_1.실례.example", "3年b組金八先生.example"} {
		address := "https://ada:pw@" + host + "/é"
		want, _, err := weburl.Normalize("https://" + host)
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{a.Enqueue(`{"url": ` + quoted(address) + `}`), c.enqueue("url => $1", address)} {
			if j := a.Job(id); *j.URL != want+"/é" || j.Target != "auto:https:"+strings.TrimPrefix(want, "https://") {
				t.Errorf("%s: got %s in %s, want %s", host, *j.URL, j.Target, want)
			}
		}
	}
	for _, host := range []string{"a\uff0fb.example", "a\uff20b.example", "soft\u00adhyphen.example", "☃.example"} {
		c.fails("select sluice.enqueue(url => 'https://"+host+"')", "22023", "url: has a host name that is not valid, or that SQL can't convert")
	}
}

// SQL may refuse a letter. It must never lead to another host than the library does.
func TestSQLConvertsNoLetterOtherwiseThanIDNA(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	// Ideographs and Hangul syllables map to themselves, so a few of them will do.
	rows, _ := a.DB.Query(t.Context(), `
		select host, ascii from (
			select chr(n) || '.example' as host, sluice.ascii_host(chr(n) || '.example') as ascii from generate_series(128, 131071) n
			where n not between 55296 and 63743 and (n not between 13312 and 40959 and n not between 44032 and 55203 and n < 65536 or n % 50 = 0)
			offset 0
		) converted where ascii is not null`) // ForEachRow reports the error.
	var host, got string
	compared := 0
	_, err := pgx.ForEachRow(rows, []any{&host, &got}, func() error {
		if want, _, err := weburl.Normalize("//" + host); err == nil {
			if compared++; "//"+got != want {
				t.Errorf("%+q: SQL gives %s, and the library %s", host, got, want)
			}
		}
		return nil
	})
	if err != nil || compared < 5000 {
		t.Errorf("compared %d letters (%v)", compared, err)
	}
}
