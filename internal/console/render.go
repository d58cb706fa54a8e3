package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/problem"
)

//go:embed pages assets
var files embed.FS

// pages has each page's template, by the name of its file. They are parsed on first use, which most processes never come to.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "pages/shared/*.html"))
	names, _ := fs.Glob(files, "pages/*.html") // The pattern is well formed.
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// frame is what surrounds a page's own data.
type frame struct {
	Title string
	// Section is the link of the navigation to mark.
	Section string
	// Live has the script refresh the page's live parts.
	Live bool
	// Here is the page to come back to after an action. It is the request's own unless it is set.
	Here string
	// Status is 200 unless it is set. Complaint says what went wrong.
	Status    int
	Complaint string
	// AskToken has a form that is shown again ask for a token, because its session has ended.
	AskToken bool
}

type page[T any] struct {
	frame
	Data T
	// Origin is the API's address as the browser knows it.
	Origin string
	// FormToken ties the page's forms to the session, and Once tells them from those of any other page.
	FormToken, Once  string
	Notice, Version  string
	Inside, NoTokens bool
	// Answer marks a page that follows an action, and Failed one that is worth asking for again.
	Answer, Failed bool
	caller         access.Caller
}

// Can reports whether the reader has one of the named permissions, so that the page offers only what will work.
func (p page[T]) Can(oneOf ...string) bool { return p.caller.Can(access.Granting(oneOf...)) }

// Admin reports whether the reader sees the whole installation.
func (p page[T]) Admin() bool { return p.caller.Can(access.Administer) }

// Token is the name of the reader's stored token, or empty.
func (p page[T]) Token() string { return p.caller.Token() }

func render[T any](s *console, c echo.Context, name string, f frame, data T) error {
	r := c.Request()
	p := page[T]{frame: f, Data: data, Origin: c.Scheme() + "://" + r.Host, Once: rand.Text(), Version: s.Version, NoTokens: s.NoTokens}
	current, _ := sessionIn(c)
	p.FormToken, p.Inside, p.caller = current.formToken, !s.stranger(c), s.callerIn(c)
	p.Notice, _ = c.Get(noticeKey).(string)
	p.Answer = p.Notice != "" || r.Method == http.MethodPost
	if r.Method == http.MethodPost {
		// The address is an action's, which can't be fetched again.
		p.Here, p.Live = cmp.Or(p.Here, posted(c, "back")), false
	} else {
		p.Here, p.Failed = cmp.Or(p.Here, r.URL.RequestURI()), f.Status >= http.StatusInternalServerError
	}
	p.Here = withQuery(ownPage(p.Here), noticeKey, "")
	var html bytes.Buffer
	if err := pages()[name].Execute(&html, p); err != nil {
		return err
	}
	return c.HTMLBlob(cmp.Or(f.Status, http.StatusOK), html.Bytes())
}

// refreshing reports whether the script is asking, which uses only a page's live parts.
func refreshing(c echo.Context) bool { return c.Request().Header.Get("Sluice-Refresh") != "" }

// withQuery returns u with parameters changed. pairs are names and values in turn, and an empty value removes one.
func withQuery(u *url.URL, pairs ...string) string {
	query := u.Query()
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: u.Path, RawQuery: query.Encode()}).String()
}

func serveAsset(c echo.Context) error {
	name := param(c, "name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		return problem.NotFound.Errorf("there is no such file")
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-cache")
	c.Response().Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(c.Response(), c.Request(), name, time.Time{}, bytes.NewReader(content))
	return nil
}
