package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

// healthRoutes doesn't wait for the database to be ready: one that is away is a finding.
func (s *Server) healthRoutes() {
	s.echo.GET("/v1/health", func(c echo.Context) error {
		return c.JSON(http.StatusOK, s.monitor.State(c.Request().Context(), time.Second).Report)
	}, s.require(monitor), s.checkQuery)
}
