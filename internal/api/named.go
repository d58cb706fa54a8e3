package api

import (
	"cmp"
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/catalog/target"
)

// nameHandler serves a route about the schedule or budget in its path, which takes no query.
type nameHandler func(c echo.Context, name string) error

func onName(handle nameHandler) echo.HandlerFunc {
	return func(c echo.Context) error {
		name, err := target.ParsePlainName(param(c, "name"))
		if err != nil {
			return err
		}
		if err := noQuery(c); err != nil {
			return err
		}
		return handle(c, name)
	}
}

// termsOf returns what a request assumes of the target, schedule or budget in its path.
func termsOf(c echo.Context) target.Terms {
	list := func(header string) string {
		values := c.Request().Header.Values(header)
		if values == nil {
			return ""
		}
		// An empty header, as from an unset variable, is a tag that nothing has.
		return cmp.Or(strings.Join(values, ","), `""`)
	}
	return target.Terms{Spelling: param(c, "name"), IfMatch: list("If-Match"), IfNoneMatch: list("If-None-Match")}
}

func setETag(c echo.Context, version string) { c.Response().Header().Set("ETag", `"`+version+`"`) }

// change runs a transaction that changes a schedule or a budget.
func (s *Server) change(c echo.Context, act func(context.Context, pgx.Tx) error) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	return target.BetweenDocuments(ctx, s.Pool, func(tx pgx.Tx) error { return act(ctx, tx) })
}

// actWithoutOptions is change for a route that takes no options.
func (s *Server) actWithoutOptions(c echo.Context, act func(context.Context, pgx.Tx) error) error {
	if err := readEither[struct{}](s, c, nil, nil); err != nil {
		return err
	}
	return s.change(c, act)
}
