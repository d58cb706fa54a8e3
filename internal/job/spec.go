// Package job turns requests into jobs, stores them, and reads them back.
//
// It checks only the form of each field. What a job may be is decided in SQL, by
// sluice.store_jobs, so that the API and sluice.enqueue can't disagree.
package job

import (
	"bytes"
	"encoding/base64"
	"maps"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/base/weburl"
)

// Spec is a job to be enqueued. A field that was not given is null.
type Spec struct {
	Target, URL, Method, ContentType         pgtype.Text
	Key, IdempotencyKey, Parent, Traceparent pgtype.Text
	OnSuccess, OnDead                        pgtype.Text
	Priority, MaxAttempts                    pgtype.Int8
	Delay                                    pgtype.Interval
	RunAt                                    pgtype.Timestamptz
	// Headers is a JSON object.
	Headers []byte
	Body    []byte

	// bodyField is the field that gave Body, and bodyType the content type that it implies.
	bodyField, bodyType string
}

// These are the most bytes that a field may have. SQL holds sluice.enqueue to the same.
const (
	maxShort   = 255
	maxURL     = 8192
	maxHeaders = 16 << 10
)

// size is about how many bytes jobs send to the database.
func size(jobs []Spec) (total int) {
	for i := range jobs {
		s := &jobs[i]
		total += len(s.Body) + len(s.Headers)
		for _, text := range []pgtype.Text{s.Target, s.URL, s.Method, s.ContentType, s.Key, s.IdempotencyKey, s.Parent, s.OnSuccess, s.OnDead} {
			total += len(text.String)
		}
	}
	return total
}

// Text returns a field's value, which is null if s is empty.
func Text(s string) pgtype.Text { return pgtype.Text{String: s, Valid: s != ""} }

// optional wraps the store function of a field for which null means the default.
func optional(store func(*Spec, input.Value) error) func(*Spec, input.Value) error {
	return func(s *Spec, v input.Value) error {
		if v.Null() {
			return nil
		}
		return store(s, v)
	}
}

func textField(field func(*Spec) *pgtype.Text) func(*Spec, input.Value) error {
	return optional(func(s *Spec, v input.Value) error {
		text, err := v.TextUpTo(maxShort)
		*field(s) = pgtype.Text{String: text, Valid: true}
		return err
	})
}

func intField(field func(*Spec) *pgtype.Int8) func(*Spec, input.Value) error {
	return optional(func(s *Spec, v input.Value) error {
		n, err := v.Int()
		*field(s) = pgtype.Int8{Int64: n, Valid: true}
		return err
	})
}

// optionFields can be given in a query string too.
var optionFields = input.Fields[Spec]{
	"url":             optional((*Spec).setURL),
	"method":          textField(func(s *Spec) *pgtype.Text { return &s.Method }),
	"key":             textField(func(s *Spec) *pgtype.Text { return &s.Key }),
	"idempotency_key": textField(func(s *Spec) *pgtype.Text { return &s.IdempotencyKey }),
	"parent":          textField(func(s *Spec) *pgtype.Text { return &s.Parent }),
	"priority":        intField(func(s *Spec) *pgtype.Int8 { return &s.Priority }),
	"max_attempts":    intField(func(s *Spec) *pgtype.Int8 { return &s.MaxAttempts }),
	"delay":           optional((*Spec).setDelay),
	"run_at":          optional((*Spec).setRunAt),
	"on_success":      textField(func(s *Spec) *pgtype.Text { return &s.OnSuccess }),
	"on_dead":         textField(func(s *Spec) *pgtype.Text { return &s.OnDead }),
}

var jobFields = func() input.Fields[Spec] {
	fields := input.Fields[Spec]{
		"target":       optional((*Spec).setTarget),
		"content_type": textField(func(s *Spec) *pgtype.Text { return &s.ContentType }),
		"headers":      optional((*Spec).setHeaders),
		"body":         func(s *Spec, v input.Value) error { return s.setBody(v, v.Raw(), "application/json") },
		"body_text":    optional((*Spec).setBodyText),
		"body_base64":  optional((*Spec).setBodyBase64),
	}
	maps.Copy(fields, optionFields)
	return fields
}()

func (s *Spec) setTarget(v input.Value) error {
	name, err := v.TextUpTo(maxShort)
	// The error for an unknown target would quote it, with its password or query.
	if strings.ContainsAny(name, "/?@") {
		return v.Errorf("must be a target's name; give an address as url")
	}
	s.Target = pgtype.Text{String: name, Valid: true}
	return err
}

// foreignHost finds a URL's host if that is not plain ASCII.
var foreignHost = regexp.MustCompile(`^(?:[^/?#]*:)?//(?:[^/?#]*@)?([^/?#@]*[%[:^ascii:]][^/?#@]*)(?:[/?#]|$)`)

// setURL converts only the host, which SQL can't do for every name. The rest stays as written, as it does in sluice.enqueue.
func (s *Spec) setURL(v input.Value) error {
	address, err := v.TextUpTo(maxURL)
	if err != nil {
		return err
	}
	if strings.ContainsFunc(address, func(r rune) bool { return r > unicode.MaxASCII || r == '%' }) {
		if at := foreignHost.FindStringSubmatchIndex(address); at != nil {
			host, _, err := weburl.Normalize("//" + address[at[2]:at[3]])
			if err != nil {
				return v.Errorf("%v", err)
			}
			address = address[:at[2]] + strings.TrimPrefix(host, "//") + address[at[3]:]
		}
	}
	s.URL = pgtype.Text{String: address, Valid: true}
	return nil
}

func (s *Spec) setDelay(v input.Value) error {
	delay, err := v.Duration()
	s.Delay = pgtype.Interval{Microseconds: delay.Microseconds(), Valid: true}
	return err
}

func (s *Spec) setRunAt(v input.Value) error { return readTime(&s.RunAt, v) }

func (s *Spec) setHeaders(v input.Value) error {
	members, err := v.Members()
	if err != nil {
		return err
	}
	total := 0
	for _, member := range members {
		if strings.ContainsRune(member.Key, 0) {
			return member.Errorf("is not a header name")
		}
		value, err := member.Text()
		if err != nil {
			return err
		}
		if total += len(member.Key) + len(value); total > maxHeaders {
			return v.Errorf("are larger than 16 KiB")
		}
	}
	// The values are sound, so this finds a name that PostgreSQL could not read.
	if !jsontext.Value(v.Raw()).IsValid() {
		return v.Errorf(`a name has a \u escape that is half of a surrogate pair`)
	}
	// As written: encoding/json would make six bytes of every <.
	s.Headers = v.Raw()
	return nil
}

func (s *Spec) setBody(v input.Value, body []byte, contentType string) error {
	if s.bodyField != "" && s.bodyField != v.Key {
		return v.Errorf("can't be given with %s; a job has one body", s.bodyField)
	}
	s.Body, s.bodyField, s.bodyType = body, v.Key, contentType
	return nil
}

func (s *Spec) setBodyText(v input.Value) error {
	text, err := v.Bytes()
	if err != nil {
		return err
	}
	return s.setBody(v, text, "text/plain; charset=utf-8")
}

func (s *Spec) setBodyBase64(v input.Value) error {
	text, err := v.Bytes()
	if err != nil {
		return err
	}
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	body, err := encoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return v.Errorf("is not base64: %v", err)
	}
	return s.setBody(v, body, octetStream)
}

const octetStream = "application/octet-stream"

// read fills s from the members of a job object.
func (s *Spec) read(members []input.Value, maxBody int) error {
	if err := jobFields.Read(s, members); err != nil {
		return err
	}
	if len(s.Body) > maxBody {
		return problem.TooLarge.Errorf("%s: is %d bytes, over the limit of %d (SLUICE_MAX_BODY)", s.bodyField, len(s.Body), maxBody)
	}
	if !s.ContentType.Valid {
		s.ContentType = Text(s.bodyType)
	}
	return nil
}

// SetIdempotencyKey applies the value of an Idempotency-Key header.
func (s *Spec) SetIdempotencyKey(header string) error {
	key, err := input.Bare("Idempotency-Key", header).TextUpTo(maxShort)
	if err != nil {
		return err
	}
	if s.IdempotencyKey.Valid && s.IdempotencyKey.String != key {
		return problem.Invalid.Errorf("idempotency_key: differs from the Idempotency-Key header; give one of them")
	}
	s.IdempotencyKey = pgtype.Text{String: key, Valid: true}
	return nil
}
