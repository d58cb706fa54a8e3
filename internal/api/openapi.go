package api

import (
	_ "embed"
	"net/http"

	"github.com/labstack/echo/v4"
)

// openAPI is written by TestOpenAPIIsGenerated, from the routes.
//
//go:embed openapi.json
var openAPI []byte

// serveOpenAPI needs no token: the file is the same in every installation.
func serveOpenAPI(c echo.Context) error { return c.JSONBlob(http.StatusOK, openAPI) }
