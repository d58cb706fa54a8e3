package client_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(sluicetest.Main(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*sluicetest.Cluster, *client.Client) {
	t.Helper()
	t.Parallel()
	c := sluicetest.New(t)
	api := client.New(c.URL+"/", sluicetest.AdminToken+"\n")
	t.Cleanup(api.Close)
	return c, api
}

func TestAJobIsTheSameByEachWayIn(t *testing.T) {
	c, api := start(t)
	ctx := t.Context()
	c.Target("t", "https://app.example.com", `"allow_overrides": true`)
	parent, at := c.Enqueue(`{"target": "t"}`), time.Now().Add(time.Hour).Truncate(time.Second)
	database := sql.OpenDB(stdlib.GetPoolConnector(c.DB))
	database.SetMaxIdleConns(0)
	defer database.Close()
	ways := map[string]func(client.Job) (string, error){
		"http": func(j client.Job) (string, error) {
			s, err := api.Enqueue(ctx, j)
			return s.ID, err
		},
		"pgx": func(j client.Job) (id string, err error) {
			err = pgx.BeginFunc(ctx, c.DB, func(tx pgx.Tx) error {
				id, err = client.EnqueueTx(ctx, tx, j)
				return err
			})
			return id, err
		},
		"sql": func(j client.Job) (string, error) {
			tx, err := database.BeginTx(ctx, nil)
			check(t, err)
			id, err := client.EnqueueSQL(ctx, tx, j)
			return id, errors.Join(err, tx.Commit())
		},
	}
	for way, enqueue := range ways {
		for _, tt := range []struct {
			job  client.Job
			want []string
		}{
			{client.Job{
				Target: "t", URL: "/x", Method: "PUT", Headers: map[string]string{"X-A": "b"}, Body: []byte(`{"a":  "<é>"}`),
				Delay: time.Hour, ExpiresIn: 1500 * time.Millisecond, Timeout: time.Second, Priority: -3, MaxAttempts: 2, Key: "it's",
				IdempotencyKey: way, DebounceKey: way, DebounceMax: 2 * time.Hour, Parent: parent, OnSuccess: "t", OnDead: "t",
			}, []string{
				`"url":"/x","method":"PUT","headers":{"X-A":"***"},"content_type":"application/json"`, `"priority":-3,"key":"it's"`,
				`"max_attempts":2,"parent":"` + parent + `","on_success":"t","on_dead":"t"`, `"expires_in":"1.5s"`,
				`"timeout":"1s","debounce_key":"` + way + `","debounce_max":"2h"`, `"state":"scheduled"`,
			}},
			{client.Job{Target: "t", Body: []byte("\x00\xff"), ContentType: "image/png", RunAt: at, ExpiresAt: at.Add(time.Hour)}, []string{
				`"run_at":"` + at.UTC().Format(time.RFC3339), `"expires_at":"` + at.Add(time.Hour).UTC().Format(time.RFC3339), "image/png",
			}},
		} {
			id, err := enqueue(tt.job)
			check(t, err)
			s, err := api.Get(ctx, id)
			check(t, err)
			for _, part := range tt.want {
				if !strings.Contains(string(s.JSON), part) {
					t.Errorf("%s: %s lacks %s", way, s.JSON, part)
				}
			}
			if body := c.Call(200, "GET", "/v1/jobs/"+id+"/body", "").Body; body != string(tt.job.Body) {
				t.Errorf("%s: the body is %q", way, body)
			}
		}
		for want, bad := range map[string]client.Job{
			"is not JSON": {Target: "t", Body: []byte("text")}, "there is no target": {Target: "absent"}, "key: is not UTF-8": {Target: "t", Key: "\xff"},
		} {
			if _, err := enqueue(bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", way, err, want)
			}
		}
	}
}

func TestAReceiverSnoozesAndFinishesLaterWhileItsCallerWaits(t *testing.T) {
	c, api := start(t)
	ctx := t.Context()
	attempts, snoozed := make(chan client.Attempt, 2), false
	const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	handler, err := client.Verify(secret, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "[1]" { // A cut body differs too.
			t.Errorf("the handler read %q", body)
		}
		if !snoozed {
			snoozed = true
			client.Snooze(w, time.Millisecond)
			return
		}
		attempts <- client.AttemptOf(r)
		w.WriteHeader(http.StatusAccepted)
	}))
	check(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()
	c.Target("t", server.URL, `"finish_later": "1h", "retry": {"max_backoff": "1ms"}, "secret": "`+secret+`"`)
	c.Call(200, "POST", "/v1/targets/t/secret/rotate", "")
	c.Dispatcher()

	job, err := api.Enqueue(ctx, client.Job{Target: "t", Body: []byte("[1]"), Delay: time.Hour})
	check(t, err)
	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := api.Wait(brief, job.ID); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait that ran out gave %v", err)
	}
	_, err = api.Reschedule(ctx, job.ID, time.Now())
	check(t, err)

	worker := client.New(c.URL, "")
	defer worker.Close()
	first := <-attempts
	_, err = worker.Extend(ctx, first)
	check(t, err)
	_, err = worker.Fail(ctx, first, nil)
	check(t, err)
	second := <-attempts
	_, err = worker.Complete(ctx, first, nil)
	if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Status != http.StatusConflict {
		t.Errorf("a stale attempt gave %v", err)
	}
	_, err = worker.Complete(ctx, second, []byte("done"))
	check(t, err)

	job, err = api.Wait(ctx, job.ID)
	check(t, err)
	if body, cut, err := api.Response(ctx, job.ID); job.State != "succeeded" || string(body) != "done" || cut || err != nil {
		t.Errorf("the job is %s, with the response %q (%v)", job.State, body, err)
	}
	if _, err := api.Cancel(ctx, job.ID); client.OutcomeOf(err) != client.Refused {
		t.Errorf("to cancel it gave %v", err)
	}
	for _, id := range []string{"", "..", "job_0"} {
		if _, err := api.Wait(ctx, id); client.OutcomeOf(err) != client.Refused {
			t.Errorf("to wait for %q gave %v", id, err)
		}
	}
}

func TestVerifyPassesOnlyAFreshRequestWithItsSignature(t *testing.T) {
	t.Parallel()
	const secret, other = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", "whsec_b3RoZXJvdGhlcm90aGVyb3RoZXJvdGhl"
	for _, bad := range []string{"", "whsec_", "whsec_!", "MDEy"} {
		if _, err := client.Verify(bad, nil); err == nil {
			t.Errorf("the secret %q was taken", bad)
		}
	}
	handler, err := client.Verify(secret+"\n", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	check(t, err)
	for _, tt := range []struct {
		secret, id, body string
		age              time.Duration
		want             int
	}{
		{secret, "job_1", "a", 0, 200}, {other, "job_1", "a", 0, 401}, {secret, "job_2", "a", 0, 401}, {secret, "job_1", "b", 0, 401},
		{secret, "job_1", "a", 10 * time.Minute, 401}, {secret, "job_1", "a", -10 * time.Minute, 401},
	} {
		signer, err := webhooks.NewWebhook(tt.secret)
		check(t, err)
		at := time.Now().Add(-tt.age)
		signature, err := signer.Sign("job_1", at, []byte("a"))
		check(t, err)
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(tt.body)), httptest.NewRecorder()
		r.Header = http.Header{"Webhook-Id": {tt.id}, "Webhook-Timestamp": {fmt.Sprint(at.Unix())}, "Webhook-Signature": {signature}}
		if handler.ServeHTTP(w, r); w.Code != tt.want {
			t.Errorf("%+v: got %d", tt, w.Code)
		}
	}
}

func TestAnEventIsPublishedByEachWayIn(t *testing.T) {
	c, api := start(t)
	ctx := t.Context()
	c.Call(201, "PUT", "/v1/topics/paid", "{}")
	c.Target("ep", "https://acme.example.com", `"tenant": "acme", "topics": ["paid"]`)
	event := client.Event{Topic: "paid", Tenant: "acme", Body: []byte(`{"n":  1}`), Delay: time.Hour, ExpiresIn: time.Minute, IdempotencyKey: "k"}

	var ids [2]string
	check(t, pgx.BeginFunc(ctx, c.DB, func(tx pgx.Tx) (err error) {
		ids[0], err = client.PublishTx(ctx, tx, event)
		return err
	}))
	pool := stdlib.OpenDBFromPool(c.DB)
	defer pool.Close()
	tx, err := pool.BeginTx(ctx, nil)
	check(t, err)
	ids[1], err = client.PublishSQL(ctx, tx, event)
	check(t, errors.Join(err, tx.Commit()))
	repeat, err := api.Publish(ctx, event)
	check(t, err)

	if ids != [2]string{repeat.ID, repeat.ID} || !repeat.Duplicate || len(repeat.Jobs) != 1 {
		t.Fatalf("the ids are %v, and then came %+v", ids, repeat)
	}
	if j := c.Job(repeat.Jobs[0].ID); j.Target != "ep" || j.ExpiresAt.Sub(j.CreatedAt) != time.Hour+time.Minute {
		t.Errorf("the job is %+v", j)
	}
}
