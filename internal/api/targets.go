package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/wire"
)

type secretAnswer struct {
	Secret string `json:"secret" pattern:"^whsec_" doc:"whsec_ and then the key in base64."`
}

// targetRoutes adds those that other kinds don't have.
func (s *Server) targetRoutes() {
	k := kindServer{s, target.Kind}
	patch := k.routeFor(http.MethodPatch, "", "patch", "Change some of a target's settings")
	patch.Body = target.Kind.Settings
	s.handle(patch, admin, k.serve(k.do(target.Patch), showThing))

	secret := wire.OK("The secret.", wire.Of[secretAnswer]().Named("Secret"))
	read := k.routeFor(http.MethodGet, "/secret", "", "Read the signing secret")
	read.ID, read.Answers = "getSecret", secret
	s.handle(read, admin, k.serve(k.get, showSecret))

	rotate := k.routeFor(http.MethodPost, "/secret/rotate", "", "Replace the signing secret")
	rotate.ID, rotate.Answers = "rotateSecret", wire.OK("The new secret.", secret[0].Body)
	rotate.Body, rotate.BodyOptional, rotate.BodyInQuery = target.RotationSchema, true, true
	s.handle(rotate, admin, k.serve(k.do(target.Rotate), showSecret))
}

func showSecret(c echo.Context, status int, found catalog.Thing) error {
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return reply(c, status, secretAnswer{found.(*target.Target).Secret})
}
