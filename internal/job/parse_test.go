package job_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/problem"
)

// Parse either fails with a problem that can be shown, or finds the jobs and bodies that encoding/json finds.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"target": "a", "body": {"b":1, "a":2,"a":3,"h":"<&>"}}`, `[{"body": null}, {"body_text": "\u0000", "delay": "1d"}]`, `[]`,
		"{\"body\": 1 }\r\n{\"body_base64\": \"AA==\", \"headers\": {\"a\": \"b\"}}\n", `{"run_at": "2030-01-31 09:00:00+02", "priority": 1e1}`,
		`[{"b\u006fdy": "\ud800"}]`, `[{},]`, `{"key": "\u0000"}`, "\xff\xfe{\x00}\x00", `{a:nul}`,
	} {
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, raw []byte, lines bool) {
		request, err := job.Parse(bytes.Clone(raw), lines, 64)
		if err != nil {
			if problem.KindOf(err) == 0 || !utf8.ValidString(err.Error()) {
				t.Fatalf("%q: the error %q is not fit to show", raw, err)
			}
			return
		}
		if !utf8.Valid(raw) {
			return // UTF-16, which encoding/json doesn't read.
		}
		want, err := objects(bytes.TrimPrefix(raw, []byte("\ufeff")))
		if err != nil || len(want) != len(request.Jobs) || !request.Batch && len(want) != 1 {
			t.Fatalf("%q: got %d jobs (batch: %t), want %d (%v)", raw, len(request.Jobs), request.Batch, len(want), err)
		}
		for i, spec := range request.Jobs {
			if body, given := want[i]["body"]; given && !bytes.Equal(spec.Body, body) || len(spec.Body) > 64 {
				t.Fatalf("%q: job %d has the body %q, want %q", raw, i+1, spec.Body, body)
			}
		}
	})
}

func objects(raw []byte) (all []map[string]json.RawMessage, err error) {
	if bytes.HasPrefix(bytes.TrimSpace(raw), []byte("[")) {
		err = json.Unmarshal(raw, &all)
		return all, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(raw)); ; {
		var one map[string]json.RawMessage
		if err := decoder.Decode(&one); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
}
