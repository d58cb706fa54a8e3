package target

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

// The types of Auth.
const (
	GoogleOIDC = "google_oidc"
	AWSSigV4   = "aws_sigv4"
)

// Auth says how the dispatchers prove their cloud identity to a target. The zero value is not at all.
type Auth struct {
	Type string `json:"type"`
	// Audience is empty for the default, which Target.Audience works out.
	Audience string `json:"audience,omitempty"`
	Region   string `json:"region,omitempty"`
	Service  string `json:"service,omitempty"`
}

// awsName must allow no dot or slash: the library makes a host name of a region.
var awsName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

var (
	functionName = regexp.MustCompile(`^[^/]*//[^/?#]*(/[^/?#]+)`)
	revisionTag  = regexp.MustCompile(`//[a-z0-9-]+?---`)
)

var authFields = wire.Fields[Auth]{
	{Name: "type", Is: wire.Enum(GoogleOIDC, AWSSigV4),
		Read: func(a *Auth, v input.Value) error { return set(&a.Type, "", v, input.Value.Text) }},
	{Name: "audience", Is: wire.Text, Doc: "For Google. The url's origin by default.",
		Read: func(a *Auth, v input.Value) error { return set(&a.Audience, "", v, readAudience) }},
	{Name: "region", Is: wire.Text, Doc: "For AWS.",
		Read: func(a *Auth, v input.Value) error { return set(&a.Region, "", v, readAWSName("eu-west-1")) }},
	{Name: "service", Is: wire.Text, Doc: "For AWS. lambda by default.",
		Read: func(a *Auth, v input.Value) error { return set(&a.Service, "", v, readAWSName("lambda")) }},
}

// Schema describes it for OpenAPI, in requests and in answers. It is left open, since answers may gain fields.
func (Auth) Schema() wire.Schema {
	object := authFields.Object()
	object.Closed = false
	object.Properties[0].Is = authFields[0].Is // The type is never null.
	return object.About("The dispatchers' cloud identity, sent with each request. A new one needs type, and for AWS region.").Named("Auth")
}

func readAudience(v input.Value) (string, error) {
	audience, err := v.Text()
	if err == nil && (audience == "" || len(audience) > maxURL) {
		return "", v.Errorf("must have 1 to %d bytes", maxURL)
	}
	return audience, err
}

func readAWSName(example string) func(input.Value) (string, error) {
	return func(v input.Value) (string, error) {
		name, err := v.Text()
		if err == nil && (len(name) > 63 || !awsName.MatchString(name)) {
			return "", v.Errorf("must be a name such as %s", example)
		}
		return name, err
	}
}

// merge keeps the fields that v leaves out, unless it changes the type.
func (a *Auth) merge(v input.Value) error {
	var given Auth
	if err := mergeObject(&given, Auth{}, v, authFields); err != nil {
		return err
	}
	if v.Null() || given.Type != "" && given.Type != a.Type {
		*a = given
	} else if err := mergeObject(a, Auth{}, v, authFields); err != nil {
		return err
	}
	switch {
	case v.Null():
	case a.Type != GoogleOIDC && a.Type != AWSSigV4:
		return v.Errorf("needs a type, %q or %q", GoogleOIDC, AWSSigV4)
	case a.Type == GoogleOIDC && a.Region+a.Service != "":
		return v.Errorf("%s takes an audience, and no region or service", GoogleOIDC)
	case a.Type == AWSSigV4 && (a.Region == "" || a.Audience != ""):
		return v.Errorf("%s needs a region, and takes no audience", AWSSigV4)
	case a.Type == AWSSigV4 && a.Service == "":
		a.Service = "lambda"
	}
	return nil
}

func (t *Target) checkAuth() error {
	switch {
	case t.Auth.Type != "" && IsAuto(t.Name):
		return problem.Invalid.Errorf("auth: an automatic target has none, since any job may choose its path; make a named target")
	case t.Auth.Type == AWSSigV4 && t.HasAuthorization():
		return problem.Invalid.Errorf("headers: Authorization can't be set beside %s, which puts its signature there", AWSSigV4)
	}
	return nil
}

// HasAuthorization reports whether the target's own headers include Authorization.
func (t *Target) HasAuthorization() bool {
	for name := range t.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}

// Audience is whom the Google token is for, in a request to an address that Endpoint gave.
func (t *Target) Audience(address string) string {
	if t.Auth.Audience != "" {
		return t.Auth.Audience
	}
	origin := autoURL(originName(t.URL))
	switch {
	case strings.HasSuffix(origin, ".cloudfunctions.net"):
		// A project's functions share this host, and each takes only tokens for its own name.
		if match := functionName.FindStringSubmatch(address); match != nil {
			return origin + match[1]
		}
	case strings.HasSuffix(origin, ".run.app"):
		// The address of a tagged revision takes tokens for its service.
		return revisionTag.ReplaceAllString(origin, "//")
	}
	return origin
}
