package yamljson_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/base/yamljson"
)

func TestYAMLBecomesTheJSONThatItsAuthorMeant(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: é\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, text, want string }{
		{"", "b: 1\na: [x, {c: d}]", `{"b":1,"a":["x",{"c":"d"}]}`},
		{"", "a: [no, NO, yes, on, off, y]\non: 1", `{"a":["no","NO","yes","on","off","y"],"on":1}`},
		{"", "a: [true, False, null, ~, 'true']\nb:", `{"a":[true,false,null,null,"true"],"b":null}`},
		{"", "a: [1.10, -0.5, 1e3, 3889108265204450031123, 0, '010', !!str 7]", `{"a":[1.10,-0.5,1e3,3889108265204450031123,0,"010","7"]}`},
		{
			"", "a: 2030-01-31\nb: 2030-01-31 08:15:00\nc: 12:30\nd: 30s\ne: 1.2.3",
			`{"a":"2030-01-31","b":"2030-01-31 08:15:00","c":"12:30","d":"30s","e":"1.2.3"}`,
		},
		{"", "007: a\nnull: b\n'<<': c", `{"007":"a","null":"b","<<":"c"}`},
		{"", "cron: 0 2 * * * # at night\nurl: https://a.example/?b=c&d#e", `{"cron":"0 2 * * *","url":"https://a.example/?b=c&d#e"}`},
		{"", "a: |\n  <b>\n  \"c\"\n", `{"a":"<b>\n\"c\"\n"}`},
		{"", "a: &x {m: 1, n: 2}\nb: *x\nc: {<<: [*x, {m: 4, o: 5}], n: 3}", `{"a":{"m":1,"n":2},"b":{"m":1,"n":2},"c":{"n":3,"m":1,"o":5}}`},
		{"", "a: &x {}\nb: {<<: *x}", `{"a":{},"b":{}}`},
		{"", "\uFEFF# A comment\r\n---\r\na: 1\r\n---\r\n", `{"a":1}`},
		{"", utf16, `{"a":"é"}`},
		{"", "# Nothing\n", ""},
		{"a.YML", "{a: b}", `{"a":"b"}`},
		{"a.yaml", `{"a":  [1, 2]}`, `{"a":  [1, 2]}`},
		{"", "\uFEFF {a: b}", "\uFEFF {a: b}"},
		{"a.json", "// a\n{}", "// a\n{}"},
	} {
		if got, err := yamljson.Convert(c.name, []byte(c.text)); err != nil || string(got) != c.want {
			t.Errorf("%q: got %s (%v), want %s", c.text, got, err, c.want)
		}
	}
}

func TestYAMLThatIsAmbiguousOrBrokenIsRefused(t *testing.T) {
	t.Parallel()
	doubling := func(first, next string) string {
		lines := []string{"a0: &a0 " + first}
		for i := range 40 {
			lines = append(lines, fmt.Sprintf("a%d: &a%[1]d %s", i+1, strings.ReplaceAll(next, "@", fmt.Sprint("*a", i))))
		}
		return strings.Join(lines, "\n")
	}
	for want, texts := range map[string][]string{
		"line 1, column 4: a value such as 010": {
			"a: 010", "a: 089", "a: 0x1F", "a: 0o7", "a: +47", "a: 1_000", "a: .5", "a: .inf", "a: !!int hush",
		},
		`line 3, column 1: "a" is given twice, first at`: {"a: 1\nb: 2\n'a': 3"},
		"line 3, column 1: a second document":            {"a: 1\n---\nb: 2"},
		"reads no tags":                                  {"a: !hush", "a: !Ref b", "a: !!binary aGk=", "a: !!set {b}"},
		"a key must be text":                             {"a: {{ hush }}"},
		"put in quotes any text that begins": {
			"cron: */5 * * * *", "cron: * * * * *", "cron: @daily", "a: *hush", "a: b: c", "a:\n\tb: c",
		},
		"inside its own anchor": {"a: &a [*a]", "a: &a {<<: *a}"},
		"<< takes a mapping":    {"<<: 1"},
		"save it as UTF-8":      {"a: \xe9t\xe9"},
		"over the limit of 8 MiB": {
			doubling(strings.Repeat("x", 1000), "[@, @]"), doubling("{}", "{<<: [@, @]}"), "a: " + strings.Repeat("x", 8<<20),
		},
	} {
		for _, text := range texts {
			got, err := yamljson.Convert("", []byte(text))
			if problem.KindOf(err) == 0 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
				t.Errorf("%.100q: got %.100s (%v), want %s", text, got, err, want)
			}
		}
	}
}
