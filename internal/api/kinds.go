package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
	"github.com/sluice/sluice/internal/wire"
)

// kindServer serves the routes of one kind of thing.
type kindServer struct {
	*Server
	kind *catalog.Kind
}

func (s *Server) kindRoutes() {
	for _, kind := range kinds.All {
		kindServer{s, kind}.addRoutes()
	}
	s.targetRoutes()
	s.budgetRoutes()
}

func (s kindServer) addRoutes() {
	k := s.kind
	s.handle(wire.Route{
		Method: http.MethodGet, Path: "/v1/" + k.Plural(), ID: "list" + title(k.Plural()), Tag: title(k.Plural()),
		Summary: "List " + k.Plural() + " by name", Query: s.pageFields().Params(),
		Answers: wire.OK("A page.", wire.Page(k.Shown).Named(k.Shown.Name+"List")),
	}, admin, s.list)

	s.handle(s.routeFor(http.MethodGet, "", "get", "Read a "+k.Noun), admin, showing(s.find))

	put := s.routeFor(http.MethodPut, "", "put", "Create or replace a "+k.Noun)
	put.Body, put.Headers = k.Settings, append(put.Headers, wire.IfNoneMatch)
	put.Answers[0].Doc = "It was replaced."
	put.Answers = append(put.Answers, wire.Answer{Status: http.StatusCreated, Doc: "It was created.", Body: k.Shown, ETag: true})
	s.handle(put, admin, s.put)

	deletion := s.routeFor(http.MethodDelete, "", "delete", k.Deleting)
	deletion.Query, deletion.Answers = s.deleteFields().Params(), []wire.Answer{{Status: http.StatusNoContent, Doc: "It was deleted."}}
	s.handle(deletion, admin, s.delete)

	for _, verb := range k.Verbs {
		s.handle(s.routeFor(http.MethodPost, "/"+verb.Name, verb.Name, verb.Summary), admin, showing(s.do(verb)))
	}
}

// routeFor returns a route about one thing, which answers with that thing.
func (s kindServer) routeFor(method, suffix, verb, summary string) wire.Route {
	k := s.kind
	route := wire.Route{
		Method: method, Path: "/v1/" + k.Plural() + "/:name" + suffix, ID: verb + title(k.Noun), Tag: title(k.Plural()), Summary: summary,
		Answers: []wire.Answer{{Status: http.StatusOK, Doc: "The " + k.Noun + ".", Body: k.Shown, ETag: true}},
	}
	if method != http.MethodGet {
		route.Headers, route.Errors = []wire.Property{wire.IfMatch}, []int{http.StatusConflict}
	}
	return route
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (s kindServer) pageFields() wire.Fields[catalog.Page] {
	cursor := wire.Into(s.readCursor, func(p *catalog.Page) *string { return &p.After })
	fields := pageFields(func(p *catalog.Page) *int { return &p.Limit }, cursor)
	if s.kind.States == nil {
		return fields
	}
	return fields.With(wire.Field[catalog.Page]{
		Name: "status", Is: wire.Enum(s.kind.States...).Named(s.kind.Shown.Name + "State"), Doc: "Only those in this state.",
		Read: wire.Into(s.kind.ReadState, func(p *catalog.Page) *string { return &p.State }),
	})
}

func (s kindServer) readCursor(v input.Value) (after string, err error) {
	text, err := v.TextUpTo(maxCursor)
	if err != nil {
		return "", err
	}
	name, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil && len(name) > 0 {
		after, err = s.kind.ParseName(string(name))
	}
	if err != nil {
		return "", v.Errorf(`is not the "next" of an earlier answer`)
	}
	return after, nil
}

// list joins its items by hand, since an encoder would respace the bodies of schedules' jobs.
func (s kindServer) list(c echo.Context) error {
	page := catalog.Page{Limit: defaultPage}
	if err := readParams(c, s.pageFields(), &page); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	things, more, err := s.kind.Store.List(ctx, s.Pool, page)
	if err != nil {
		return err
	}
	items := make([][]byte, len(things))
	for i, thing := range things {
		if items[i], err = thing.JSON(); err != nil {
			return err
		}
	}
	next := "null"
	if more {
		next = `"` + base64.RawURLEncoding.EncodeToString([]byte(things[len(things)-1].Head().Name)) + `"`
	}
	return c.JSONBlob(http.StatusOK, fmt.Appendf(nil, `{"items":[%s],"next":%s}`+"\n", bytes.Join(items, []byte(",")), next))
}

// finder gives the thing that a request reads or has changed.
type finder func(echo.Context) (catalog.Thing, error)

func showing(find finder) echo.HandlerFunc {
	return func(c echo.Context) error {
		thing, err := find(c)
		if err != nil {
			return err
		}
		return showThing(c, http.StatusOK, thing)
	}
}

func (s kindServer) find(c echo.Context) (catalog.Thing, error) {
	name, err := s.kind.ParseName(param(c, "name"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	return s.kind.Store.Get(ctx, s.Pool, name)
}

func showThing(c echo.Context, status int, thing catalog.Thing) error {
	text, err := thing.JSON()
	if err != nil {
		return err
	}
	c.Response().Header().Set("ETag", `"`+thing.Head().Version+`"`)
	return c.JSONBlob(status, append(text, '\n'))
}

func (s kindServer) put(c echo.Context) error {
	var thing catalog.Thing
	var created bool
	err := s.withRequest(c, func(ctx context.Context, r catalog.Request) (err error) {
		thing, created, err = s.kind.Put(ctx, s.Pool, r)
		return err
	})
	switch {
	case err != nil:
		return err
	case created:
		return showThing(c, http.StatusCreated, thing)
	}
	return showThing(c, http.StatusOK, thing)
}

func (s kindServer) do(verb catalog.Verb) finder {
	return func(c echo.Context) (after catalog.Thing, err error) {
		err = s.withRequest(c, func(ctx context.Context, r catalog.Request) (err error) {
			after, err = s.kind.Do(ctx, s.Pool, verb, r)
			return err
		})
		return after, err
	}
}

func (s kindServer) deleteFields() wire.Fields[bool] {
	if s.kind.Force == "" {
		return nil
	}
	read := wire.Into(input.Value.Bool, func(force *bool) *bool { return force })
	return wire.Fields[bool]{{Name: "force", Is: wire.Switch, Doc: title(s.kind.Force) + ".", Read: read}}
}

func (s kindServer) delete(c echo.Context) error {
	err := s.withRequest(c, func(ctx context.Context, r catalog.Request) error {
		var force bool
		if err := s.deleteFields().Read(&force, r.Fields); err != nil {
			return err
		}
		return s.kind.Delete(ctx, s.Pool, r, force)
	})
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

// withRequest reads a change to the thing in the path. Its fields are the query's parameters and the body's members together.
func (s kindServer) withRequest(c echo.Context, use func(context.Context, catalog.Request) error) (err error) {
	r := catalog.Request{
		By: s.callerOf(c), Spelling: param(c, "name"), MaxBody: s.MaxBody(),
		IfMatch: tagsIn(c, "If-Match"), IfNoneMatch: tagsIn(c, "If-None-Match"),
	}
	if r.Name, err = s.kind.ParseName(r.Spelling); err != nil {
		return err
	}
	if r.Fields, err = input.Query(c.QueryString()); err != nil {
		return err
	}
	method, limit := c.Request().Method, settingsLimit
	hasSettings := method == http.MethodPut || method == http.MethodPatch
	if hasSettings {
		limit = bodyLimit{s.kind.Largest, s.kind.LargestText()}
	}
	return s.withJSON(c, limit, func(body []byte) error {
		members, blank, err := input.Object(body)
		if err != nil {
			return err
		}
		// A blank body is a mistake, such as a file that was not found, and must not pass for "no change" or "all defaults".
		if blank && hasSettings {
			return problem.Unreadable.Errorf("the request body is empty; send the %s's settings, such as %s", s.kind.Noun, s.kind.Example)
		}
		r.Fields = append(r.Fields, members...)
		ctx, cancel := dbContext(c)
		defer cancel()
		return use(ctx, r)
	})
}

// tagsIn returns the ETags in a header. One that is there but empty, as from an unset variable, is a tag that nothing has.
func tagsIn(c echo.Context, header string) string {
	values := c.Request().Header.Values(header)
	if values == nil {
		return ""
	}
	return cmp.Or(strings.Join(values, ","), `""`)
}
