package push

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/base/tracing"
)

// batchExcerpt is how much of an answer is kept when it is about several jobs, each of which stores a copy.
const batchExcerpt = 256

// Element is one job of a batch.
type Element struct {
	ID                      string
	Attempt                 int
	Key, Topic, ContentType string
	Trace                   tracing.Headers
	Body                    []byte
}

// JSON returns the element as it stands in the request. A body in JSON is there byte for byte, and any other in base64.
func (e Element) JSON() []byte {
	out := make([]byte, 0, 128+len(e.Key)+len(e.Body))
	text := func(name, value string) {
		if value != "" {
			out, _ = jsontext.AppendQuote(append(out, name...), value) // It mends text that is not UTF-8.
		}
	}
	text(`{"id":`, e.ID)
	out = strconv.AppendInt(append(out, `,"attempt":`...), int64(e.Attempt), 10)
	text(`,"key":`, e.Key)
	text(`,"topic":`, e.Topic)
	text(`,"traceparent":`, e.Trace.Parent)
	text(`,"tracestate":`, e.Trace.State)
	// JSON.stringify escapes half a surrogate pair, as of an emoji that was cut. That is JSON too, and only the last option allows it.
	embedded := isJSON(e.ContentType) && utf8.Valid(e.Body) &&
		jsontext.Value(e.Body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch {
	case embedded:
		out = append(append(out, `,"body":`...), e.Body...)
	case len(e.Body) > 0:
		out = append(base64.StdEncoding.AppendEncode(append(out, `,"body_base64":"`...), e.Body), '"')
	}
	if !embedded || e.ContentType != jsonType {
		text(`,"content_type":`, e.ContentType)
	}
	return append(out, '}')
}

const jsonType = "application/json"

func isJSON(contentType string) bool {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	media = strings.TrimSpace(media)
	return media == jsonType || strings.HasSuffix(media, "+json")
}

// SetBatch makes r a request for the jobs with these ids, given the JSON of their elements.
// The same jobs get the same webhook-id, in any order.
func (r *Request) SetBatch(ids []string, elements [][]byte) {
	size := 1
	for _, element := range elements {
		size += len(element) + 1
	}
	body := append(make([]byte, 0, size), '[')
	for _, element := range elements {
		body = append(append(body, element...), ',')
	}
	body[size-1] = ']'
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(ids)), ",")))
	r.batch, r.Body, r.ContentType, r.JobID = ids, body, jsonType, "batch_"+hex.EncodeToString(sum[:24])
}

// readBatchAnswer is readResponse for a 2xx to a batch. That may name jobs that failed, so all of it is read.
// If it may name some and can't be understood, no job counts as done.
func readBatchAnswer(resp *http.Response, r *Request) (Result, error) {
	limit := 64<<10 + len(r.Body) + len(r.batch)<<10
	answer, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	res := Result{Status: resp.StatusCode, Truncated: err != nil || len(answer) > Excerpt}
	if len(answer) > 0 {
		res.Response = bytes.Clone(answer[:min(len(answer), Excerpt)])
	}
	text := bytes.TrimSpace(bytes.TrimPrefix(answer, []byte("\ufeff")))
	switch {
	case len(text) > 0 && isCompressed(resp.Header.Get("Content-Encoding")):
		res.Error = "the answer is compressed, so it is not known which jobs failed; send it with no Content-Encoding"
	case len(text) > 0 && text[0] != '{' && !failedMember.Match(text):
		// Such as "OK". It is a success even if the rest of it didn't come.
	case err != nil:
		res.Rejected = true
	case len(answer) > limit:
		res.Error = fmt.Sprintf("the answer is longer than %d bytes, so it is not known which jobs failed", limit)
	default:
		res.Failed, res.Error = failedJobs(text, r.batch)
	}
	res.Rejected = res.Rejected || res.Error != ""
	return res, err
}

// failedMember finds "failed" in what is not a JSON object, as when a warning was printed first or the JSON was encoded twice.
var failedMember = regexp.MustCompile(`failed\\*["']\s*:`)

// failedJobs returns the jobs that an answer names, or what is wrong with it.
func failedJobs(answer []byte, batch []string) (failed map[string]bool, fault string) {
	const cure = `; answer {"failed": ["job_…"]}, or nothing if all succeeded`
	var object struct{ Failed json.RawMessage }
	if json.Unmarshal(answer, &object) != nil {
		if bytes.Contains(bytes.ToLower(answer), []byte("failed")) {
			return nil, "the answer speaks of failed jobs, and is not a JSON object" + cure
		}
		return nil, ""
	}
	switch string(object.Failed) {
	case "", "0", "false":
		return nil, ""
	}
	var ids []string
	if json.Unmarshal(object.Failed, &ids) != nil {
		return nil, `the answer's "failed" is not a list of job ids` + cure
	}
	failed = make(map[string]bool, len(batch))
	for _, id := range batch {
		failed[id] = false
	}
	for _, id := range ids {
		if _, sent := failed[id]; !sent {
			return nil, `the answer's "failed" names something that is no job of this batch` + cure
		}
		failed[id] = true
	}
	return failed, ""
}
