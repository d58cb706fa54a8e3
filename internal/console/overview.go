package console

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/health"
	"github.com/sluice/sluice/internal/dispatch/activity"
)

type overview struct {
	health.State
	charts
	Fleet                    activity.Fleet
	Trouble, Unchecked, Fine []health.Finding
}

var overviewFrame = frame{Title: "Overview", Section: "Overview", Live: true}

func overviewOf(state health.State) overview {
	o := overview{State: state}
	for _, finding := range state.Findings {
		switch {
		case finding.Status != health.OK:
			o.Trouble = append(o.Trouble, finding)
		case finding.Unchecked:
			o.Unchecked = append(o.Unchecked, finding)
		default:
			o.Fine = append(o.Fine, finding)
		}
	}
	return o
}

func (s *console) showOverview(c echo.Context) error {
	ctx, p := c.Request().Context(), activity.PeriodNamed(c.QueryParam("period"))
	o := overviewOf(s.Monitor.State(ctx, healthAge))
	if o.Figures == nil {
		return render(s, c, "overview", overviewFrame, o)
	}
	steps, err := s.Activity.Trend(ctx, activity.Subject{Period: p})
	if err != nil {
		return err
	}
	if o.Fleet, err = s.Activity.Fleet(ctx, listedFor); err != nil {
		return err
	}
	o.charts = charts{[]chart{
		newChart("Throughput", p, steps, perSecond,
			series{"failed", "bad", func(s activity.Step) *float64 { return s.Failed }},
			series{"succeeded", "main", func(s activity.Step) *float64 { return s.Succeeded }}),
		newChart("Backlog", p, steps, things, series{"jobs", "main", func(s activity.Step) *float64 { return s.Backlog }}),
		newChart("Queue delay", p, steps, seconds, series{"mean", "main", func(s activity.Step) *float64 { return s.Delay }}),
	}, p, activity.Periods}
	return render(s, c, "overview", overviewFrame, o)
}

// showOutage answers with the finding that the database is away, when that is why the overview failed. Nobody can then tell
// whether the session was signed out of, so the page shows nothing from the database, such as who has a lock.
func (s *console) showOutage(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed || errors.Is(err, errSignedOut) || db.LockTimedOut(err) {
			return err
		}
		if state := s.Monitor.State(c.Request().Context(), 0); state.Figures == nil {
			return render(s, c, "overview", overviewFrame, overviewOf(state))
		}
		return err
	}
}

// toOwnPart leads a stored token past the overview, which is of the whole installation.
func toOwnPart(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if current, _ := sessionIn(c); current.stored != nil {
			return c.Redirect(http.StatusSeeOther, Prefix+"/targets")
		}
		return next(c)
	}
}
