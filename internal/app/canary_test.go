package app_test

import (
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// A canary stands for one kind of secret, and is named for it.
const (
	adminCanary, enqueueCanary, metricsCanary = "canaryAdminToken", "canaryEnqueueToken", "canaryMetricsToken"
	wrongCanary, passwordCanary               = "canaryWrongToken", "canaryDatabasePassword"
	targetHeaderCanary, jobHeaderCanary       = "canaryTargetHeader", "canaryJobHeader"
	targetQueryCanary, jobQueryCanary         = "canaryTargetQuery", "canaryJobQuery"
	// This one is base64.
	signingCanary = "canarySigningSecret0123456789012"
)

// canariesIn also finds them in hex, as PostgreSQL prints bytes, and in another case.
func canariesIn(text string) []string {
	text = strings.ToLower(text)
	return slices.DeleteFunc([]string{
		adminCanary, enqueueCanary, metricsCanary, wrongCanary, passwordCanary,
		targetHeaderCanary, jobHeaderCanary, targetQueryCanary, jobQueryCanary, signingCanary,
	}, func(canary string) bool {
		return !strings.Contains(text, strings.ToLower(canary)) && !strings.Contains(text, hex.EncodeToString([]byte(canary)))
	})
}

// mine is the real services, with a canary in every secret.
type mine struct {
	t *testing.T
	// direct is the superuser's way to the database. The services go through proxy.
	direct          string
	proxy           *pgtest.Proxy
	env             []string
	api, dispatcher *sluicetest.Process
}

func openMine(t *testing.T) *mine {
	m := &mine{t: t, direct: pgtest.Database(t)}
	m.proxy = pgtest.NewProxy(t, m.direct)
	address, err := url.Parse(m.proxy.URL())
	if err != nil {
		t.Fatal(err)
	}
	role := strings.TrimPrefix(address.Path, "/")
	execute(t, m.direct, fmt.Sprintf("create role %s login password '%s'; grant create on database %[1]s to %[1]s", role, passwordCanary))
	address.User = url.UserPassword(role, passwordCanary)
	m.env = []string{
		"DATABASE_URL=" + address.String(), "SLUICE_LOG_LEVEL=debug", "SLUICE_ALLOW_NETWORKS=127.0.0.1", "SLUICE_SHUTDOWN_GRACE=0",
		"SLUICE_ADMIN_TOKENS=" + adminCanary, "SLUICE_ENQUEUE_TOKENS=" + enqueueCanary, "SLUICE_METRICS_TOKENS=" + metricsCanary,
		// The services don't read these, and the second gets a warning.
		"SLUICE_TOKEN=" + adminCanary, "SLUICE_ADMIN_TOKEN=" + adminCanary,
	}
	m.api, m.dispatcher = sluicetest.Exec(t, "enqueue-api", nil, m.env...), sluicetest.Exec(t, "dispatcher", nil, m.env...)
	m.api.AwaitReady()
	m.dispatcher.AwaitReady()
	return m
}

func (m *mine) wantNone(place, text string) {
	m.t.Helper()
	for line := range strings.Lines(text) {
		if found := canariesIn(line); len(found) > 0 {
			m.t.Errorf("%v reached %s: %.600s", found, place, line)
		}
	}
}

// wantAll shows that canaries are where they belong, and would be found elsewhere.
func (m *mine) wantAll(place, text string, canaries ...string) {
	m.t.Helper()
	if found := canariesIn(text); !slices.Equal(found, canaries) {
		m.t.Errorf("%s has %v, want %v", place, found, canaries)
	}
}

// ask calls the API. Only what an admin gets on success may hold a secret.
func (m *mine) ask(token string, status int, method, path, body string) sluicetest.Answer {
	m.t.Helper()
	answer := wantStatus(m.t, status, method, m.api.URL()+path, body, "Authorization", "Bearer "+token)
	if token != adminCanary || answer.Status >= 300 {
		m.wantNone("the answer to "+method+" "+path, fmt.Sprint(answer))
	}
	return answer
}

func secretTarget(address, more string) string {
	return fmt.Sprintf(`{"url": "%s?key=%s", "headers": {"Authorization": %q}, "secret": "whsec_%s", "allow_overrides": true%s}`,
		address, targetQueryCanary, targetHeaderCanary, signingCanary, more)
}

func secretJob(target, address string) string {
	return fmt.Sprintf(`{"target": %s, "url": "%s?key=%s", "headers": {"X-Key": %q}, "max_attempts": 1}`, target, address, jobQueryCanary,
		jobHeaderCanary)
}

func (m *mine) enqueue(spec string) string {
	m.t.Helper()
	return sluicetest.Decode[job.Receipt](m.t, m.ask(enqueueCanary, 202, "POST", "/v1/jobs", spec)).ID
}

// follow reads all that an enqueue token can of a job until it has ended, and checks its attempts' errors.
func (m *mine) follow(id string) {
	m.t.Helper()
	pgtest.Eventually(m.t, "a job to end", func() bool {
		return sluicetest.Decode[job.Summary](m.t, m.ask(enqueueCanary, 200, "GET", "/v1/jobs/"+id, "")).FinishedAt != nil
	})
	for _, a := range sluicetest.Decode[job.Job](m.t, m.ask(adminCanary, 200, "GET", "/v1/jobs/"+id, "")).Attempts {
		if a.Error != nil {
			m.wantNone("an attempt's error", *a.Error)
		}
	}
	m.ask(enqueueCanary, 403, "GET", "/v1/jobs/"+id+"/body", "")
}
