package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/access/receipt"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/db"
)

const (
	// noticeKey names a receipt in a page's address, and its notice in the request's context.
	// The address has only the receipt's id, so no link can put words of its own on a page.
	noticeKey = "done"
	// A form that was sent again looks this often for the outcome of the first, and for this long if the action is a long one.
	receiptPause, longWait = 100 * time.Millisecond, 5 * time.Minute
)

// action is what a form does.
type action struct {
	do func(echo.Context) (outcome, error)
	// again shows the form as it was sent, in a frame that has the cause. It must read nothing: the database may be
	// away, or the sender a stranger. A form that is only a button needs none.
	again func(echo.Context, frame, error) error
	// needs has the permissions of which the sender must have one. It is set as the route is added.
	needs access.Permission
	// long marks an action that pageTimeout doesn't bound.
	long bool
}

// button is the action of a button that applies a verb to the thing in its path. notice has a %s for the name.
// It leads back to the page that it was on, or else to the one that home gives.
func (s *console) button(kind *catalog.Kind, verb catalog.Verb, home func(name string) string, notice string) action {
	return action{do: func(c echo.Context) (outcome, error) {
		name, err := kind.ParseName(param(c, "name"))
		if err != nil {
			return outcome{}, err
		}
		_, err = kind.Do(c.Request().Context(), s.store, verb, catalog.Request{By: s.callerIn(c), Name: name, Spelling: param(c, "name")})
		return outcome{page: cmp.Or(posted(c, "back"), home(name)), notice: fmt.Sprintf(notice, name)}, err
	}}
}

// outcome is the page that follows an action, and the notice on it, which names what was acted on.
type outcome struct {
	page, notice string
	// show, unless it is nil, answers with what must not be stored. Only the same form, sent again, then leads to page.
	show echo.HandlerFunc
}

func (s *console) perform(a action) echo.HandlerFunc {
	if a.again == nil {
		a.again = s.showButtonAgain
	}
	admitted := func(c echo.Context) error {
		if err := s.admitForm(c); err != nil {
			return err
		}
		if err := s.callerIn(c).Check(a.needs, ""); err != nil {
			return err
		}
		return s.once(c, a)
	}
	return func(c echo.Context) error {
		s.findSession(c)
		if err := s.WhenReady(admitted)(c); err != nil {
			return a.again(c, s.complain(c, frame{}, err), err)
		}
		return nil
	}
}

// once carries an action out, unless any API has had the same form from the same page. Either way it leads to the outcome.
func (s *console) once(c echo.Context, a action) error {
	r, patience := c.Request(), pageTimeout
	if a.long {
		patience = longWait
	}
	// A second click makes the browser drop the first request, which must not stop the action half way.
	detached := context.WithoutCancel(r.Context())
	id := receiptID(c)
	for deadline := time.Now().Add(patience); ; {
		first, page, err := s.claim(detached, id)
		switch {
		case err != nil:
			return err
		case page != nil:
			return leadTo(c, *page, id)
		case first:
			return s.carryOut(detached, c, a, id)
		case time.Now().After(deadline):
			return problem.Busy.Errorf("this form was sent before, and what came of that is not known yet; look before you send it again")
		}
		if err := db.Sleep(r.Context(), receiptPause); err != nil {
			return err
		}
	}
}

// receiptID is the same for two requests only if they are one page's form, with the same content.
func receiptID(c echo.Context) []byte {
	content := maps.Clone(c.Request().PostForm)
	content.Del("scroll")
	content.Set("once", cmp.Or(posted(c, "once"), rand.Text()))
	sum := sha256.Sum256([]byte(c.Request().URL.RequestURI() + " " + content.Encode()))
	return sum[:16]
}

func (s *console) claim(ctx context.Context, id []byte) (first bool, page *string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return receipt.Claim(ctx, s.Pool, id)
}

func (s *console) carryOut(ctx context.Context, c echo.Context, a action, id []byte) error {
	acting, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if a.long {
		acting = ctx
	}
	c.SetRequest(c.Request().WithContext(acting))
	o, err := a.do(c)

	ctx, cancel = context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var failure error
	switch {
	case err == nil:
		o.page = ownPage(o.page).String()
		failure = receipt.Complete(ctx, s.Pool, id, o.page, o.notice)
	case problem.KindOf(err) != 0 || db.NothingStored(err):
		failure = receipt.Withdraw(ctx, s.Pool, id)
	default:
		// The action may have taken effect, so its receipt stays to keep a second click from acting.
	}
	if failure != nil {
		s.Log.Warn("could not record what a form of the console did", "error", db.WithoutValues(failure))
	}
	if err != nil {
		return err
	}
	if o.show != nil {
		return o.show(c)
	}
	return leadTo(c, o.page, id)
}

// leadTo sends the browser to a page with a receipt's notice. If that is the page that it came from, it opens
// where the script says that it was scrolled to, or else at the row of the button.
func leadTo(c echo.Context, page string, id []byte) error {
	to := ownPage(withQuery(ownPage(page), noticeKey, hex.EncodeToString(id)))
	if to.Path == ownPage(posted(c, "back")).Path {
		to.Fragment = cmp.Or(posted(c, "scroll"), posted(c, "row"))
	}
	return c.Redirect(http.StatusSeeOther, to.String())
}

// readNotice reads the notice of the receipt that the page's address names.
func (s *console) readNotice(c echo.Context) error {
	id, _ := hex.DecodeString(c.QueryParam(noticeKey)) // What is not an id finds no receipt.
	if len(id) == 0 {
		return nil
	}
	notice, err := receipt.Notice(c.Request().Context(), s.Pool, id)
	c.Set(noticeKey, notice)
	return err
}
