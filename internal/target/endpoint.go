package target

import (
	"cmp"
	"errors"
	"net/url"
)

// Endpoint returns the method and URL for a job that gives these, or leaves them empty.
// They were checked when the job came, but the target may have changed since.
func (t *Target) Endpoint(jobMethod, jobURL string) (method, address string, err error) {
	if jobMethod == "" && jobURL == "" {
		return t.Method, t.URL, nil
	}
	if !t.AllowOverrides && !IsAuto(t.Name) {
		return "", "", errors.New("the job sets its own url or method, and the target no longer has allow_overrides")
	}
	method, address = cmp.Or(jobMethod, t.Method), t.URL
	if jobURL == "" {
		return method, address, nil
	}
	base, err := url.Parse(t.URL)
	if err == nil {
		base, err = base.Parse(jobURL)
	}
	if err != nil {
		return "", "", errors.New("the job's url can't be read as a URL")
	}
	if address = base.String(); originName(address) != originName(t.URL) {
		return "", "", errors.New("the job's url no longer has the target's scheme, host and port")
	}
	return method, address, nil
}
