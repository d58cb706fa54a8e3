package console

import (
	"encoding/json"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/job"
)

// testJob is the form that sends one. Fault is its body's.
type testJob struct{ Target, Body, Fault string }

func testJobIn(c echo.Context) testJob {
	// A browser sends a text area's line ends as CRLF.
	return testJob{Target: param(c, "name"), Body: strings.ReplaceAll(posted(c, "body"), "\r\n", "\n")}
}

func (s *console) sendTestJob(c echo.Context) (outcome, error) {
	t := testJobIn(c)
	id, err := s.enqueueTest(c, t.Body)
	return outcome{jobPath(id), "A test job for " + t.Target + " was enqueued."}, err
}

func (s *console) showTestJobAgain(c echo.Context, f frame, err error) error {
	t := testJobIn(c)
	if path, text := splitFault(err); strings.HasPrefix(path, "body") {
		t.Fault, f.Complaint = text, "nothing was sent"
	}
	f.Title, f.Section = "Test "+t.Target, "Targets"
	return render(s, c, "test", f, t)
}

// enqueueTest gives the job one attempt, so that a failure shows at once and doesn't come back for days.
func (s *console) enqueueTest(c echo.Context, body string) (id string, err error) {
	spec := struct {
		Target      string `json:"target"`
		Body        []byte `json:"body_base64,omitempty"`
		ContentType string `json:"content_type,omitempty"`
		MaxAttempts int    `json:"max_attempts"`
	}{Target: param(c, "name"), MaxAttempts: 1}
	if strings.TrimSpace(body) != "" {
		spec.Body, spec.ContentType = []byte(body), echo.MIMEApplicationJSON
		if err := json.Unmarshal(spec.Body, new(json.RawMessage)); err != nil {
			return "", problem.Invalid.Errorf("body: is not JSON: %v", err)
		}
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return "", err
	}
	request, err := job.Parse(text, false, s.MaxBody())
	if err != nil {
		return "", err
	}
	receipts, err := s.Enqueuer.Enqueue(c.Request().Context(), request)
	if err != nil {
		return "", err
	}
	metrics.Stored.Inc()
	return receipts[0].ID, nil
}
