package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/job"
)

const bodyHelp = `BODY is JSON, or @FILE, or - for standard input. With --content-type it may be any bytes, and is sent unchanged.`

// jobSpec is the flags that describe one job.
type jobSpec struct {
	fields  object
	headers []string
}

func (a *app) newJobSpec(cmd *cobra.Command, recurring bool) *jobSpec {
	s := &jobSpec{}
	for _, field := range job.Fields {
		// A schedule's job may have a parent, but that is too rarely meant to have a flag.
		suits := !recurring || job.Repeatable(field.Name) && field.Name != "parent"
		if field.Flag != "" && suits {
			s.fields.flag(cmd, field.Name, field.Is, field.Flag)
		}
	}
	cmd.Flags().StringArrayVarP(&s.headers, "header", "H", nil, "a `header` to send, as 'Name: value'; may be repeated")
	completeFlag(cmd, "on-success", a.names("targets"))
	completeFlag(cmd, "on-dead", a.names("targets"))
	return s
}

// refuseWithFile fails if any of the flags is given, since a file's jobs have their own fields.
func (s *jobSpec) refuseWithFile() error {
	const refusal = "--%s is for a job that is given as arguments; in a file, write it as a field of the job"
	switch {
	case len(s.fields.members) > 0:
		return usagef(refusal, flagName(s.fields.members[0].name))
	case len(s.headers) > 0:
		return usagef(refusal, "header")
	}
	return nil
}

// buildJob makes a job from the flags, a target or a URL, and perhaps a body.
func (a *app) buildJob(ctx context.Context, s *jobSpec, args []string) ([]byte, error) {
	built := &s.fields
	switch destination := args[0]; {
	case !isName(destination):
		return nil, usagef("the first argument must be a target's name or a URL; the body comes after it")
	case !strings.Contains(destination, "://"):
		built.addText("target", destination)
	case built.has("url"):
		return nil, usagef("--url goes with a target's name, and the first argument is a URL already")
	default:
		built.addText("url", destination)
	}
	for i, header := range s.headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !utf8.ValidString(header) {
			return nil, usagef("--header: number %d is not of the form 'Name: value', in UTF-8", i+1)
		}
		built.addAt([]string{"headers", name}, quote(strings.TrimSpace(value)))
	}
	err := a.addBody(ctx, built, "job", args[1:])
	return built.bytes(), err
}

// isName tells a first argument from a body that has come in its place.
func isName(arg string) bool { return utf8.ValidString(arg) && !strings.ContainsAny(arg[:1], "{[@") }

// addBody gives a job or an event the body that args have, if they have one.
func (a *app) addBody(ctx context.Context, built *object, noun string, args []string) error {
	if len(args) == 0 {
		if m := mode(a.process.Stdin); m&fs.ModeNamedPipe != 0 || m.IsRegular() {
			a.err.note("The %s has no body. To read one from standard input, give - as BODY.", noun)
		}
		return nil
	}
	body, err := a.readBody(ctx, args[0])
	switch {
	case err != nil:
	case !built.has("content_type"):
		body, err = jsonBody(body)
		built.add("body", body)
	case utf8.Valid(body) && !bytes.ContainsRune(body, 0):
		built.addText("body_text", string(body))
	default:
		built.addText("body_base64", base64.StdEncoding.EncodeToString(body))
	}
	return err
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
	doc, err := input.NewDocument(raw)
	if err != nil {
		return nil, unfitf("the body: %v; %s", err, otherwise)
	}
	if text := doc.Text(); jsontext.Value(text).IsValid(lenient...) {
		return text, nil
	}
	_, blank, err := input.Object(raw) // This reader knows the usual slips.
	switch {
	case blank:
		return nil, unfitf("the body is empty; for a job without one, leave out BODY")
	case problem.KindOf(err) == problem.Unreadable:
		return nil, unfitf("the body: %v; %s", err, otherwise)
	}
	return nil, unfitf("the body is not one JSON value; %s", otherwise)
}
