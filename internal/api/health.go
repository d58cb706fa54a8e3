package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/dbwatch/health"
	"github.com/sluice/sluice/internal/wire"
)

// healthRoutes doesn't wait for the database to be ready: one that is away is a finding.
func (s *Server) healthRoutes() {
	s.handle(wire.Route{
		Method: http.MethodGet, Path: "/v1/health", ID: "getHealth", Tag: "Operations", Summary: "Run the health checks", NoDatabase: true,
		Answers: wire.OK("The findings, whatever their status.", wire.Of[health.Report]().Named("Health")),
	}, monitor, func(c echo.Context) error {
		return c.JSON(http.StatusOK, s.monitor.State(c.Request().Context(), time.Second).Report)
	})
}
