package job

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/wire"
)

// Fields is all that a request may say of a job. Only for body is null a value; for the others it means the default.
var Fields = slices.Concat(wire.Fields[Spec]{
	{Name: "body", Is: wire.Anything, Doc: "Any JSON value, sent exactly as it was written.",
		Read: func(s *Spec, v input.Value) error { return s.setBody(v, v.Raw(), "application/json") }},
}, contentFields, QueryFields)

// contentFields are those that a raw enqueue takes from its path, its headers and its body.
var contentFields = wire.Fields[Spec]{
	{Name: "target", Is: shortText, Doc: "A target's name. A job needs this or url.", Read: (*Spec).setTarget},
	{Name: "body_text", Is: wire.Text, Doc: "In place of body: text, sent as UTF-8.", Read: (*Spec).setBodyText},
	{Name: "body_base64", Is: wire.Text, Doc: "In place of body: bytes, in base64.", Read: (*Spec).setBodyBase64},
	{Name: "content_type", Is: shortText, Doc: "By default it follows from the body's field.",
		Flag: "the media `type` of a body that is not to be read as JSON",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.ContentType })},
	{Name: "headers", Is: wire.MapOf(wire.Text).UpTo(1000), Doc: "Up to 16 KiB. The target's win.", Read: (*Spec).setHeaders},
}.SkipNulls()

// QueryFields can be given in the query string of a raw enqueue too. A new one belongs in [wire.JobOptionFields].
var QueryFields = wire.Fields[Spec]{
	{Name: "url", Is: wire.Text.UpTo(maxURL),
		Doc: "Without target, any http or https URL, whose origin's automatic target is used. With target, it may be relative, " +
			"and needs allow_overrides unless the target is automatic. A user name and password in it are sent as Basic authentication.",
		Flag: "the `URL` to call in place of the target's, which needs its allow_overrides",
		Read: (*Spec).setURL},
	{Name: "method", Is: shortText,
		Doc:  "GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS. It needs allow_overrides, unless the target is automatic.",
		Flag: "the HTTP `method`, in place of the target's",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.Method })},
	{Name: "delay", Is: wire.Duration.UpTo(input.MaxScalar), Doc: "How long to wait, up to 10 years. Not with run_at.",
		Flag: "start after this `duration`, such as 10m",
		Read: wire.Into(readInterval, func(s *Spec) *pgtype.Interval { return &s.Delay })},
	{Name: "run_at", Is: wire.Time.UpTo(input.MaxScalar), Doc: "The earliest start.",
		Flag: "start at this `time`, such as 2030-01-31T09:00:00Z",
		Read: wire.Into(readTime, func(s *Spec) *pgtype.Timestamptz { return &s.RunAt })},
	{Name: "priority", Is: wire.Between(-100, 100).ByDefault("0"), Doc: "Within a key, higher goes first. 0 by default.",
		Flag: "a `number` from -100 to 100; within a key, the higher starts first",
		Read: wire.Into(readInt, func(s *Spec) *pgtype.Int8 { return &s.Priority })},
	{Name: "key", Is: shortText, Doc: "Up to 255 bytes that group jobs, such as a tenant's id.",
		Flag: "the `key` that groups jobs, such as a tenant's id",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.Key })},
	{Name: "idempotency_key", Is: shortText, Doc: "1 to 255 bytes, unique in the target while the job is kept.",
		Flag: "a `key` that makes it safe to repeat this command",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.IdempotencyKey })},
	{Name: "max_attempts", Is: wire.Between(1, 10_000), Doc: "In place of the target's.",
		Flag: "the `number` of attempts, in place of the target's",
		Read: wire.Into(readInt, func(s *Spec) *pgtype.Int8 { return &s.MaxAttempts })},
	{Name: "parent", Is: shortText, Doc: "The id of the job that led to this one.",
		Flag: "the `id` of the job that led to this one",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.Parent })},
	{Name: "on_success", Is: shortText, Doc: "The target that gets a callback when a job succeeds.",
		Flag: "the `target` that gets a job when this one succeeds",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.OnSuccess })},
	{Name: "on_dead", Is: shortText, Doc: "The target that gets a callback when a job dies.",
		Flag: "the `target` that gets a job when this one is dead",
		Read: wire.Into(readText, func(s *Spec) *pgtype.Text { return &s.OnDead })},
}.With(wire.Within(wire.JobOptionFields, func(s *Spec) *wire.JobOptions { return &s.Options })...).SkipNulls()

var shortText = wire.Text.UpTo(maxShort)

func readText(v input.Value) (pgtype.Text, error) {
	text, err := v.TextUpTo(maxShort)
	return pgtype.Text{String: text, Valid: true}, err
}

func readInt(v input.Value) (pgtype.Int8, error) {
	n, err := v.Int()
	return pgtype.Int8{Int64: n, Valid: true}, err
}

func readInterval(v input.Value) (pgtype.Interval, error) {
	d, err := v.Duration()
	return pgtype.Interval{Microseconds: d.Microseconds(), Valid: true}, err
}

func readTime(v input.Value) (pgtype.Timestamptz, error) {
	at, err := v.Time()
	// PostgreSQL keeps microseconds, and rounding up keeps a run_at from being early and a filter's bounds exact.
	return pgtype.Timestamptz{Time: at.Add(time.Microsecond - 1).Truncate(time.Microsecond), Valid: true}, err
}
