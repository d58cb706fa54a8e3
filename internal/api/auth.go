package api

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
)

// callerKey names the caller in a request's context.
const callerKey = "caller"

// callerOf returns whom require has let through.
func callerOf(c echo.Context) access.Caller {
	caller, _ := c.Get(callerKey).(access.Caller)
	return caller
}

// identify returns the holder of the request's token, or a stranger.
func (s *Server) identify(r *http.Request) (access.Caller, error) {
	if s.NoTokens {
		return access.Admin("no token", s.Log), nil
	}
	token := bearerOf(r)
	if token == "" {
		return access.Caller{}, nil
	}
	return s.tokens.Caller(r.Context(), token)
}

func bearerOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func unauthorized(c echo.Context, advice string) error {
	c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	return echo.NewHTTPError(http.StatusUnauthorized, advice)
}

// require turns away a caller with none of these permissions, before the request's body is read. The stores check the names.
func (s *Server) require(oneOf access.Permission) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			caller, err := s.identify(c.Request())
			if err != nil {
				return err
			}
			if !caller.Known() {
				return unauthorized(c, "send a valid token, in the header Authorization: Bearer <token>")
			}
			if err := caller.Check(oneOf, ""); err != nil {
				return err
			}
			c.Set(callerKey, caller.Via("api"))
			return next(c)
		}
	}
}

// listedTokens returns the kinds of token in the settings that have one of these permissions.
func listedTokens(oneOf access.Permission) []string {
	kinds := []string{"admin"}
	if oneOf&access.Enqueue != 0 {
		kinds = append(kinds, "enqueue")
	}
	if oneOf&access.Monitor != 0 {
		kinds = append(kinds, "metrics")
	}
	return kinds
}
