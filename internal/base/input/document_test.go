package input_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

func TestByteOrderMarkNamesTheEncoding(t *testing.T) {
	t.Parallel()
	for _, raw := range []string{
		`{"é":1}`, "\ufeff" + `{"é":1}`,
		"\xff\xfe{\x00\"\x00\xe9\x00\"\x00:\x001\x00}\x00", "\xfe\xff\x00{\x00\"\x00\xe9\x00\"\x00:\x001\x00}",
	} {
		members, _, err := input.Object([]byte(raw))
		if err != nil || len(members) != 1 || members[0].Key != "é" || string(members[0].Raw()) != "1" {
			t.Errorf("%q: got %v (%v)", raw, members, err)
		}
	}
}

func TestAlmostJSONIsPlacedAndExplained(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ raw, place, advice string }{
		{`{'a': 1}`, "line 1, column 2", `JSON needs plain double quotes (")`},
		{`{"é": “b”}`, "line 1, column 7", `JSON needs plain double quotes (")`},
		{"{\r\n  // why\r\n}", "line 2, column 3", "JSON has no comments"},
		{`{"a": 1,}`, "line 1, column 8", "remove the comma"},
		{"```json\n{}\n```", "line 1, column 1", "remove the Markdown fence"},
		{`{"a": NaN}`, "line 1, column 7", "send null or a string"},
		{`{"a": nan}`, "line 1, column 7", "send null or a string"},
		{`{"a": [-Infinity]}`, "line 1, column 9", "send null or a string"},
		{`{"a": True}`, "line 1, column 7", "JSON's words are true, false and null"},
		{`{target:email}`, "line 1, column 2", "need double quotes, which a shell may have removed"},
		{`{"a": email}`, "line 1, column 7", "need double quotes, which a shell may have removed"},
		{"{\u00a0}", "line 1, column 2", "this only looks like a space; remove it"},
		{`{"a": "b`, "line 1, column 9", "the text ends before the JSON value does"},
		{"{\x00}\x00", "line 1, column 2", "if this is UTF-16 or UTF-32, save it as UTF-8"},
		{"{\"caf\xe9\": 1}", "line 1, column 6", "the text is not UTF-8; save it as UTF-8"},
	} {
		_, _, err := input.Object([]byte(tt.raw))
		if problem.KindOf(err) != problem.Unreadable || !strings.HasPrefix(err.Error(), "invalid JSON at "+tt.place+": ") || !strings.HasSuffix(err.Error(), tt.advice) {
			t.Errorf("%q: got %v, want %s and %s", tt.raw, err, tt.place, tt.advice)
		}
	}
}
