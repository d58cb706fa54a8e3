package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	saved, err := encoding.ReplaceUnsupported(as.NewEncoder()).String(text)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func pretty(t *testing.T, text string) string {
	t.Helper()
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(text), "", "\t"); err != nil {
		t.Fatal(err)
	}
	return indented.String()
}

// savedForms returns text as editors and shells save it, by the name of each way.
func savedForms(t *testing.T, text string) map[string]string {
	windows := strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"
	return map[string]string{
		"as it is":          text,
		"byte-order mark":   "\ufeff" + text,
		"CRLF":              windows,
		"CR":                strings.ReplaceAll(text, "\n", "\r"),
		"blank lines":       "\n \n" + strings.ReplaceAll(text, "\n", "\n\t\n\n") + "\n\n",
		"PowerShell's >":    encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), windows),
		"big-endian UTF-16": encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text),
	}
}

// refusesUnreadableForms checks that the ways of saving text that can't be read for certain are named.
func (c cluster) refusesUnreadableForms(method, path, text string) {
	c.t.Helper()
	const wide = "if this is UTF-16 or UTF-32, save it as UTF-8"
	marked := encoded(c.t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
	for saved, cause := range map[string]string{
		encoded(c.t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text): wide,
		encoded(c.t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), text):    wide,
		encoded(c.t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), text):          wide,
		encoded(c.t, charmap.Windows1252, text):                                    "the text is not UTF-8; save it as UTF-8",
		strings.Replace(marked, "\xe9\x00", "\x00\xd8", 1):                         "is not valid UTF-16",
		marked[:len(marked)-1]: "is not valid UTF-16",
		"\ufeff\ufeff" + text:  "remove this byte-order mark",
	} {
		contains(c.t, c.refuses(400, "", method, path, saved).Body, cause)
	}
}

func TestJobsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	c := start(t)
	one, two := `{"target":"email","key":"é","body":"水😀\r\n`+"\uFFFD"+`"}`, `{"target":"email","key":"b","body_text":"a\nb"}`
	want := []string{`é "水😀\r\n` + "\uFFFD" + `"`, "b a\nb"}
	for layout, text := range map[string]string{
		"lines": one + "\n" + two, "no line break": one + two, "array": array(one, two),
		"pretty objects": pretty(t, one) + "\n" + pretty(t, two), "pretty array": pretty(t, array(one, two)),
	} {
		for form, saved := range savedForms(t, text) {
			var got []string
			for _, receipt := range receipts(t, c.Call(202, post, "/v1/jobs", saved)) {
				body, _ := c.body(receipt.ID)
				got = append(got, *c.Job(receipt.ID).Key+" "+body)
			}
			equal(t, layout+", "+form, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
		}
	}
	stored := c.Count(countJobs)
	c.refusesUnreadableForms(post, "/v1/jobs", one+"\n"+two)
	contains(t, c.refuses(400, "invalid JSON at line 2, column 1", post, "/v1/jobs", "\ufeff"+one+"\n\ufeff"+two).Body, "left from joining files")
	equal(t, "jobs", c.Count(countJobs), stored)
}

func TestTargetsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	c := start(t)
	const path, settings = "/v1/targets/email", `{"url":"https://example.com/é😀","timeout":"5s","retry":{"give_up_on":[404,410]}}`
	want := c.Call(200, put, path, settings).Body
	contains(t, want, "/%C3%A9%F0%9F%98%80", `"5s"`, "[404,410]")
	for form, saved := range savedForms(t, pretty(t, settings)) {
		equal(t, form, c.Call(200, put, path, saved).Body, want)
	}
	c.refusesUnreadableForms(put, path, settings)
	c.refuses(400, "invalid JSON at line 2, column 1: more text follows", put, path, settings+"\n"+settings)
}
