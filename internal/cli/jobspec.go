package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/wire"
)

const bodyHelp = `BODY is JSON, or @FILE, or - for standard input. With --content-type it may be any bytes, and is sent unchanged.`

// jobSpec is the flags that describe one job. The API checks their values.
type jobSpec struct {
	// options hold JSON values, by the field's name.
	options map[string]*option[[]byte]
	headers []string
}

func (a *app) newJobSpec(cmd *cobra.Command, recurring bool) *jobSpec {
	s := &jobSpec{options: map[string]*option[[]byte]{}}
	for _, field := range job.Fields {
		// A schedule's job may have a parent, but that is too rarely meant to have a flag.
		if field.Flag == "" || recurring && (!job.Repeatable(field.Name) || field.Name == "parent") {
			continue
		}
		s.options[field.Name] = newOption(cmd, flagName(field.Name), "", field.Flag, parseAs(field.Is))
	}
	cmd.Flags().StringArrayVarP(&s.headers, "header", "H", nil, "a `header` to send, as 'Name: value'; may be repeated")
	completeFlag(cmd, "on-success", a.names("targets"))
	completeFlag(cmd, "on-dead", a.names("targets"))
	return s
}

func flagName(field string) string { return strings.ReplaceAll(field, "_", "-") }

// parseAs returns a parser that turns a flag's text into JSON of the schema's type.
func parseAs(schema wire.Schema) func(string) ([]byte, error) {
	return func(text string) ([]byte, error) {
		switch {
		case slices.Equal(schema.Type, wire.Integer.Type):
			n, err := parseBetween(math.MinInt32, math.MaxInt32)(text)
			return []byte(strconv.Itoa(n)), err
		case slices.Equal(schema.Type, wire.Bool.Type):
			word, err := parseOneOf("true", "false")(text)
			return []byte(word), err
		}
		text, err := parseText(text)
		return quote(text), err
	}
}

func (s *jobSpec) has(field string) bool { return s.options[field] != nil && s.options[field].given }

// given returns the names of the fields that are on the command line.
func (s *jobSpec) given() []string {
	return slices.DeleteFunc(job.Fields.Names(), func(field string) bool { return !s.has(field) })
}

// refuseWithFile fails if any of the flags is given, since a file's jobs have their own fields.
func (s *jobSpec) refuseWithFile() error {
	given := s.given()
	if len(s.headers) > 0 {
		given = append(given, "header")
	}
	if len(given) > 0 {
		return usagef("--%s is for a job that is given as arguments; in a file, write it as a field of the job", flagName(given[0]))
	}
	return nil
}

// buildJob makes a job from the flags, a target or a URL, and perhaps a body.
func (a *app) buildJob(ctx context.Context, s *jobSpec, args []string) ([]byte, error) {
	var built object
	switch destination := args[0]; {
	case !utf8.ValidString(destination), strings.ContainsAny(destination[:1], "{[@"):
		return nil, usagef("the first argument must be a target's name or a URL; the body comes after it")
	case !strings.Contains(destination, "://"):
		built.addText("target", destination)
	case s.has("url"):
		return nil, usagef("--url goes with a target's name, and the first argument is a URL already")
	default:
		built.addText("url", destination)
	}
	for _, field := range s.given() {
		built.add(field, s.options[field].value)
	}
	for i, header := range s.headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !utf8.ValidString(header) {
			return nil, usagef("--header: number %d is not of the form 'Name: value', in UTF-8", i+1)
		}
		built.at("headers").addText(name, strings.TrimSpace(value))
	}
	if len(args) == 1 {
		if m := mode(a.process.Stdin); m&fs.ModeNamedPipe != 0 || m.IsRegular() {
			a.err.note("The job has no body. To read one from standard input, give - as BODY.")
		}
		return built.bytes(), nil
	}
	body, err := a.readBody(ctx, args[1])
	switch {
	case err != nil:
	case !s.has("content_type"):
		body, err = jsonBody(body)
		built.add("body", body)
	case utf8.Valid(body) && !bytes.ContainsRune(body, 0):
		built.addText("body_text", string(body))
	default:
		built.addText("body_base64", base64.StdEncoding.EncodeToString(body))
	}
	return built.bytes(), err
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
