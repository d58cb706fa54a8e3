package client

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// tolerance is how far a request's timestamp may be from our clock.
	tolerance = 5 * time.Minute
	// largestBody is above the largest job in a batch, as base64.
	largestBody = 48 << 20
)

// Verify returns a handler that passes on only the requests which are signed with a target's secret, whsec_…, and are
// at most five minutes old. It answers 401 to the others. next can read the body as usual.
func Verify(secret string, next http.Handler) (http.Handler, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(secret), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) == 0 {
		return nil, errors.New("the secret must be a target's, which is whsec_ and base64; `sluice targets secret NAME` prints it")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, timestamp := r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp")
		sent, err := strconv.ParseInt(timestamp, 10, 64)
		if err != nil || time.Since(time.Unix(sent, 0)).Abs() > tolerance {
			http.Error(w, "webhook-timestamp is missing, or over five minutes from this clock", http.StatusUnauthorized)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestBody))
		if err != nil {
			http.Error(w, "reading the body: "+err.Error(), http.StatusBadRequest)
			return
		}
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		want := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		// There are several while a secret is being rotated.
		if !slices.ContainsFunc(strings.Fields(r.Header.Get("Webhook-Signature")), func(got string) bool { return hmac.Equal([]byte(got), want) }) {
			http.Error(w, "webhook-signature is not of this secret", http.StatusUnauthorized)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	}), nil
}

// Snooze has the job come again after the wait, and uses no attempt. Call it before a 2xx answer is written.
func Snooze(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Sluice-Snooze", max(wait, 0).String())
}

// Attempt is one that is finished later. It can be passed to another process, and should be kept secret.
type Attempt struct {
	JobID string `json:"job_id"`
	Token string `json:"token"`
}

// AttemptOf returns the attempt of a request for a target with finish_later. Answer it with 202.
func AttemptOf(r *http.Request) Attempt {
	return Attempt{r.Header.Get("Webhook-Id"), r.Header.Get("Sluice-Attempt-Token")}
}

// Complete makes the attempt's job succeed, with this response. An Error with the Status 409 means that the attempt is over already.
func (c *Client) Complete(ctx context.Context, a Attempt, response []byte) (Status, error) {
	return c.report(ctx, a, "complete", response)
}

// Fail ends the attempt as a failure, after which its job is retried or dead. A 409 is as for Complete.
func (c *Client) Fail(ctx context.Context, a Attempt, response []byte) (Status, error) {
	return c.report(ctx, a, "fail", response)
}

// Extend gives the attempt its target's finish_later anew. After a 409, stop the work: the job was canceled, or is sent again.
func (c *Client) Extend(ctx context.Context, a Attempt) (Status, error) {
	return c.report(ctx, a, "extend", nil)
}

func (c *Client) report(ctx context.Context, a Attempt, verb string, body []byte) (Status, error) {
	if a.Token == "" {
		return Status{}, &Error{Outcome: Refused, Message: "the request had no Sluice-Attempt-Token; set finish_later on its target"}
	}
	own := *c
	own.token = a.Token
	s, err := own.status(ctx, Request{Method: http.MethodPost, Path: jobPath(a.JobID) + "/" + verb, Body: body})
	if failure, ok := errors.AsType[*Error](err); ok && failure.Status == http.StatusUnauthorized {
		failure.Message = c.url + " made no such token for this job"
	}
	return s, err
}
