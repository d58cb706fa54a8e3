//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// script is a job's body. It tells the receiver how to answer.
type script struct {
	Job   int    `json:"job"`
	Key   string `json:"key,omitempty"`
	Stamp string `json:"stamp"`
	// Fails is how many attempts fail. The later ones get Status.
	Fails  int           `json:"fails,omitempty"`
	Status int           `json:"status"`
	Work   time.Duration `json:"work,omitempty"`
	// Snooze is asked for, or the request Hangs, the first time that the job could succeed.
	Snooze  time.Duration `json:"snooze,omitempty"`
	Hangs   bool          `json:"hangs,omitempty"`
	Padding string        `json:"padding,omitempty"`
}

// element is a job as a batch has it.
type element struct {
	ID, Key string
	Attempt int
	Body    script
}

// received is one job of a request.
type received struct {
	entry  check.Request
	script script
}

// read returns the jobs of a request, of which there is at least one.
func (e *endpoint) read(header http.Header, body []byte) (jobs []received, err error) {
	elements, err := e.elements(header, body)
	if err != nil {
		return nil, err
	}
	for place, el := range elements {
		entry := check.Request{Job: el.Body.Job, ID: el.ID, Target: e.Name, Key: el.Body.Key, Attempt: el.Attempt}
		if entry.Sender, entry.Loaded, err = readStamp(el.Body.Stamp); err != nil {
			return nil, err
		}
		if e.batched() {
			entry.BatchJobs, entry.BatchBytes, entry.Place = len(elements), len(body), place
		}
		jobs = append(jobs, received{entry, el.Body})
	}
	return jobs, nil
}

func (e *endpoint) batched() bool { return e.Batch.MaxJobs > 0 }

func (e *endpoint) elements(header http.Header, body []byte) (elements []element, err error) {
	if !e.batched() {
		only := element{ID: header.Get("Webhook-Id")}
		only.Attempt, err = strconv.Atoi(header.Get("Sluice-Attempt"))
		err = errors.Join(err, json.Unmarshal(body, &only.Body))
		return []element{only}, err
	}
	if err := json.Unmarshal(body, &elements); err != nil {
		return nil, err
	}
	if size := header.Get("Sluice-Batch-Size"); len(elements) == 0 || size != strconv.Itoa(len(elements)) {
		return nil, fmt.Errorf("it has %d jobs, and Sluice-Batch-Size is %q", len(elements), size)
	}
	if slices.ContainsFunc(elements, func(el element) bool { return el.Key != el.Body.Key }) {
		return nil, errors.New("a job has another key than it was given")
	}
	return elements, nil
}

// answer is what a request gets. The zero value is none.
type answer struct {
	status int
	snooze time.Duration
	Failed []string `json:"failed"`
}

// refusals are the faults that only change the status.
var refusals = map[check.Kind]int{check.Outage: http.StatusGatewayTimeout, check.Throttle: http.StatusTooManyRequests}

// answerTo follows the jobs' scripts. In a batch, most jobs that fail are named, and the others cost all of it a 500 or a 410.
func answerTo(jobs []received, sabotage check.Kind) answer {
	if refusal, ok := refusals[sabotage]; ok {
		return answer{status: refusal}
	}
	a := answer{status: http.StatusOK}
	for _, j := range jobs {
		fails := j.entry.Attempt <= j.script.Fails
		switch {
		case fails && j.entry.BatchJobs > 0 && j.script.Job%4 != 0:
			a.Failed = append(a.Failed, j.entry.ID)
		case fails:
			return answer{status: http.StatusInternalServerError}
		case j.script.Status != http.StatusOK:
			return answer{status: j.script.Status}
		}
	}
	// A dripping answer never ends, so the sender can't know which jobs it spares.
	if sabotage == check.Drip && len(a.Failed) > 0 {
		a.Failed = nil
		for _, j := range jobs {
			a.Failed = append(a.Failed, j.entry.ID)
		}
	}
	return a
}

func (a answer) write(w http.ResponseWriter) {
	if a.snooze > 0 {
		w.Header().Set("Sluice-Snooze", a.snooze.String())
	}
	w.WriteHeader(a.status)
	if len(a.Failed) > 0 {
		_ = json.NewEncoder(w).Encode(a) // The log tells whether the sender has left.
	}
}

// drip sends the answer at once, and then keeps its body from ending.
func (a answer) drip(ctx context.Context, w http.ResponseWriter) {
	a.write(w)
	for {
		// A failed write ends ctx.
		_, _ = io.WriteString(w, ".")
		_ = http.NewResponseController(w).Flush()
		if db.Sleep(ctx, 100*time.Millisecond) != nil {
			return
		}
	}
}

// entries returns the jobs' entries in the log, with what the answer says of each.
func (a answer) entries(jobs []received, ordered bool) (entries []check.Request) {
	behind := false
	for _, j := range jobs {
		entry := j.entry
		entry.Status, entry.Named, entry.Behind = a.status, slices.Contains(a.Failed, entry.ID), behind
		behind = behind || ordered && entry.Named
		entries = append(entries, entry)
	}
	return entries
}
