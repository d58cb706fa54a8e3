package api

import (
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
)

// readsQuery has the routes whose handlers read the query by an [input.Fields], which refuses what it doesn't know.
var readsQuery = map[string]bool{
	"GET /v1/jobs":                         true,
	"POST /v1/jobs/cancel":                 true,
	"POST /v1/jobs/retry":                  true,
	"POST /v1/targets/:name/jobs":          true,
	"GET /v1/targets":                      true,
	"DELETE /v1/targets/:name":             true,
	"POST /v1/targets/:name/secret/rotate": true,
	"GET /v1/schedules":                    true,
	"GET /v1/budgets":                      true,
	"GET /v1/budgets/:name/actions":        true,
	"POST /v1/apply":                       true,
}

// checkQuery refuses a query on every other route, so that no parameter is ignored.
func (*Server) checkQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.QueryString() != "" && !readsQuery[c.Request().Method+" "+c.Path()] {
			if err := noQuery(c); err != nil {
				return err
			}
		}
		return next(c)
	}
}

// readQuery stores the query parameters that fields knows, and refuses the others.
func readQuery[T any](c echo.Context, fields input.Fields[T], into *T) error {
	params, err := input.Query(c.QueryString())
	if err != nil {
		return err
	}
	return fields.Read(into, params)
}

// noQuery refuses any query parameter: an option in the wrong place must not be ignored.
func noQuery(c echo.Context) error { return readQuery[struct{}](c, nil, nil) }
