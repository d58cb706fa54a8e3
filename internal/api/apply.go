package api

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/apply"
)

// applyTimeout allows for a wait behind other documents, and then for the largest.
const applyTimeout = time.Minute

var documentLimit = bodyLimit{8 << 20, "8 MiB; divide the document among several owners"}

func (s *Server) applyRoutes() {
	s.route(http.MethodPost, "/v1/apply", admin, s.apply)
}

var applyFields = input.Fields[apply.Options]{
	"owner": func(o *apply.Options, v input.Value) (err error) {
		o.Owner, err = apply.ReadOwner(v)
		return err
	},
	"take_over": func(o *apply.Options, v input.Value) (err error) {
		o.TakeOver, err = v.Bool()
		return err
	},
	"prune": func(o *apply.Options, v input.Value) (err error) {
		o.Prune, err = v.Bool()
		return err
	},
	"dry_run": func(o *apply.Options, v input.Value) (err error) {
		o.DryRun, err = v.Bool()
		return err
	},
}

func (s *Server) apply(c echo.Context) error {
	options := apply.Options{MaxBody: s.MaxBody()}
	if err := readQuery(c, applyFields, &options); err != nil {
		return err
	}
	var answer struct {
		Changes []apply.Change `json:"changes"`
	}
	err := s.withJSON(c, documentLimit, func(body []byte) error {
		document, err := apply.Parse(body)
		if err != nil {
			return err
		}
		// The long timeout is not for a database that is away.
		if err := s.ping(c.Request().Context()); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.Request().Context(), applyTimeout)
		defer cancel()
		answer.Changes, err = document.Apply(ctx, s.Pool, options)
		return err
	})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, answer)
}
