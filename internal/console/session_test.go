package console

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/catalog/token"
)

func TestASessionEndsAndCannotBeAltered(t *testing.T) {
	s, now := sessions{"one", "two"}, time.Unix(1_000_000_000, 0)
	session, _ := s.begin("two", now)
	if _, ok := s.check(asCookie, session, now.Add(sessionLife-time.Second)); !ok {
		t.Error("it ended early")
	}
	if _, ok := s.check(asCookie, session, now.Add(sessionLife)); ok {
		t.Error("it did not end")
	}
	valid, _ := s.check(asCookie, session, now)
	for _, altered := range []string{
		"", valid.ticket, "..", "9" + session[1:], session + "A", session[:len(session)-1], strings.Replace(session, ".", ".A", 1),
	} {
		if _, ok := s.check(asCookie, altered, now); ok {
			t.Errorf("%q passed", altered)
		}
	}
}

func TestWrongTokensSlowEveryAttemptAndRefuseNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		away := func(echo.HandlerFunc) echo.HandlerFunc {
			return func(echo.Context) error { return echo.ErrServiceUnavailable }
		}
		config := Config{Log: slog.New(slog.DiscardHandler), Tokens: token.NewDirectory(token.Config{}), WhenReady: away}
		s := &console{Config: config, sessions: sessions{"right"}}
		try := func(token string, want time.Duration) {
			t.Helper()
			r := httptest.NewRequest(http.MethodPost, signInPath, nil)
			r.PostForm = url.Values{"token": {token}}
			began := time.Now()
			if err := s.beginSession(echo.New().NewContext(r, httptest.NewRecorder())); (err == nil) != (token == "right") ||
				time.Since(began) != want {
				t.Errorf("%s: got %v after %v, want a wait of %v", token, err, time.Since(began), want)
			}
		}
		for range freeGuesses {
			try("right", 0)
			try("wrong", 0)
		}
		for range 100 {
			try("wrong", guessPause)
			try("right", guessPause)
		}
		time.Sleep(guessMemory)
		try("right", 0)
	})
}
