package sqltag_test

import (
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

type tags = sqltag.Tags

var examples = []struct {
	name, query string
	want        tags
}{
	{"trailing", `select 1 /*action='report',route='%2Fsales%20eu'*/`, tags{"action": "report", "route": "/sales eu"}},
	{"leading", `/*action='report'*/ select 1`, tags{"action": "report"}},
	{"after the semicolon", `select 1; /*a='b'*/`, tags{"a": "b"}},
	{"spaces and lines", "select /* a = 'b',\r\n\tc='d' */ 1", tags{"a": "b", "c": "d"}},
	{"beside other comments", `/*+ SeqScan(t) */ select /* monthly */ 1 /*a='b'*/ /*c='d',a='x'*/`, tags{"a": "b", "c": "d"}},
	{"escaped quotes", `/*name='Joe\'s, too',it\'s='a''b',c='%27'*/`, tags{"name": "Joe's, too", "it's": "a'b", "c": "'"}},
	{"encoded key", `/*route%20name='caf%C3%A9'*/`, tags{"route name": "café"}},
	{
		"Django's doubled percent signs", `select 1 /*framework='django%%3A5.2',route='sales/'*/`,
		tags{"framework": "django:5.2", "route": "sales/"},
	},
	{"Java's spaces", `/*a='b+c%2Bd'*/`, tags{"a": "b c+d"}},
	{"not encoded", `/*a='100%',größe='é'*/`, tags{"a": "100%", "größe": "é"}},
	{"empty value", `/*a=''*/`, tags{"a": ""}},
	{"not text", `/*a='%00%ff'*/`, tags{"a": "\uFFFD\uFFFD"}},
	{"Marginalia", "select 1 /*application:Shop,job:Reports::Daily,line:/app/a.rb:12:in `run'*/",
		tags{"application": "Shop", "job": "Reports::Daily", "line": "/app/a.rb:12:in `run'"}},
	{"bare values", `/* request_id=4a%20, retry=3, route=/ */`, tags{"request_id": "4a%20", "retry": "3", "route": "/"}},

	{"prose", `/* note: slow */ /* https://example.com */ /* total::int */ /* see a='b' */`, nil},
	{"a condition that is commented out", `select 1 where /* action='report' and */ true`, nil},
	{"a line comment", "update t set\n-- action='report',\n-- /*a='b'*/\nx = 1", nil},
	{"a string", `select '/*a:b*/', 'it''s /*a:b*/'`, nil},
	{"an escape string", `select E'\' /*a:b*/', e'''\' /*a:b*/'`, nil},
	{"a continued escape string", "select E'x' -- more\n '\\' /*a:b*/'", nil},
	{"dollar quotes", `select $$ /*a:b*/ $$, $é1$ $$ /*a:b*/ $é1$`, nil},
	{"a quoted name", `select 1 as "x"" /*a:b*/"`, nil},
	{"a nested comment", `/* old /* x */ /*a:b*/ */`, nil},

	{"after a backslash in a plain string", `select '\', date'\' /*a:b*/`, tags{"a": "b"}},
	{"after dollars that quote nothing", `select $1, a$b$, $2 /*a:b*/`, tags{"a": "b"}},
	{"after quotes in comments", "-- it's\r/* \" /* $$ */ */ select 1 /*a:b*/", tags{"a": "b"}},
	{"after a dollar quote", `select $x$'$x$/*a:b*/`, tags{"a": "b"}},

	{"cut in a value", `select 1 /*a='b',action='report`, tags{"a": "b"}},
	{"cut in a bare value", `select 1 /*a:b,action:report`, tags{"a": "b"}},
	{"cut in a string", `select '/*a:b*/`, nil},
}

func TestParse(t *testing.T) {
	for _, example := range examples {
		if got := sqltag.Parse(example.query); !maps.Equal(got, example.want) {
			t.Errorf("%s: %s has tags %q, want %q", example.name, example.query, got, example.want)
		}
	}
}

func TestHas(t *testing.T) {
	have := tags{"a": "b", "c": "d"}
	if !have.Has(tags{"a": "b"}) || !have.Has(nil) {
		t.Error("it lacks tags that it has")
	}
	if have.Has(tags{"a": "b", "c": "D"}) || have.Has(tags{"e": ""}) {
		t.Error("it has tags that it lacks")
	}
}

func FuzzCutText(f *testing.F) {
	for _, example := range examples {
		f.Add(example.query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		query = query[:min(len(query), 200)]
		whole := sqltag.Parse(query)
		for key, value := range whole {
			if text := key + "=" + value; !utf8.ValidString(text) || strings.Contains(text, "\x00") {
				t.Fatalf("%q has the tag %q, which is not text", query, text)
			}
		}
		for end := range len(query) {
			if cut := sqltag.Parse(query[:end]); !whole.Has(cut) {
				t.Fatalf("%q has %q, but cut to %q it has %q", query, whole, query[:end], cut)
			}
		}
	})
}

func FuzzQuotedText(f *testing.F) {
	for _, example := range examples {
		f.Add(example.query, "key", example.query)
	}
	f.Fuzz(func(t *testing.T, text, key, value string) {
		want := tags{strings.ToValidUTF8(key, "") + ".": strings.ToValidUTF8(value, "")}
		if strings.Contains(key+value, "\x00") {
			want = tags{"a": "b"}
		}
		for _, quoted := range []string{
			"'" + strings.ReplaceAll(text, "'", "''") + "'",
			"E'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'",
			`"` + strings.ReplaceAll(text, `"`, `""`) + `"`,
			"$q$" + strings.ReplaceAll(text, "q", "Q") + "$q$",
		} {
			query := "select " + quoted + " /*" + want.String() + "*/"
			if got := sqltag.Parse(query); !maps.Equal(got, want) {
				t.Fatalf("%q has %q, want %q", query, got, want)
			}
		}
	})
}
