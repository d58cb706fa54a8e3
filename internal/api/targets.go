package api

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dispatch/activity"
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
	s.handle(patch, access.Manage, k.serve(k.do(target.Patch), showThing))

	secret := wire.OK("The secret.", wire.Of[secretAnswer]().Named("Secret"))
	read := k.routeFor(http.MethodGet, "/secret", "", "Read the signing secret")
	read.ID, read.Answers = "getSecret", secret
	s.handle(read, access.Secrets, k.serve(func(ctx context.Context, r catalog.Request) (catalog.Thing, int, error) {
		t, err := target.ReadSecret(ctx, s.store, r.By, r.Name)
		return t, http.StatusOK, err
	}, showSecret))

	rotate := k.routeFor(http.MethodPost, "/secret/rotate", "", "Replace the signing secret")
	rotate.ID, rotate.Answers = "rotateSecret", wire.OK("The new secret.", secret[0].Body)
	rotate.Body, rotate.BodyOptional, rotate.BodyInQuery = target.RotationSchema, true, true
	s.handle(rotate, access.Secrets, k.serve(k.do(target.Rotate), showSecret))

	stats := k.routeFor(http.MethodGet, "/stats", "", "Read a target's backlog and its last hour")
	stats.ID, stats.Answers = "getTargetStats", wire.OK("Its figures, at most 15 s old.", wire.Of[activity.Stats]().Named("TargetStats"))
	s.handle(stats, access.Read, k.serve(k.get, s.showStats))
}

func (s *Server) showStats(c echo.Context, status int, found catalog.Thing) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	name := found.Head().Name
	stats, err := s.activity.Stats(ctx, activity.MostCounted, name)
	if err != nil {
		return err
	}
	return reply(c, status, stats[name])
}

func showSecret(c echo.Context, status int, found catalog.Thing) error {
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return reply(c, status, secretAnswer{found.(*target.Target).Secret})
}
