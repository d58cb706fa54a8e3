package schedule

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/base/weburl"
	"github.com/sluice/sluice/internal/catalog/target"
)

// A user name and password in a job's url are stored as its Authorization header. Answers show *** in their place.

const authorization = "Authorization"

// takeLogin takes any user name and password out of the job's url.
func (d *definition) takeLogin() error {
	address, login, err := weburl.Normalize(d.job.URL.String)
	if err != nil {
		return problem.Invalid.Errorf("job.url: %v", err)
	}
	if login != "" {
		d.job.URL.String, d.login = address, login
	}
	return nil
}

// maskLogin returns an absolute URL that has no user name or password, with *** in their place.
func maskLogin(address string) string {
	return strings.Replace(address, "//", "//"+target.Masked+"@", 1)
}

// showsLogin reports whether a job, as answers show it, has *** for a user name and password in its url.
func showsLogin(shown []byte) bool {
	members, _, _ := input.Object(shown) // It was made from members that had been read.
	return slices.ContainsFunc(members, func(v input.Value) bool {
		return v.Key == "url" && bytes.Contains(v.Raw(), []byte("//"+target.Masked+"@"))
	})
}

func keepsAuthorization(header input.Value) bool {
	value, err := header.Text()
	return err == nil && value == target.Masked && strings.EqualFold(header.Key, authorization)
}

// keepLogin is for an Authorization of *** that stands for the stored url's user name and password.
// They stay the url's, so that a later change can't take them to another origin either.
func (d *definition) keepLogin(stored storedJob) error {
	if !sameOrigin(stored.url, d.job.URL.String) {
		return problem.Invalid.Errorf("job.headers: Authorization holds the password that came with the job's earlier url, " +
			"and is not sent elsewhere; remove it, or put a user name and password in the new url")
	}
	d.login = stored.headers[authorization]
	return nil
}

// addLogin returns headers with the Authorization that the job's url stood for. *** keeps the stored one, at the same origin.
func (d *definition) addLogin(headers map[string]string, stored storedJob) (map[string]string, error) {
	if d.login == "" {
		return headers, nil
	}
	login := d.login
	if _, masked, _ := weburl.Normalize(maskLogin(d.job.URL.String)); login == masked {
		login = stored.headers[authorization]
		if login == "" || !sameOrigin(stored.url, d.job.URL.String) {
			return nil, problem.Invalid.Errorf("job.url: %s keeps a stored user name and password, and this host has none; give them",
				target.Masked)
		}
	}
	all := map[string]string{authorization: login}
	for name, value := range headers {
		if strings.EqualFold(name, authorization) {
			return nil, problem.Invalid.Errorf("job.url: has a user name or password, and job.headers has Authorization; give one of them")
		}
		all[name] = value
	}
	return all, nil
}

func sameOrigin(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}
