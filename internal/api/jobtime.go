package api

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/wire"
)

var waitFields = wire.Fields[time.Duration]{{
	Name: "wait", Is: wire.Duration, Doc: "Answer with the job once it has finished, or as it stands after this long. Up to 5m.",
	Read: func(wait *time.Duration, v input.Value) error {
		d, err := v.DurationBetween(0, job.LongestWait)
		*wait = max(time.Duration(d), time.Nanosecond) // A wait of 0 still asks for the job.
		return err
	},
}}

var responseLimit = bodyLimit{int(target.LongestResponse), "1 MiB; store the result elsewhere, and report where"}

func (s *Server) jobTimeRoutes() {
	const post, tag = http.MethodPost, "Jobs"
	conflict := []int{http.StatusConflict}
	s.handle(wire.Route{
		Method: http.MethodGet, Path: "/v1/jobs/:id/response", ID: "getJobResponse", Tag: tag, Summary: "Download a job's last response",
		Doc:     "Sluice-Status has the answer's status, and Sluice-Truncated is true if it was longer than the target's max_response.",
		Answers: wire.OK("The bytes.", wire.Bytes), Errors: conflict,
	}, access.Read, s.withJob(s.getJobResponse))
	s.handle(wire.Route{
		Method: post, Path: "/v1/jobs/:id/reschedule", ID: "rescheduleJob", Tag: tag, Summary: "Move a waiting job to another time",
		Body: job.TimeFields.Object().About("It needs one of the two.").Named("JobTime"), BodyInQuery: true,
		Answers: wire.OK("The job, as it now is.", jobSchema), Errors: conflict,
	}, access.Operate, s.withJob(s.rescheduleJob))

	for _, r := range []struct {
		report  job.Report
		summary string
		body    wire.Schema
	}{
		{job.Complete, "Report that an attempt has succeeded", wire.Bytes},
		{job.Fail, "Report that an attempt has failed", wire.Bytes},
		{job.Extend, "Give an attempt its finish_later anew", wire.Schema{}},
	} {
		route := wire.Route{
			Method: post, Path: "/v1/jobs/:id/" + string(r.report), ID: string(r.report) + "Attempt", Tag: "Finishing later", Summary: r.summary,
			Doc: "For a target with finish_later. A body is kept as the attempt's response.", Body: r.body, BodyOptional: true, AttemptToken: true,
			Answers: wire.OK("The job, as it now is.", wire.Of[job.Summary]().Named("JobSummary")),
			Errors:  []int{http.StatusUnauthorized, http.StatusConflict},
		}
		s.routes = append(s.routes, route)
		s.echo.Add(post, route.Path, s.settleAttempt(r.report), s.whenReady, refuseQuery)
	}
}

func (s *Server) rescheduleJob(c echo.Context, id string) error {
	var when job.Spec
	if err := readOptions(s, c, job.TimeFields, &when); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	if err := job.Reschedule(ctx, s.Pool, callerOf(c), id, &when); err != nil {
		return err
	}
	return s.showJob(c, id)
}

func (s *Server) getJobResponse(c echo.Context, id string) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	last, err := job.LastResponse(ctx, s.Pool, callerOf(c), id)
	if err != nil {
		return err
	}
	c.Response().Header().Set("Sluice-Status", strconv.Itoa(last.Status))
	c.Response().Header().Set("Sluice-Truncated", strconv.FormatBool(last.Truncated))
	return download(c, id, echo.MIMEOctetStream, last.Bytes)
}

// settleAttempt checks the token before it reads the body, as require does for other routes.
func (s *Server) settleAttempt(report job.Report) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := dbContext(c)
		defer cancel()
		attempt, err := job.FindAttempt(ctx, s.Pool, param(c, "id"), bearerOf(c.Request()))
		if errors.Is(err, job.ErrForged) {
			return unauthorized(c, err.Error())
		}
		if err != nil {
			return err
		}
		var now job.Summary
		settle := func(body []byte) (err error) {
			ctx, cancel := dbContext(c)
			defer cancel()
			now, err = attempt.Settle(ctx, s.Pool, report, body)
			return err
		}
		if report != job.Extend {
			err = s.withJSON(c, responseLimit, settle)
		} else if err = readOptions[struct{}](s, c, nil, nil); err == nil {
			err = settle(nil)
		}
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, now)
	}
}

// awaitEnqueued answers an enqueue with its job. That is stored whatever happens here, so if it can't be read the answer is its receipt.
func (s *Server) awaitEnqueued(c echo.Context, receipt job.Receipt, wait time.Duration) error {
	if s.waiters.Wait(c.Request().Context(), callerOf(c), receipt.ID, wait) != nil {
		return reply(c, http.StatusAccepted, receipt)
	}
	j, err := s.readJob(c, receipt.ID)
	if err != nil {
		return reply(c, http.StatusAccepted, receipt)
	}
	status := http.StatusAccepted
	if job.Finished(j.State) {
		status = http.StatusOK
	}
	if !callerOf(c).Can(access.Read) {
		return reply(c, status, struct {
			job.Summary
			duplicate
		}{j.Summary, duplicate{receipt.Duplicate}})
	}
	return reply(c, status, awaitedJob{*j, duplicate{receipt.Duplicate}})
}

type duplicate struct {
	Duplicate bool `json:"duplicate" doc:"The idempotency key was taken, and this is the first job."`
}

type awaitedJob struct {
	job.Job
	duplicate
}
