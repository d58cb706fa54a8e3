package api_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const ownSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

func (c cluster) secretFrom(method, path, body string) string {
	c.t.Helper()
	answer := c.Call(200, method, path, body)
	equal(c.t, "Cache-Control", answer.Header.Get("Cache-Control"), "no-store")
	return sluicetest.Decode[struct{ Secret string }](c.t, answer).Secret
}

func (c cluster) secret(name string) string {
	c.t.Helper()
	return c.secretFrom(get, "/v1/targets/"+name+"/secret", "")
}

// signsWith checks which secrets will sign email's deliveries some time from now.
func (c cluster) signsWith(after time.Duration, want ...string) {
	c.t.Helper()
	stored, err := target.NewStore(sluicetest.Catalog(c.t, c.DB)).Get(c.t.Context(), "email")
	if err != nil {
		c.t.Fatal(err)
	}
	var got []string
	for _, key := range stored.Keys(time.Now().Add(after)) {
		got = append(got, "whsec_"+base64.StdEncoding.EncodeToString(key))
	}
	equal(c.t, "secrets after "+after.String(), strings.Join(got, " "), strings.Join(want, " "))
}

func TestSecretIsMadeOnceOrGiven(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Target("other", hook, "")
	made := c.secret("email")
	if !regexp.MustCompile(`^whsec_[A-Za-z0-9+/]{43}=$`).MatchString(made) || made == c.secret("other") {
		t.Errorf("made the secrets %s and %s", made, c.secret("other"))
	}
	c.Call(200, put, "/v1/targets/email", `{"url": "`+hook+`"}`)
	equal(t, "after a PUT without one", c.secret("email"), made)

	c.Call(200, post, "/v1/targets/email/secret/rotate", "")
	answer := c.Call(200, patch, "/v1/targets/email", `{"secret": "`+ownSecret+`"}`)
	equal(t, "answer", answer.Body, shown("email", hook, defaultSettings))
	c.signsWith(0, ownSecret)
}

func TestRotationSignsWithOldAndNewForTheOverlap(t *testing.T) {
	t.Parallel()
	c := start(t)
	const rotate = "/v1/targets/email/secret/rotate"
	first := c.secret("email")
	second := c.secretFrom(post, rotate, "")
	equal(t, "current", c.secret("email"), second)
	c.Call(200, put, "/v1/targets/email", `{"url": "`+hook+`", "secret": "`+second+`"}`)
	c.signsWith(23*time.Hour, second, first)
	c.signsWith(25*time.Hour, second)

	equal(t, "given", c.secretFrom(post, rotate, `{"overlap": "2h", "secret": "`+ownSecret+`"}`), ownSecret)
	c.signsWith(time.Hour, ownSecret, second, first)
	c.signsWith(3*time.Hour, ownSecret)

	c.signsWith(0, c.secretFrom(post, rotate+"?overlap=0", ""))

	c.refuses(422, "overlap: -1s is not between 0s and 365d", post, rotate, `{"overlap": -1}`)
	c.refuses(422, "overlap: is given twice", post, rotate+"?overlap=1", `{"overlap": 1}`)
	for range 8 {
		c.Call(200, post, rotate, "")
	}
	c.refuses(409, "8 earlier secrets still sign", post, rotate, "")
}
