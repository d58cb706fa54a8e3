package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/schedule"
)

var scheduleLimit = bodyLimit{batchLimit.bytes, "32 MiB"}

func (s *Server) scheduleRoutes() {
	s.route(http.MethodGet, "/v1/schedules", admin, s.listSchedules)
	s.route(http.MethodGet, "/v1/schedules/:name", admin, onName(s.getSchedule))
	s.route(http.MethodPut, "/v1/schedules/:name", admin, onName(s.putSchedule))
	s.route(http.MethodDelete, "/v1/schedules/:name", admin, onName(s.deleteSchedule))
	s.route(http.MethodPost, "/v1/schedules/:name/pause", admin, onName(s.pauseSchedule(true)))
	s.route(http.MethodPost, "/v1/schedules/:name/resume", admin, onName(s.pauseSchedule(false)))
}

func showSchedule(c echo.Context, status int, shown *schedule.Schedule) error {
	text, err := shown.JSON()
	if err != nil {
		return err
	}
	setETag(c, shown.Version)
	return c.JSONBlob(status, append(text, '\n'))
}

func (s *Server) getSchedule(c echo.Context, name string) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	found, err := schedule.Get(ctx, s.Pool, name)
	if err != nil {
		return err
	}
	return showSchedule(c, http.StatusOK, found)
}

func (s *Server) putSchedule(c echo.Context, name string) error {
	var change schedule.Change
	err := s.withJSON(c, scheduleLimit, func(body []byte) error {
		fields, blank, err := input.Object(body)
		if err != nil {
			return err
		}
		if blank {
			return problem.Unreadable.Errorf(`the request body is empty; send a schedule such as {"cron": "0 2 * * *", "job": {"target": "email"}}`)
		}
		return s.change(c, func(ctx context.Context, tx pgx.Tx) (err error) {
			change, err = schedule.Put(ctx, tx, name, fields, schedule.Options{MaxBody: s.MaxBody(), Terms: termsOf(c)})
			return err
		})
	})
	if err != nil {
		return err
	}
	if change.Before == nil {
		return showSchedule(c, http.StatusCreated, change.After)
	}
	return showSchedule(c, http.StatusOK, change.After)
}

func (s *Server) pauseSchedule(paused bool) nameHandler {
	return func(c echo.Context, name string) error {
		var after *schedule.Schedule
		err := s.actWithoutOptions(c, func(ctx context.Context, tx pgx.Tx) (err error) {
			if err := schedule.Hold(ctx, tx, name, termsOf(c)); err != nil {
				return err
			}
			after, err = schedule.SetPaused(ctx, tx, name, paused)
			return err
		})
		if err != nil {
			return err
		}
		return showSchedule(c, http.StatusOK, after)
	}
}

func (s *Server) deleteSchedule(c echo.Context, name string) error {
	err := s.actWithoutOptions(c, func(ctx context.Context, tx pgx.Tx) error {
		if err := schedule.Hold(ctx, tx, name, termsOf(c)); err != nil {
			return err
		}
		_, err := schedule.Delete(ctx, tx, name)
		return err
	})
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

// listSchedules writes its list by hand, to keep the jobs' bodies as they were written.
func (s *Server) listSchedules(c echo.Context) error {
	p := page{limit: defaultPage}
	if err := readQuery(c, namePageFields, &p); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	schedules, more, err := schedule.List(ctx, s.Pool, p.after, p.limit)
	if err != nil {
		return err
	}
	items := make([][]byte, len(schedules))
	for i, shown := range schedules {
		if items[i], err = shown.JSON(); err != nil {
			return err
		}
	}
	next := "null"
	if more {
		next = `"` + base64.RawURLEncoding.EncodeToString([]byte(schedules[len(schedules)-1].Name)) + `"`
	}
	return c.JSONBlob(http.StatusOK, fmt.Appendf(nil, `{"items":[%s],"next":%s}`+"\n", bytes.Join(items, []byte(",")), next))
}
