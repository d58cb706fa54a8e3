package target_test

import (
	"testing"

	"github.com/sluice/sluice/internal/catalog/target"
)

func TestEndpointHoldsAJobToTheTargetAsItIsNow(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name              string
		overrides         bool
		method, url, want string
	}{
		{"a", false, "", "", "POST https://example.com/v1/hook?t=1"},
		{"a", true, "PUT", "", "PUT https://example.com/v1/hook?t=1"},
		{"a", true, "", "users/a%2Fb", "POST https://example.com/v1/users/a%2Fb"},
		{"a", true, "", "?u=2", "POST https://example.com/v1/hook?u=2"},
		{"a", true, "", "../../x", "POST https://example.com/x"},
		{"auto:https:example.com", false, "GET", "https://EXAMPLE.com:443/x", "GET https://EXAMPLE.com:443/x"},
		{"a", false, "", "/x", "the job sets its own url or method, and the target no longer has allow_overrides"},
		{"a", true, "", "https://example.org/x", "the job's url no longer has the target's scheme, host and port"},
	} {
		now := target.Target{Name: tt.name, Settings: target.Settings{URL: "https://example.com/v1/hook?t=1", Method: "POST", AllowOverrides: tt.overrides}}
		method, url, err := now.Endpoint(tt.method, tt.url)
		got := method + " " + url
		if err != nil {
			got = err.Error()
		}
		if got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}
