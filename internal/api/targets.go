package api

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
)

func (s *Server) targetRoutes() {
	s.route(http.MethodGet, "/v1/targets", admin, s.listTargets)
	s.route(http.MethodGet, "/v1/targets/:name", admin, s.onTarget(s.getTarget))
	s.route(http.MethodPut, "/v1/targets/:name", admin, s.onTarget(s.putTarget))
	s.route(http.MethodPatch, "/v1/targets/:name", admin, s.onTarget(s.patchTarget))
	s.route(http.MethodDelete, "/v1/targets/:name", admin, s.onTarget(s.deleteTarget))
	s.route(http.MethodPost, "/v1/targets/:name/pause", admin, s.onTarget(s.setPaused(true)))
	s.route(http.MethodPost, "/v1/targets/:name/resume", admin, s.onTarget(s.setPaused(false)))
	s.route(http.MethodGet, "/v1/targets/:name/secret", admin, s.onTarget(s.getSecret))
	s.route(http.MethodPost, "/v1/targets/:name/secret/rotate", admin, s.onTarget(s.rotateSecret))
}

// targetView is a target without its secrets.
type targetView struct {
	Name     string `json:"name"`
	Spelling string `json:"spelling,omitempty"`
	target.Settings
	Owner    string        `json:"owner,omitempty"`
	Retiring bool          `json:"retiring,omitempty"`
	Status   target.Status `json:"status"`
}

func view(t *target.Target) targetView {
	v := targetView{Name: t.Name, Settings: t.Settings, Owner: t.Owner, Retiring: t.Retiring, Status: t.Status}
	if t.Spelling != t.Name {
		v.Spelling = t.Spelling
	}
	v.Headers = target.Mask(t.Headers)
	return v
}

// targetRequest is a request about the target in its path.
type targetRequest struct {
	echo.Context
	name string
	// store makes changes on the request's terms.
	store *target.Store
	// fields are the members of the body, unless that is blank.
	fields []input.Value
	blank  bool
}

type targetHandler func(context.Context, targetRequest) error

func (s *Server) onTarget(handle targetHandler) echo.HandlerFunc {
	return func(c echo.Context) error {
		name, err := target.ParseName(param(c, "name"))
		if err != nil {
			return err
		}
		return s.withJSON(c, settingsLimit, func(body []byte) error {
			fields, blank, err := input.Object(body)
			if err != nil {
				return err
			}
			ctx, cancel := dbContext(c)
			defer cancel()
			return handle(ctx, targetRequest{c, name, s.targets.On(termsOf(c)), fields, blank})
		})
	}
}

// options returns the body's fields and the query's parameters together, for a route that takes either.
func (r targetRequest) options() ([]input.Value, error) {
	params, err := input.Query(r.QueryString())
	return append(params, r.fields...), err
}

// needSettings is for a route that takes settings, in its body alone. A blank body is a
// mistake, such as a file that was not found, and must not pass for "no change" or "all defaults".
func (r targetRequest) needSettings() error {
	if err := noQuery(r); err != nil || !r.blank {
		return err
	}
	return problem.Unreadable.Errorf("the request body is empty; send the target's settings as a JSON object")
}

func (r targetRequest) show(t *target.Target, err error) error {
	if err != nil {
		return err
	}
	setETag(r, t.Version())
	return r.JSON(http.StatusOK, view(t))
}

func (r targetRequest) showSecret(t *target.Target, err error) error {
	if err != nil {
		return err
	}
	r.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return r.JSON(http.StatusOK, struct {
		Secret string `json:"secret"`
	}{t.Secret})
}

func (s *Server) getTarget(ctx context.Context, r targetRequest) error {
	return r.show(s.targets.Get(ctx, r.name))
}

func (s *Server) putTarget(ctx context.Context, r targetRequest) error {
	if err := r.needSettings(); err != nil {
		return err
	}
	t, created, err := r.store.Put(ctx, r.name, r.fields)
	if err == nil && created {
		setETag(r, t.Version())
		return r.JSON(http.StatusCreated, view(t))
	}
	return r.show(t, err)
}

func (s *Server) patchTarget(ctx context.Context, r targetRequest) error {
	if err := r.needSettings(); err != nil {
		return err
	}
	return r.show(r.store.Patch(ctx, r.name, r.fields))
}

// readOptions stores the options that fields knows, and refuses the others.
func readOptions[T any](r targetRequest, fields input.Fields[T], into *T) error {
	options, err := r.options()
	if err != nil {
		return err
	}
	return fields.Read(into, options)
}

func (s *Server) setPaused(paused bool) targetHandler {
	return func(ctx context.Context, r targetRequest) error {
		if err := readOptions[struct{}](r, nil, nil); err != nil {
			return err
		}
		return r.show(r.store.SetPaused(ctx, r.name, paused))
	}
}

func (s *Server) getSecret(ctx context.Context, r targetRequest) error {
	return r.showSecret(s.targets.Get(ctx, r.name))
}

func (s *Server) rotateSecret(ctx context.Context, r targetRequest) error {
	options, err := r.options()
	if err != nil {
		return err
	}
	return r.showSecret(r.store.Rotate(ctx, r.name, options))
}

var deleteFields = input.Fields[bool]{
	"force": func(force *bool, v input.Value) (err error) {
		*force, err = v.Bool()
		return err
	},
}

func (s *Server) deleteTarget(ctx context.Context, r targetRequest) error {
	var force bool
	if err := readOptions(r, deleteFields, &force); err != nil {
		return err
	}
	tombstone, err := r.store.Delete(ctx, r.name, force)
	if err != nil {
		return err
	}
	// This takes as long as there are jobs, and goes on if the client leaves.
	if err := s.targets.CancelOrphans(context.WithoutCancel(ctx), tombstone); err != nil {
		return err
	}
	return r.NoContent(http.StatusNoContent)
}

var targetPageFields = input.Fields[page]{
	"limit":  namePageFields["limit"],
	"cursor": namePageFields["cursor"],
	"status": func(p *page, v input.Value) (err error) {
		p.state, err = target.ReadState(v)
		return err
	},
}

func (s *Server) listTargets(c echo.Context) error {
	p := page{limit: defaultPage}
	if err := readQuery(c, targetPageFields, &p); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	targets, err := s.targets.List(ctx, p.state, p.after, p.limit+1)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, byName(targets, p.limit, func(t *target.Target) (string, targetView) { return t.Name, view(t) }))
}
