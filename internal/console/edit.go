package console

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/target"
)

type editView struct {
	*settings
	// Name can be changed only for a New target. Otherwise it is the stored spelling, in case the target has to be made anew.
	Name *field
	New  bool
	// These are of the stored target, if it could be read.
	Owner                string
	Retiring, Unreadable bool
}

func editViewOf(name string, s *settings) *editView {
	nameField := &field{Path: "name", Label: "Name", Example: "email", Hint: "Of a-z 0-9 . _ : -", Long: true, Value: name}
	return &editView{settings: s, Name: nameField}
}

// editViewIn reads the form that a browser sent.
func editViewIn(c echo.Context) *editView {
	v := editViewOf(cmp.Or(strings.TrimSpace(posted(c, "name")), param(c, "name")), settingsIn(c.Request().PostForm))
	v.New, v.Unreadable = param(c, "name") == "", posted(c, "unreadable") != ""
	return v
}

func (s *console) renderEdit(c echo.Context, f frame, v *editView) error {
	f.Title, f.Section = "Edit "+v.Name.Value, "Targets"
	if v.New {
		f.Title = "New target"
	}
	return render(s, c, "edit", f, v)
}

func (s *console) showNewTarget(c echo.Context) error {
	v := editViewOf("", newSettings())
	v.New = true
	return s.renderEdit(c, frame{}, v)
}

func (s *console) showEditTarget(c echo.Context) error {
	t, err := s.targetIn(c)
	if err != nil {
		return err
	}
	v := editViewOf(cmp.Or(t.Spelling, t.Name), settingsOf(t))
	v.Owner, v.Retiring, v.Unreadable = t.Owner, t.Retiring, t.Unreadable
	return s.renderEdit(c, frame{}, v)
}

// refusal is why a form was not saved, and the form with that marked in it.
type refusal struct {
	error
	view *editView
}

func (r refusal) Unwrap() error { return r.error }

func (s *console) showSettingsAgain(c echo.Context, f frame, err error) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return s.renderEdit(c, f, r.view)
	}
	return s.renderEdit(c, f, editViewIn(c))
}

func (s *console) createTarget(c echo.Context) (outcome, error) {
	ctx, v := c.Request().Context(), editViewIn(c)
	name, err := target.ParseName(v.Name.Value)
	if err != nil {
		_, v.Name.Fault = splitFault(err)
	}
	// The other fields' faults are found first, so they would hide this one.
	if _, err := s.targets.Get(ctx, name); err == nil {
		v.Name.Fault = nameTaken
	}
	_, err = s.save(c, v, &target.Target{Name: name}, func(t *target.Target) error {
		if t.Deleted {
			return nil
		}
		v.Name.Fault = nameTaken
		return v.invalid()
	})
	if err != nil {
		return outcome{}, refusal{err, v}
	}
	return outcome{targetPath(name), "The target " + name + " was created."}, nil
}

const nameTaken = "is that of another target; choose a new one"

var (
	errChanged = problem.Conflict.Errorf("the target has been changed since this form was opened, so nothing was saved. " +
		"The changes are noted beside their fields; Save stores exactly what the form shows")
	errDeleted = problem.NotFound.Errorf("the target has been deleted, so nothing was saved. " +
		"Create makes it anew from this form, with a new secret")
)

func (s *console) editTarget(c echo.Context) (outcome, error) {
	v := editViewIn(c)
	var before target.Target
	unchanged := func(t *target.Target) error {
		v.New = t.Deleted
		if v.New {
			return errDeleted
		}
		changed := v.noteChanges(t) || t.Unreadable && !v.Unreadable
		before, v.Owner, v.Retiring, v.Unreadable = *t, t.Owner, t.Retiring, t.Unreadable
		if changed {
			return errChanged
		}
		return nil
	}
	stored, err := s.targetIn(c)
	if problem.KindOf(err) == problem.NotFound {
		stored = &target.Target{Deleted: true}
	} else if err != nil {
		return outcome{}, err
	}
	if err := unchanged(stored); err != nil {
		return outcome{}, refusal{err, v}
	}
	after, err := s.save(c, v, stored, unchanged)
	if err != nil {
		return outcome{}, refusal{err, v}
	}
	said := cmp.Or(strings.Join(changes(&before, after), " "), "Nothing in it changed.")
	return outcome{targetPath(after.Name), "The target " + after.Name + " was saved. " + said}, nil
}

// save puts all that the form shows in place of the stored settings, unless check fails under the target's lock.
func (s *console) save(c echo.Context, v *editView, stored *target.Target, check func(*target.Target) error) (*target.Target, error) {
	ctx := c.Request().Context()
	if err := v.findFaults(stored); err != nil {
		return nil, err
	}
	if v.Name.Fault != "" || v.faults() > 0 {
		s.findAbsentCallbacks(ctx, v)
		return nil, v.invalid()
	}
	values := v.values()
	values["headers"] = headersJSON(v.Headers...)
	fields, err := fieldsOf(values)
	if err != nil {
		return nil, err
	}
	r := catalog.Request{By: s.callerIn(c), Name: stored.Name, Fields: fields}
	r.Only = func(locked catalog.Thing) error { return check(locked.(*target.Target)) }
	if v.New {
		r.Spelling = v.Name.Value
	}
	saved, _, err := target.Kind.Put(ctx, s.Pool, r)
	switch {
	case err == nil:
		return saved.(*target.Target), nil
	case v.blame(err):
		s.findAbsentCallbacks(ctx, v)
		return nil, v.invalid()
	}
	return nil, err
}

// findAbsentCallbacks marks the faults that the API finds only as it saves, so that they show with the others.
func (s *console) findAbsentCallbacks(ctx context.Context, v *editView) {
	for _, f := range v.Form.fields() {
		name, err := target.ParseName(f.Value)
		if !f.Target() || err != nil || f.Fault != "" || f.Value == f.Was || strings.EqualFold(name, v.Name.Value) {
			continue
		}
		if _, err := s.targets.Get(ctx, name); problem.KindOf(err) == problem.NotFound {
			f.Fault = err.Error()
		}
	}
}

func (v *editView) invalid() error {
	n := v.faults()
	if v.Name.Fault != "" {
		n++
	}
	return problem.Invalid.Errorf("nothing was saved; correct %s below", human.Count(n, "field"))
}
