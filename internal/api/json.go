package api

import (
	"encoding/json"
	"io"

	"github.com/labstack/echo/v4"
)

// plainJSON writes &, < and > as they are, so that a URL in an answer can be copied.
type plainJSON struct{ echo.DefaultJSONSerializer }

func (plainJSON) Serialize(c echo.Context, value any, _ string) error {
	return newEncoder(c.Response()).Encode(value)
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}
