package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/problem"
)

// policy allows only the console's own files: nothing inline, no framing, and no string made into markup by a script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// largestForm has room for a target's settings, escaped.
const largestForm = 256 << 10

func protect(c echo.Context) error {
	header := c.Response().Header()
	header.Set(echo.HeaderContentSecurityPolicy, policy)
	// Under no-referrer, a browser would send its forms with the origin "null".
	header.Set(echo.HeaderReferrerPolicy, "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set(echo.HeaderCacheControl, "no-store")
	return nil
}

var crossOrigin http.CrossOriginProtection

// readForm refuses a form that a browser says came from another origin, and reads the others.
func readForm(c echo.Context) error {
	r := c.Request()
	if r.Method != http.MethodPost {
		return nil
	}
	if crossOrigin.Check(r) != nil {
		return echo.NewHTTPError(http.StatusForbidden, "this request came from another site, so nothing was done; "+
			"if it didn't, have your proxy pass the Host header on")
	}
	r.Body = http.MaxBytesReader(c.Response(), r.Body, largestForm)
	err := r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return problem.TooLarge.Errorf("the form is larger than 256 KiB; use the API for this")
	} else if err != nil {
		return problem.Unreadable.Errorf("the form can't be read; go back and send it again")
	}
	return nil
}

// posted returns a field of the form that readForm has read.
func posted(c echo.Context, name string) string { return c.Request().PostForm.Get(name) }

// ownPage returns the page that a form asks to go back to, or the overview if that is not one of the console's.
func ownPage(address string) *url.URL {
	u, err := url.Parse(address)
	// A browser takes a backslash for a slash, and "/console/..//host" has a way of becoming "//host".
	if err != nil || u.Path != "/" && !strings.HasPrefix(u.Path, Prefix+"/") ||
		strings.Contains(u.Path+"/", "/../") || strings.Contains(u.Path, `\`) {
		return &url.URL{Path: "/"}
	}
	return &url.URL{Path: u.Path, RawQuery: u.Query().Encode()}
}
