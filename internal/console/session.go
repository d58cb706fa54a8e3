package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/access/signout"
)

const (
	cookieName  = "sluice_session"
	sessionLife = 12 * time.Hour
	// sessionKey names the session in a request's context.
	sessionKey = "session"
)

// sessions has a key for each admin token. A session is "<end>.<nonce>.<signature>", signed with the key of the token that
// began it. So any API that has the token accepts the session, and taking a token away ends its sessions. Only a sign-out is
// stored, which lets an operator sign in while the database is down, and gives a stranger no way to write to it.
type sessions [][]byte

func newSessions(tokens []string) (s sessions) {
	for _, token := range tokens {
		s = append(s, keyOf(token))
	}
	return s
}

func keyOf(token string) []byte { return []byte(sign([]byte(token), "sluice console")) }

func sign(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// begin returns the cookie of a new session, if token is an admin's.
func (s sessions) begin(token string, now time.Time) (cookie string, ok bool) {
	given := keyOf(token)
	for _, key := range s {
		if hmac.Equal(key, given) {
			claim := strconv.FormatInt(now.Add(sessionLife).Unix(), 10) + "." + rand.Text()
			return claim + "." + sign(key, asCookie+claim), true
		}
	}
	return "", false
}

// session is one whose cookie is in order. It may have been signed out of.
type session struct {
	id   string
	ends time.Time
	// formToken is a form's proof that it came from a page of this session.
	formToken string
	// ticket ends the session, and opens nothing.
	ticket string
}

// The two things that can stand for a session. Each is signed apart, so neither passes for the other.
const asCookie, asTicket = "session ", "ticket "

// check returns the session that a cookie or a ticket stands for.
func (s sessions) check(as, text string, now time.Time) (session, bool) {
	parts := strings.SplitN(text, ".", 3)
	end, err := strconv.ParseInt(parts[0], 10, 64)
	if len(parts) != 3 || err != nil || now.Unix() >= end {
		return session{}, false
	}
	claim := parts[0] + "." + parts[1]
	for _, key := range s {
		if hmac.Equal([]byte(parts[2]), []byte(sign(key, as+claim))) {
			return session{parts[1], time.Unix(end, 0), sign(key, "form "+claim), claim + "." + sign(key, asTicket+claim)}, true
		}
	}
	return session{}, false
}

// of returns the sessions in a request's cookies. Cookies know no ports, so another program on this host may have set one of the same name.
func (s sessions) of(r *http.Request) (all []session) {
	for _, cookie := range r.CookiesNamed(cookieName) {
		if one, ok := s.check(asCookie, cookie.Value, time.Now()); ok {
			all = append(all, one)
		}
	}
	return all
}

// findSession puts the request's session in its context, and reports whether it has one.
func (s *console) findSession(c echo.Context) bool {
	all := s.sessions.of(c.Request())
	if len(all) > 0 {
		c.Set(sessionKey, all[0])
	}
	return len(all) > 0
}

// callerIn returns who a request is from. Only an admin token begins a session.
func (s *console) callerIn(c echo.Context) access.Caller {
	if _, signedIn := sessionIn(c); !signedIn && !s.NoTokens {
		return access.Caller{}
	}
	return access.Admin("console", s.Log)
}

func sessionIn(c echo.Context) (session, bool) {
	current, ok := c.Get(sessionKey).(session)
	return current, ok
}

var (
	errSignedOut = echo.NewHTTPError(http.StatusForbidden,
		"your session has ended, so nothing was done; give an admin token and send this again")
	errOtherForm = echo.NewHTTPError(http.StatusForbidden,
		"this form is not from your present session, so nothing was done; check it and send it again")
)

// checkSignOuts fails unless the database says that the request's session has not been signed out of.
func (s *console) checkSignOuts(c echo.Context) error {
	current, ok := sessionIn(c)
	if !ok {
		return errSignedOut
	}
	ctx, cancel := context.WithTimeout(c.Request().Context(), stepTimeout)
	defer cancel()
	over, err := signout.Recorded(ctx, s.Pool, current.id)
	if err != nil || !over {
		return err
	}
	c.Set(sessionKey, nil)
	return errSignedOut
}

// hasSession turns strangers away from a page before they cost the database anything. stillSignedIn must follow it.
func (s *console) hasSession(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !s.NoTokens && !s.findSession(c) {
			return toSignIn(c)
		}
		return next(c)
	}
}

func (s *console) stillSignedIn(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.NoTokens {
			return next(c)
		}
		switch err := s.checkSignOuts(c); {
		case errors.Is(err, errSignedOut):
			return toSignIn(c)
		case err != nil:
			return err
		}
		return next(c)
	}
}

func toSignIn(c echo.Context) error {
	return c.Redirect(http.StatusSeeOther, signInPath+"?"+url.Values{"back": {c.Request().URL.RequestURI()}}.Encode())
}

// admitForm lets a form through that has its session's own token, or an admin token with which to begin a session.
func (s *console) admitForm(c echo.Context) error {
	switch {
	case s.NoTokens:
		return nil
	case c.Request().PostForm.Has("token"):
		return s.beginSession(c)
	}
	if err := s.checkSignOuts(c); err != nil {
		return err
	}
	if current, _ := sessionIn(c); !hmac.Equal([]byte(posted(c, "form_token")), []byte(current.formToken)) {
		return errOtherForm
	}
	return nil
}
