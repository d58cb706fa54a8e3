package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

const bodyHelp = `BODY is JSON, or @FILE, or - for standard input. With --content-type it may be any bytes, and is sent unchanged.`

// jobOptions are the flags that each give the job's field of the same name. The API checks their values.
var jobOptions = []struct {
	flag, usage string
	number      bool
	// once marks those that make no sense for every job of a schedule.
	once bool
}{
	{flag: "url", usage: "the `URL` to call in place of the target's, which needs its allow_overrides"},
	{flag: "method", usage: "the HTTP `method`, in place of the target's"},
	{flag: "content-type", usage: "the media `type` of a body that is not to be read as JSON"},
	{flag: "delay", usage: "start after this `duration`, such as 10m"},
	{flag: "run-at", usage: "start at this `time`, such as 2030-01-31T09:00:00Z", once: true},
	{flag: "priority", usage: "a `number` from -100 to 100; within a key, the higher starts first", number: true},
	{flag: "key", usage: "the `key` that groups jobs, such as a tenant's id"},
	{flag: "idempotency-key", usage: "a `key` that makes it safe to repeat this command", once: true},
	{flag: "max-attempts", usage: "the `number` of attempts, in place of the target's", number: true},
	{flag: "parent", usage: "the `id` of the job that led to this one", once: true},
	{flag: "on-success", usage: "the `target` that gets a job when this one succeeds"},
	{flag: "on-dead", usage: "the `target` that gets a job when this one is dead"},
}

// jobSpec is the flags that describe one job.
type jobSpec struct {
	// options hold JSON values, by the flag's name.
	options map[string]*option[[]byte]
	headers []string
}

func (a *app) newJobSpec(cmd *cobra.Command, recurring bool) *jobSpec {
	s := &jobSpec{options: map[string]*option[[]byte]{}}
	for _, o := range jobOptions {
		if recurring && o.once {
			continue
		}
		s.options[o.flag] = newOption(cmd, o.flag, "", o.usage, func(text string) ([]byte, error) {
			if o.number {
				n, err := parseBetween(math.MinInt32, math.MaxInt32)(text)
				return []byte(strconv.Itoa(n)), err
			}
			text, err := parseText(text)
			return quote(text), err
		})
	}
	cmd.Flags().StringArrayVarP(&s.headers, "header", "H", nil, "a `header` to send, as 'Name: value'; may be repeated")
	completeFlag(cmd, "on-success", a.names("targets"))
	completeFlag(cmd, "on-dead", a.names("targets"))
	return s
}

func (s *jobSpec) has(flag string) bool { return s.options[flag] != nil && s.options[flag].given }

// refuseWithFile fails if any of the flags is given, since a file's jobs have their own fields.
func (s *jobSpec) refuseWithFile() error {
	for _, o := range jobOptions {
		if s.has(o.flag) {
			return usagef("--%s is for a job that is given as arguments; in a file, write it as a field of the job", o.flag)
		}
	}
	if len(s.headers) > 0 {
		return usagef("--header is for a job that is given as arguments; in a file, write it as a field of the job")
	}
	return nil
}

// buildJob makes a job from the flags, a target or a URL, and perhaps a body.
func (a *app) buildJob(ctx context.Context, s *jobSpec, args []string) ([]byte, error) {
	var job object
	switch destination := args[0]; {
	case !utf8.ValidString(destination), strings.ContainsAny(destination[:1], "{[@"):
		return nil, usagef("the first argument must be a target's name or a URL; the body comes after it")
	case !strings.Contains(destination, "://"):
		job.addText("target", destination)
	case s.has("url"):
		return nil, usagef("--url goes with a target's name, and the first argument is a URL already")
	default:
		job.addText("url", destination)
	}
	for _, o := range jobOptions {
		if s.has(o.flag) {
			job.add(strings.ReplaceAll(o.flag, "-", "_"), s.options[o.flag].value)
		}
	}
	for i, header := range s.headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !utf8.ValidString(header) {
			return nil, usagef("--header: number %d is not of the form 'Name: value', in UTF-8", i+1)
		}
		job.at("headers").addText(name, strings.TrimSpace(value))
	}
	if len(args) == 1 {
		if m := mode(a.process.Stdin); m&fs.ModeNamedPipe != 0 || m.IsRegular() {
			a.err.note("The job has no body. To read one from standard input, give - as BODY.")
		}
		return job.bytes(), nil
	}
	body, err := a.readBody(ctx, args[1])
	switch {
	case err != nil:
	case !s.has("content-type"):
		body, err = jsonBody(body)
		job.add("body", body)
	case utf8.Valid(body) && !bytes.ContainsRune(body, 0):
		job.addText("body_text", string(body))
	default:
		job.addText("body_base64", base64.StdEncoding.EncodeToString(body))
	}
	return job.bytes(), err
}

func (a *app) readBody(ctx context.Context, arg string) ([]byte, error) {
	if name, isFile := strings.CutPrefix(arg, "@"); isFile || arg == stdin {
		return a.readFile(ctx, name)
	}
	return []byte(arg), nil
}

// jsonBody returns the one JSON value in raw, as UTF-8.
func jsonBody(raw []byte) ([]byte, error) {
	const otherwise = "to send other bytes, give --content-type"
	if _, err := input.NewDocument(raw); err != nil {
		return nil, unfitf("the body: %v; %s", err, otherwise)
	}
	reader, _ := asUTF8(bytes.NewReader(raw))
	text, err := io.ReadAll(reader)
	if err != nil || jsontext.Value(text).IsValid(lenient...) {
		return bytes.Trim(text, " \t\r\n"), err
	}
	switch _, blank, err := input.Object(text); {
	case blank:
		return nil, unfitf("the body is empty; for a job without one, leave out BODY")
	case problem.KindOf(err) == problem.Unreadable:
		return nil, unfitf("the body: %v; %s", err, otherwise)
	}
	return nil, unfitf("the body is not one JSON value; %s", otherwise)
}
