package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// longPoll is how long one request waits for a job: less than load balancers leave a connection idle.
	longPoll = 25 * time.Second
	// waitPause is the least time from one such request to the next.
	waitPause = 500 * time.Millisecond
)

// Enqueue stores a job durably. If its Outcome is InDoubt, it is safe to repeat for a job with an IdempotencyKey.
func (c *Client) Enqueue(ctx context.Context, job Job) (Status, error) {
	body, err := job.json()
	if err != nil {
		return Status{}, &Error{Outcome: Refused, Message: err.Error()}
	}
	return c.status(ctx, Request{Method: http.MethodPost, Path: "/v1/jobs", Body: body})
}

// Get returns how a job stands.
func (c *Client) Get(ctx context.Context, id string) (Status, error) {
	return c.status(ctx, Request{Path: jobPath(id)})
}

// Wait returns a job once it has finished, in whatever state. It goes on through an API's restart. If ctx ends first,
// it returns ctx's error, and the job goes on.
func (c *Client) Wait(ctx context.Context, id string) (Status, error) {
	for {
		pause := time.After(waitPause)
		s, err := c.status(ctx, Request{Path: jobPath(id), Query: url.Values{"wait": {longPoll.String()}}, Timeout: 2 * longPoll})
		if s.Finished() || OutcomeOf(err) == Refused {
			return s, err
		}
		select {
		case <-ctx.Done():
			return s, ctx.Err()
		case <-pause:
		}
	}
}

// Response returns as much of a job's last answer as its target's max_response kept, and whether it was longer.
// It needs a token that can read.
func (c *Client) Response(ctx context.Context, id string) (body []byte, truncated bool, err error) {
	body, err = c.Do(ctx, Request{Path: jobPath(id) + "/response", Expect: func(a Answer) bool {
		truncated = a.Header.Get("Sluice-Truncated") == "true"
		return Attachment(a)
	}})
	return body, truncated, err
}

// Cancel starts no further attempt of a job.
func (c *Client) Cancel(ctx context.Context, id string) (Status, error) {
	return c.status(ctx, Request{Method: http.MethodPost, Path: jobPath(id) + "/cancel"})
}

// Reschedule moves a waiting job to another time. It needs a token that can operate.
func (c *Client) Reschedule(ctx context.Context, id string, at time.Time) (Status, error) {
	query := url.Values{"run_at": {at.UTC().Format(time.RFC3339Nano)}}
	return c.status(ctx, Request{Method: http.MethodPost, Path: jobPath(id) + "/reschedule", Query: query})
}

func (c *Client) status(ctx context.Context, r Request) (s Status, err error) {
	r.Expect = Into(&s, "state")
	answer, err := c.Do(ctx, r)
	s.JSON = answer
	return s, err
}

// jobPath keeps an id one part of the path, whatever it holds.
func jobPath(id string) string {
	return "/v1/jobs/" + strings.ReplaceAll(url.PathEscape(cmp.Or(id, " ")), ".", "%2E")
}
