package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/job"
)

const (
	// A batch is far below the API's limits, since a lost answer leaves all of it in doubt.
	defaultBatch = 1000
	batchBytes   = 4 << 20
	// linger is how long a job from a pipe waits for others to join its batch.
	linger = 100 * time.Millisecond
	// lastAnswer is how long a batch that is on its way may take after an interrupt.
	lastAnswer    = 3 * time.Second
	progressEvery = 2 * time.Second
)

// load enqueues the jobs of a file. One batch is on its way at a time and none is sent twice,
// so the jobs that are in are always the file's first, in its order.
type load struct {
	*app
	name      string
	batchSize int

	// stored is the jobs that this run got in, after those that it skips. batch is those that follow.
	stored     span
	duplicates int
	batch      []entry
	bytes      int
	reported   time.Time
}

// run returns an error that says which jobs went in.
func (l *load) run(ctx context.Context) error {
	if err := l.connect(); err != nil {
		return err
	}
	defer outliveStdout()()

	if err := l.sendAll(ctx); err != nil {
		return l.stopped(ctx, err)
	}
	summary := "Enqueued " + count(l.stored.jobs-l.duplicates, "job")
	if l.duplicates > 0 {
		summary += ", and passed over " + count(l.duplicates, "duplicate")
	}
	return afterChange(l.print(nil, summary+"."))
}

func (l *load) sendAll(ctx context.Context) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	entries, ended := make(chan entry), make(chan error, 1)
	// A read can't be canceled, so on a quiet pipe this ends with the process.
	go func(skip int) { ended <- l.read(reading, skip, entries) }(l.stored.before)

	// A file never keeps anyone waiting, and its batches should not depend on timing.
	lingers := !l.modeOf(l.name).IsRegular()
	var due <-chan time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return errInterrupted
		case err := <-ended:
			if ctx.Err() != nil { // The signal may have ended the writer early too.
				return errInterrupted
			} else if err != nil {
				return err
			}
			return l.send(ctx)
		case <-due:
			err = l.send(ctx)
		case e := <-entries:
			err = l.add(ctx, e)
			if lingers && len(l.batch) == 1 {
				due = time.After(linger)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (l *load) read(ctx context.Context, skip int, entries chan<- entry) error {
	file, err := l.open(l.name)
	if err != nil {
		return unreadable(l.name, err)
	}
	defer file.Close()
	jobs := newScanner(file)
	for n := 0; ; n++ {
		e, err := jobs.next()
		switch {
		case errors.Is(err, io.EOF) && n < skip:
			return usagef("--skip is %d, but %s has only %s", skip, displayName(l.name), count(n, "job"))
		case errors.Is(err, io.EOF):
			return nil
		case ExitCode(err) == Refused:
			return fmt.Errorf("%s, %w", displayName(l.name), err)
		case err != nil:
			return unreadable(l.name, err)
		case n >= skip:
			select {
			case entries <- e:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func (l *load) add(ctx context.Context, e entry) error {
	if l.bytes+len(e.text) > batchBytes {
		if err := l.send(ctx); err != nil {
			return err
		}
	}
	l.batch, l.bytes = append(l.batch, e), l.bytes+len(e.text)+1
	if len(l.batch) == l.batchSize {
		return l.send(ctx)
	}
	return nil
}

// send stores the batch, and empties it once it is known to be in.
func (l *load) send(ctx context.Context) error {
	if len(l.batch) == 0 {
		return nil
	} else if ctx.Err() != nil {
		return errInterrupted
	}
	body := make([]byte, 0, l.bytes)
	for _, e := range l.batch {
		body = append(append(body, e.text...), '\n')
	}
	var answer struct{ Items []job.Receipt }
	request := post("/v1/jobs", func(a client.Answer) bool {
		return json.Unmarshal(a.Body, &answer) == nil && len(answer.Items) == len(l.batch)
	})
	request.Header, request.Body = http.Header{"Content-Type": {"application/x-ndjson"}}, body[:len(body)-1]
	if err := l.post(ctx, request); err != nil {
		return err
	}
	var receipts []json.RawMessage
	for i, receipt := range answer.Items {
		if receipt.Duplicate {
			l.duplicates++
		}
		if l.json {
			text, _ := json.Marshal(lineReceipt{l.batch[i].line, receipt}) // It was read from JSON.
			receipts = append(receipts, text)
		}
	}
	l.stored, l.batch, l.bytes = l.stored.with(l.batch), nil, 0
	if l.reported.IsZero() && len(answer.Items) < l.batchSize {
		l.reported = time.Now() // The first batch is not full, so it may be all, and needs no word of progress.
	} else if time.Since(l.reported) >= progressEvery {
		l.reported = time.Now()
		l.err.note("%s in, up to line %d", count(l.stored.jobs, "job"), l.stored.lastLine)
	}
	return l.out.jsonLines(receipts)
}

// post lets a request outlast an interrupt for a moment, since its answer is all that tells whether the jobs are in.
func (l *load) post(ctx context.Context, r client.Request) error {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	answered := make(chan error, 1)
	go func() {
		_, err := l.call(sending, r)
		answered <- err
	}()
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
	}
	// A second signal ends the process at once, so this line must be enough by itself.
	l.err.note("Stopping. Waiting up to %s to hear whether %s went in; all before that did.", lastAnswer, l.unsettled())
	defer time.AfterFunc(lastAnswer, cancel).Stop()
	return <-answered
}

// lineReceipt is a receipt that begins with the line of its job.
type lineReceipt struct {
	Line int `json:"line"`
	job.Receipt
}
