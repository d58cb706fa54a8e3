package input_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

// short keeps an input clear of the limits on members and depth, which encoding/json doesn't share.
const short = 2000

// wantClean checks that err is nil, or a problem that fits on one line of an answer.
func wantClean(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		return
	}
	text := err.Error()
	if problem.KindOf(err) == 0 || len(text) > 1000 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("the error %q is not fit to show", text)
	}
}

func byName(members []input.Value) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	for _, member := range members {
		all[member.Key] = member.Raw()
	}
	return all
}

// Object accepts the UTF-8 that encoding/json accepts and finds the same members, also once it is UTF-16.
func FuzzObject(f *testing.F) {
	for _, seed := range []string{
		`{}`, " \r\n", `{"a": [1, {"b": null}], "a": "é😀", "\u0062": -0.0e1 }`, `{"\ud800": "\udc00"}`, `{"a":1}{}`, `[]`, `null`,
		`{'a': True,}`, "{\"a\": \"\n\"}", `{"a": "\u12"}`, "\ufeff{}", "\xff\xfe{\x00}\x00", "\xfe\xff\xd8", "{\"\xe9\": 1}", "{\"\uFFFD\": 1}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		members, blank, err := input.Object(raw)
		if wantClean(t, err); !utf8.Valid(raw) || len(raw) > short {
			return
		}
		text := bytes.TrimPrefix(raw, []byte("\ufeff"))
		if blank != (len(bytes.Trim(text, " \t\r\n")) == 0) {
			t.Fatalf("blank is %t", blank)
		}
		var want map[string]json.RawMessage
		valid := json.Unmarshal(text, &want) == nil && want != nil
		if (valid || blank) != (err == nil) || valid && !reflect.DeepEqual(byName(members), want) {
			t.Fatalf("got %q (%v), want %q (valid: %t)", byName(members), err, want, valid)
		}
		wide, _ := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().Bytes(text) // Valid UTF-8 can't fail.
		if again, _, wideErr := input.Object(wide); (wideErr == nil) != (err == nil) || !reflect.DeepEqual(byName(again), byName(members)) {
			t.Fatalf("as UTF-16: got %q (%v), want %q (%v)", byName(again), wideErr, byName(members), err)
		}
	})
}

// agrees checks that what a Value was read as is what encoding/json reads, and reports whether it was read at all.
func agrees[T any](t *testing.T, v input.Value, got T, err error) bool {
	t.Helper()
	if wantClean(t, err); err != nil {
		return false
	}
	var want T
	if err := json.Unmarshal(v.Raw(), &want); err != nil || v.Null() || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v (%v)", got, want, err)
	}
	return true
}

func depthOf(raw []byte) (deepest int) {
	tokens, depth := json.NewDecoder(bytes.NewReader(raw)), 0
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// A Value reads as at most its own JSON type, with the content that encoding/json finds.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		`"a\n\u00e9\ud83d\ude00"`, `"\u0000"`, `"\ud800"`, `true`, `null`, `-7`, `1e3`, `5.0`, `0.5`, `9223372036854775808`, `1e999`,
		`[1, [], "a" ]`, `{"a": {}, "b": 2}`, `{"a": 1, "\u0061": 2}`, `"1h30m"`, `"2030-01-31 09:00:00+02"`,
		`"[{"`, `["\"[[", {"]\\": [[]]}, []]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		members, _, err := input.Object([]byte(`{"v": ` + raw + `}`))
		if err != nil || len(raw) > short {
			return
		}
		v := members[0]
		text, err := v.Text()
		if read := agrees(t, v, text, err); strings.ContainsRune(text, 0) || !read && v.IsText() && !strings.Contains(raw, `\u`) {
			t.Fatalf("as text: got %q (%v)", text, err)
		}
		truth, err := v.Bool()
		agrees(t, v, truth, err)

		n, err := v.Int()
		var number float64
		whole := json.Unmarshal(v.Raw(), &number) == nil && !v.Null() && number == math.Trunc(number) && math.Abs(number) <= 1<<53 &&
			len(v.Raw()) <= input.MaxScalar
		if !agrees(t, v, float64(n), err) && whole {
			t.Fatalf("as a whole number: %v", err)
		}

		inner, err := v.Members()
		agrees(t, v, byName(inner), err)
		items, err := v.Items()
		list := []json.RawMessage{}
		for _, item := range items {
			list = append(list, item.Raw())
		}
		if agrees(t, v, list, err) != (v.Raw()[0] == '[') {
			t.Fatalf("as an array: %v", err)
		}

		if got, want := v.Depth(), depthOf(v.Raw()); got != want {
			t.Fatalf("its depth is %d, want %d", got, want)
		}

		_, err = v.Duration()
		wantClean(t, err)
		_, err = v.Time()
		wantClean(t, err)
	})
}

// Query drops no parameter that net/url finds, and no reading of one, or of its name, gives an unclean error.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"", "delay=10m&key=a%2Bb+c", "a=1&a=2&=&b", "key=100%", "a;b", "%ff=%00", "run_at=2030-01-31T09:00:00+02:00", "n=1e2"} {
		f.Add(seed)
	}
	known := wire.Fields[int]{{Name: "delay", Read: func(*int, input.Value) error { return nil }}}
	f.Fuzz(func(t *testing.T, raw string) {
		values, err := input.Query(raw)
		wantClean(t, err)
		got := url.Values{}
		for _, v := range values {
			got.Add(v.Key, string(v.Raw()))
			text, textErr := v.Text()
			if storable := len(v.Raw()) <= input.MaxText && utf8.Valid(v.Raw()) && !bytes.Contains(v.Raw(), []byte{0}); storable != (textErr == nil) || storable && text != string(v.Raw()) {
				t.Fatalf("%q reads as %q (%v)", v.Raw(), text, textErr)
			}
			_, intErr := v.Int()
			_, durationErr := v.Duration()
			_, timeErr := v.Time()
			for _, err := range []error{textErr, intErr, durationErr, timeErr} {
				wantClean(t, err)
			}
		}
		want, wantErr := url.ParseQuery(raw)
		if (err == nil) != (wantErr == nil) || err == nil && !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q (%v), want %q (%v)", got, err, want, wantErr)
		}
		err = known.Read(new(int), values)
		if wantClean(t, err); (err == nil) != (len(values) == 0 || len(values) == 1 && values[0].Key == "delay") {
			t.Fatalf("reading %q as delay alone: %v", got, err)
		}
	})
}
