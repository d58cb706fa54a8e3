package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

// role is a kind of token. An admin may do what the others may.
type role int

const (
	nobody role = iota
	monitor
	enqueuer
	admin
)

// token holds a hash, so that comparing takes the same time whatever the length.
type token struct {
	hash [sha256.Size]byte
	role role
}

func hashTokens(c Config) (tokens []token) {
	for r, texts := range map[role][]string{monitor: c.MetricsTokens, enqueuer: c.EnqueueTokens, admin: c.AdminTokens} {
		for _, text := range texts {
			tokens = append(tokens, token{sha256.Sum256([]byte(text)), r})
		}
	}
	return tokens
}

func (s *Server) roleOf(r *http.Request) role {
	if s.NoTokens {
		return admin
	}
	scheme, text, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nobody
	}
	hash, found := sha256.Sum256([]byte(strings.TrimSpace(text))), int(nobody)
	for _, t := range s.tokens {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], t.hash[:]), int(t.role), found)
	}
	return role(found)
}

// require lets through an admin and the given role.
func (s *Server) require(allowed role) echo.MiddlewareFunc {
	needed := map[role]string{monitor: "a metrics or admin", enqueuer: "an enqueue or admin", admin: "an admin"}[allowed]
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			switch s.roleOf(c.Request()) {
			case admin, allowed:
				return next(c)
			case nobody:
				c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
				return echo.NewHTTPError(http.StatusUnauthorized, "send a valid token, in the header Authorization: Bearer <token>")
			default:
				return echo.NewHTTPError(http.StatusForbidden, "this route needs "+needed+" token")
			}
		}
	}
}
