package console

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/input"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/problem"
	"github.com/sluice/sluice/internal/target"
)

const (
	recentJobs = 10
	// recentTimeout keeps a slow list from costing the rest of its page.
	recentTimeout = 2 * time.Second
)

// targetView is a target without its secrets, and its use.
type targetView struct {
	Name string
	target.Settings
	HeaderNames []string
	Owner       string
	Retiring    bool
	Status      target.Status
	Use         use
}

func viewOf(t *target.Target, f fleet) targetView {
	v := targetView{t.Name, t.Settings, slices.Sorted(maps.Keys(t.Headers)), t.Owner, t.Retiring, t.Status, f.useOf(t.Name)}
	v.Headers = target.Mask(t.Headers)
	return v
}

// Metered reports whether the rate is high enough for a few seconds to tell how much of it is in use.
func (v targetView) Metered() bool {
	return v.Rate.Limit > 0 && time.Duration(v.Rate.Per)/time.Duration(v.Rate.Limit) <= 500*time.Millisecond
}

// RateUse is how many attempts start in each of the rate's periods, as things go now.
func (v targetView) RateUse() float64 { return v.Use.Rate() * time.Duration(v.Rate.Per).Seconds() }

type targetsView struct {
	Targets            []targetView
	Start, State, Next string
	States             []string
}

func (s *console) showTargets(c echo.Context) error {
	ctx := c.Request().Context()
	v := targetsView{Start: strings.ToLower(strings.TrimSpace(c.QueryParam("name"))), State: c.QueryParam("status"), States: target.States}
	after, err := nameAfter(c)
	if err == nil && v.State != "" {
		_, err = target.ReadState(input.Bare("status", v.State))
	}
	if err != nil {
		return err
	}
	var found []*target.Target
	// No name has any other characters.
	if !strings.ContainsFunc(v.Start, func(r rune) bool { return r <= ' ' || r > '~' }) {
		if found, err = s.targets.List(ctx, v.State, max(after, justBefore(v.Start)), pageSize+1); err != nil {
			return err
		}
	}
	found = slices.DeleteFunc(found, func(t *target.Target) bool { return !strings.HasPrefix(t.Name, v.Start) })
	found, v.Next = pageOf(c, found, pageSize, func(t *target.Target) string { return t.Name })
	f, err := s.activity.fleet(ctx)
	if err != nil {
		return err
	}
	for _, t := range found {
		v.Targets = append(v.Targets, viewOf(t, f))
	}
	return render(s, c, "targets", frame{Title: "Targets", Section: "Targets", Live: true}, v)
}

// justBefore returns a text that sorts ahead of the names that begin with start, and after all earlier ones.
func justBefore(start string) string {
	if start == "" {
		return ""
	}
	last := len(start) - 1
	return start[:last] + string(rune(start[last]-1)) + "~"
}

func (s *console) targetIn(c echo.Context) (*target.Target, error) {
	name, err := target.ParseName(param(c, "name"))
	if err != nil {
		return nil, err
	}
	return s.targets.Get(c.Request().Context(), name)
}

type targetPage struct {
	targetView
	Jobs []job.Listed
	// Unlisted says why Jobs could not be read.
	Unlisted string
	TestBody string
}

func (s *console) showTarget(c echo.Context) error {
	return s.renderTarget(c, frame{}, `{"test": true}`)
}

func (s *console) renderTarget(c echo.Context, f frame, testBody string) error {
	ctx := c.Request().Context()
	t, err := s.targetIn(c)
	if err != nil {
		return err
	}
	all, err := s.activity.fleet(ctx)
	if err != nil {
		return err
	}
	v := targetPage{targetView: viewOf(t, all), TestBody: testBody}
	// A refresh leaves the jobs as they are: under an old snapshot, a target with few could cost a pass over all that it has had.
	if !refreshing(c) {
		ctx, cancel := context.WithTimeout(ctx, recentTimeout)
		defer cancel()
		if v.Jobs, _, err = job.List(ctx, s.Pool, &job.Filter{Target: pgtype.Text{String: t.Name, Valid: true}}, 0, recentJobs); err != nil {
			_, v.Unlisted = s.Describe(err, c)
		}
	}
	f.Title, f.Section, f.Live = t.Name, "Targets", true
	return render(s, c, "target", f, v)
}

// refreshing reports whether the script is asking, which uses only a page's live parts.
func refreshing(c echo.Context) bool { return c.Request().Header.Get("Sluice-Refresh") != "" }

// actOnTarget is for a button that changes the target in its path, and leads back to its own page.
func actOnTarget(notice string, change func(ctx context.Context, name string) (*target.Target, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		name, err := target.ParseName(param(c, "name"))
		if err != nil {
			return err
		}
		if _, err := change(c.Request().Context(), name); err != nil {
			return err
		}
		return done(c, cmp.Or(posted(c, "back"), targetPath(name)), notice)
	}
}

func (s *console) pauseTarget(paused bool) echo.HandlerFunc {
	notice := map[bool]string{true: "paused", false: "resumed"}[paused]
	return actOnTarget(notice, func(ctx context.Context, name string) (*target.Target, error) {
		return s.targets.SetPaused(ctx, name, paused)
	})
}

func (s *console) sendTestJob(c echo.Context) error {
	// A browser sends a text area's line ends as CRLF.
	body := strings.ReplaceAll(posted(c, "body"), "\r\n", "\n")
	id, err := s.enqueueTest(c, body)
	if err != nil {
		return s.renderTarget(c, s.complain(c, frame{}, err), body)
	}
	return done(c, jobPath(id), "sent")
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
