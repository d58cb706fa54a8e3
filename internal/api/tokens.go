package api

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/token"
)

// tokenRoutes adds the one that other kinds don't have.
func (s *Server) tokenRoutes() {
	k := kindServer{s, token.Kind}
	route := k.routeFor(http.MethodPost, "/rotate", "rotate", "Give a token a new secret")
	route.Body, route.BodyOptional, route.BodyInQuery = token.RotationSchema, true, true
	s.handle(route, access.Administer, k.serve(func(ctx context.Context, r catalog.Request) (catalog.Thing, int, error) {
		rotated, err := token.Rotate(ctx, s.store, r)
		return rotated, http.StatusOK, err
	}, showThing))
}
