package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/problem"
)

// span is a run of jobs in a file.
type span struct {
	// before is how many jobs come before it.
	before, jobs   int
	line, lastLine int
}

func (s span) with(entries []entry) span {
	return span{s.before, s.jobs + len(entries), cmp.Or(s.line, entries[0].line), entries[len(entries)-1].lastLine}
}

func (s span) end() int { return s.before + s.jobs }

// String gives jobs as well as lines, since a whole array may be on one line.
func (s span) String() string {
	return fmt.Sprintf("%s (%s)", fromTo("line", s.line, s.lastLine), fromTo("job", s.before+1, s.end()))
}

func fromTo(noun string, first, last int) string {
	if first == last {
		return fmt.Sprintf("%s %d", noun, first)
	}
	return fmt.Sprintf("%ss %d to %d", noun, first, last)
}

// unsettled is the span of the batch, which must not be empty.
func (l *load) unsettled() span { return span{before: l.stored.end()}.with(l.batch) }

// stopped adds to err what went in, what did not, and how to go on.
func (l *load) stopped(ctx context.Context, err error) error {
	code, done := ExitCode(err), l.stored.end()
	doubt := client.OutcomeOf(err) == client.InDoubt
	switch {
	case code == Usage:
		return err
	case l.stored.jobs > 0:
		code = Partial
	case code == Unreachable && ctx.Err() != nil:
		code = Interrupted
	}
	err = l.locate(err)
	if !doubt && done == 0 {
		return advise(code, err, "No job went in.")
	}

	went := "none in this run"
	if l.stored.jobs > 0 {
		went = l.stored.String()
	}
	lines := []string{"Went in:   " + went}
	if !doubt {
		rest := fmt.Sprintf("all from job %d on", done+1)
		if len(l.batch) > 0 {
			rest = fmt.Sprintf("all from line %d (job %d) on", l.batch[0].line, done+1)
		}
		return advise(code, err, append(lines, "Not in:    "+rest, fmt.Sprintf("To go on, give the same input with --skip %d.", done))...)
	}
	batch := l.unsettled()
	lines = append(lines, fmt.Sprintf("In doubt:  %s, stored whole or not at all", batch), "Not in:    all after that")
	if !slices.ContainsFunc(l.batch, lacksIdempotencyKey) {
		again := fmt.Sprintf("Those in doubt have idempotency keys, so it is safe to give the same input with --skip %d.", done)
		return advise(code, err, append(lines, again)...)
	}
	return advise(code, err, append(lines, "See with `sluice jobs list` whether those in doubt are there. "+
		fmt.Sprintf("Then give the same input with --skip %d if they are, or --skip %d if not.", batch.end(), done))...)
}

// locate turns the API's position in a batch into the file's line.
func (l *load) locate(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Outcome != client.Refused || refusal.Job < 1 || refusal.Job > len(l.batch) {
		return err
	}
	cause := strings.TrimPrefix(refusal.Message, problem.BatchPrefix(refusal.Job))
	return fmt.Errorf("%s, line %d (job %d): %s", displayName(l.name), l.batch[refusal.Job-1].line, l.stored.end()+refusal.Job, cause)
}

func lacksIdempotencyKey(e entry) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(e.text, &fields) != nil || len(fields["idempotency_key"]) == 0 || fields["idempotency_key"][0] != '"'
}
