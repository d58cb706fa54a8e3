package api

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
)

// role is what a route asks of its caller. An admin has every role.
type role struct {
	needs access.Permission
	// tokens are the kinds that have the role, for OpenAPI, and wanted names them in a refusal.
	tokens []string
	wanted string
}

var (
	monitor  = role{access.Monitor, []string{"admin", "metrics"}, "a metrics or admin token"}
	enqueuer = role{access.Enqueue, []string{"admin", "enqueue"}, "an enqueue or admin token"}
	admin    = role{access.Administer, []string{"admin"}, "an admin token"}
)

// callerOf returns the holder of the request's token, or a stranger.
func (s *Server) callerOf(c echo.Context) access.Caller {
	if s.NoTokens {
		return access.Admin("anyone", s.Log)
	}
	scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Caller{}
	}
	return s.tokens.Caller(strings.TrimSpace(token))
}

// require turns away a caller without the role, before the request's body is read.
func (s *Server) require(allowed role) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			caller := s.callerOf(c)
			switch {
			case caller.Can(allowed.needs):
				return next(c)
			case caller.Known():
				return echo.NewHTTPError(http.StatusForbidden, "this route needs "+allowed.wanted)
			}
			c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
			return echo.NewHTTPError(http.StatusUnauthorized, "send a valid token, in the header Authorization: Bearer <token>")
		}
	}
}
