package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/wire"
)

// readOptions stores the query's parameters and the body's members, and refuses those that fields doesn't know.
func readOptions[T any](s *Server, c echo.Context, fields wire.Fields[T], into *T) error {
	return s.withFields(c, settingsLimit, func(given []input.Value, _ bool) error { return fields.Read(into, given) })
}

func (s *Server) actOnJob(action job.Action) echo.HandlerFunc {
	return s.withJob(func(c echo.Context, id string) error {
		// The route has no options, and must refuse one such as dry_run rather than ignore it.
		if err := readOptions[struct{}](s, c, nil, nil); err != nil {
			return err
		}
		if err := action.One(c.Request().Context(), s.Pool, callerOf(c), id); err != nil {
			return err
		}
		if action == job.Erase {
			return c.NoContent(http.StatusNoContent)
		}
		return s.showJob(c, id)
	})
}

type bulkRequest struct {
	job.Filter
	dryRun bool
}

var bulkFields = wire.Within(job.FilterFields, func(r *bulkRequest) *job.Filter { return &r.Filter }).With(wire.Field[bulkRequest]{
	Name: "dry_run", Is: wire.Bool, Doc: "Only count.", Read: wire.Into(input.Value.Bool, func(r *bulkRequest) *bool { return &r.dryRun }),
}).SkipNulls()

// actOnJobs stops if the client leaves, so that Ctrl-C ends a mistake.
func (s *Server) actOnJobs(action job.Action) echo.HandlerFunc {
	return func(c echo.Context) error {
		var request bulkRequest
		if err := readOptions(s, c, bulkFields, &request); err != nil {
			return err
		}
		if err := http.NewResponseController(c.Response()).SetWriteDeadline(time.Time{}); err != nil {
			return err
		}
		tally, err := action.All(c.Request().Context(), s.Pool, callerOf(c), &request.Filter, request.dryRun)
		switch {
		case err == nil:
			return reply(c, http.StatusOK, tally)
		case request.dryRun || !db.Unavailable(err) && !db.LockTimedOut(err):
			return err
		}
		s.Trouble.Report("POST "+c.Path(), err)
		again := "again"
		if action == job.Retry && !tally.Began.IsZero() && !request.FinishedUntil.Valid {
			again += ", with finished_until " + tally.Began.Format(time.RFC3339Nano) + ","
		}
		return problem.Busy.Errorf("%s, after at least %d jobs were done; send the request %s for the rest",
			db.Cause(err), tally.Count, again)
	}
}
