package dispatch

import (
	"maps"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/push"
)

// authorize has r carry the dispatcher's cloud identity, if its target asks for that.
func (s *senders) authorize(r *push.Request, t *target.Target) {
	switch t.Auth.Type {
	case "":
	case target.GoogleOIDC:
		audience := t.Audience(r.URL)
		r.Bearer = true
		r.Authorize = func(req *http.Request) error { return s.identity.Google(req, audience, t.HasAuthorization()) }
		if t.Auth.Audience == "" {
			r.DeniedHint = "auth: the token's audience was the default; behind a custom domain or a load balancer, set auth.audience " +
				"to the service's run.app URL or to one of its custom audiences; or else let the dispatcher's service account invoke it"
		}
	default:
		// Such a header can choose another of AWS's actions, and we would sign for it.
		r.JobHeaders = maps.Clone(r.JobHeaders)
		maps.DeleteFunc(r.JobHeaders, func(name, _ string) bool { return strings.HasPrefix(strings.ToLower(name), "x-amz-") })
		body := r.Body
		r.Authorize = func(req *http.Request) error { return s.identity.AWS(req, body, t.Auth.Region, t.Auth.Service) }
	}
}
