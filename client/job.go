package client

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// Job is a job to enqueue. It needs a Target or a URL. A field that is zero has its default.
type Job struct {
	Target, URL, Method string
	Headers             map[string]string
	// Body is sent exactly as it is. It must be JSON, unless ContentType says otherwise.
	Body        []byte
	ContentType string

	Delay, ExpiresIn, Timeout time.Duration
	RunAt, ExpiresAt          time.Time
	Priority, MaxAttempts     int
	Key, IdempotencyKey       string
	DebounceKey               string
	DebounceMax               time.Duration
	// Parent is a job's id. OnSuccess and OnDead name targets.
	Parent, OnSuccess, OnDead string

	// topic and tenant are set if it stands for an Event.
	topic, tenant string
}

// field is one that a Job gives. Its name is the API's and sluice.enqueue's, and both read its text.
type field struct {
	name, sqlType, text string
}

// fields returns all that j gives but its body.
func (j *Job) fields() ([]field, error) {
	contentType := j.ContentType
	if contentType == "" && len(j.Body) > 0 {
		if !json.Valid(j.Body) {
			return nil, errors.New("body: is not JSON; set ContentType to send other bytes")
		}
		contentType = "application/json"
	}
	var headers []byte
	if len(j.Headers) > 0 {
		headers, _ = json.Marshal(j.Headers) // Strings can't fail.
	}
	text := func(name, value string) field { return field{name, "text", value} }
	all := []field{
		text("target", j.Target), text("url", j.URL), text("method", j.Method), text("content_type", contentType),
		text("key", j.Key), text("idempotency_key", j.IdempotencyKey), text("debounce_key", j.DebounceKey),
		text("topic", j.topic), text("tenant", j.tenant),
		text("parent", j.Parent), text("on_success", j.OnSuccess), text("on_dead", j.OnDead),
		span("delay", j.Delay), span("expires_in", j.ExpiresIn), span("timeout", j.Timeout), span("debounce_max", j.DebounceMax),
		moment("run_at", j.RunAt), moment("expires_at", j.ExpiresAt),
		number("priority", j.Priority), number("max_attempts", j.MaxAttempts), {"headers", "jsonb", string(headers)},
	}
	if i := slices.IndexFunc(all, func(f field) bool { return !utf8.ValidString(f.text) }); i >= 0 {
		return nil, errors.New(all[i].name + ": is not UTF-8")
	}
	return slices.DeleteFunc(all, func(f field) bool { return f.text == "" }), nil
}

func span(name string, d time.Duration) field {
	if d == 0 {
		return field{}
	}
	return field{name, "interval", strconv.FormatFloat(d.Seconds(), 'f', 6, 64) + "s"}
}

func moment(name string, t time.Time) field {
	if t.IsZero() {
		return field{}
	}
	return field{name, "timestamptz", t.UTC().Format(time.RFC3339Nano)}
}

func number(name string, n int) field {
	if n == 0 {
		return field{}
	}
	return field{name, "bigint", strconv.Itoa(n)}
}

// json returns the job as the API reads it.
func (j *Job) json() ([]byte, error) {
	fields, err := j.fields()
	if err != nil {
		return nil, err
	}
	members := map[string]json.RawMessage{}
	for _, f := range fields {
		members[f.name] = []byte(f.text)
		if f.sqlType != "bigint" && f.sqlType != "jsonb" {
			members[f.name], _ = json.Marshal(f.text) // A string can't fail.
		}
	}
	if len(j.Body) > 0 {
		members["body_base64"], _ = json.Marshal(j.Body) // Nor can bytes.
	}
	return json.Marshal(members)
}

// Status is how a job stands.
type Status struct {
	ID string `json:"id"`
	// State is scheduled, ready, running, succeeded, dead or canceled.
	State string `json:"state"`
	// Duplicate is set if an enqueue's idempotency key was taken, and this is the first job.
	Duplicate bool `json:"duplicate"`
	// Error is "expired" or "disabled" for a job that is dead for that reason.
	// ReplacedBy is the later job for which a debounced one was canceled.
	Error      string `json:"error"`
	ReplacedBy string `json:"replaced_by"`
	// NextAttemptAt is zero unless the job waits, and FinishBy unless it is being finished later.
	NextAttemptAt time.Time `json:"next_attempt_at"`
	FinishBy      time.Time `json:"finish_by"`
	// JSON is the whole answer. For a token that can read, that has the attempts too.
	JSON json.RawMessage `json:"-"`
}

// Finished reports whether the job has ended.
func (s Status) Finished() bool {
	return s.State == "succeeded" || s.State == "dead" || s.State == "canceled"
}
