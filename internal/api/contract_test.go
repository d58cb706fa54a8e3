package api_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func init() {
	for _, contentType := range []string{"application/x-ndjson", "image/png"} {
		openapi3filter.RegisterBodyDecoder(contentType, openapi3filter.FileBodyDecoder)
	}
}

// contract holds a cluster's traffic against the OpenAPI file that it serves, and notes which parts of the file were met.
type contract struct {
	cluster
	file   *openapi3.T
	router routers.Router
	// met has "<operation> <status>" and "<operation> <parameter>".
	met map[string]bool
	// bodies has those of the requests and answers that succeeded.
	bodies strings.Builder
}

func newContract(t *testing.T, c cluster) *contract {
	t.Helper()
	file, err := openapi3.NewLoader().LoadFromData([]byte(c.Call(http.StatusOK, get, "/openapi.json", "", "Authorization", "").Body))
	if err != nil {
		t.Fatal(err)
	}
	// The file leaves answers open to new fields. Closed, it also shows up a field that it lacks.
	eachObject(file, func(object *openapi3.Schema) { object.AdditionalProperties.Has = new(false) })
	router, err := legacy.NewRouter(file) // This validates the file too.
	if err != nil {
		t.Fatal(err)
	}
	return &contract{cluster: c, file: file, router: router, met: map[string]bool{}}
}

// eachObject visits the schemas that name their fields.
func eachObject(file *openapi3.T, visit func(*openapi3.Schema)) {
	var walk func(*openapi3.SchemaRef)
	walk = func(s *openapi3.SchemaRef) {
		if s == nil || s.Ref != "" {
			return
		}
		if len(s.Value.Properties) > 0 {
			visit(s.Value)
		}
		for _, inner := range s.Value.Properties {
			walk(inner)
		}
		for _, inner := range append(slices.Clone(s.Value.AnyOf), s.Value.Items) {
			walk(inner)
		}
	}
	for _, s := range file.Components.Schemas {
		walk(s)
	}
}

var tokenOf = map[string]string{"admin": sluicetest.AdminToken, "enqueue": sluicetest.EnqueueToken, "metrics": sluicetest.MetricsToken}

var strictly = &openapi3filter.Options{
	IncludeResponseStatus: true, RejectWhenRequestBodyNotSpecified: true, SkipSettingDefaults: true,
	AuthenticationFunc: func(_ context.Context, in *openapi3filter.AuthenticationInput) error {
		given := strings.TrimPrefix(in.RequestValidationInput.Request.Header.Get("Authorization"), "Bearer ")
		prefix := map[string]string{"stored": "sluice_", "attempt": "attempt_"}[in.SecuritySchemeName]
		if !strings.HasPrefix(given, prefix) || prefix == "" && given != tokenOf[in.SecuritySchemeName] {
			return errors.New("another token")
		}
		return nil
	},
}

// check returns what the file has against a request, and against its answer.
func (c *contract) check(method, path, body string, headers []string, answer sluicetest.Answer) (ofRequest, ofAnswer error) {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+sluicetest.AdminToken)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	route, inPath, err := c.router.FindRoute(request)
	if err != nil {
		return err, err
	}
	in := &openapi3filter.RequestValidationInput{Request: request, PathParams: inPath, Route: route, Options: strictly}
	ofRequest = openapi3filter.ValidateRequest(c.t.Context(), in)
	for name := range request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			ofRequest = errors.New("the file lacks the parameter " + name)
		}
	}
	if route.Operation.Responses.Status(answer.Status) == nil {
		return ofRequest, errors.New("the file lacks this status")
	}
	if answer.Status < 300 {
		c.note(route.Operation, request, answer.Status)
		if path != "/openapi.json" {
			c.bodies.WriteString(body + answer.Body)
		}
	}
	return ofRequest, openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: in, Status: answer.Status, Header: answer.Header, Body: io.NopCloser(strings.NewReader(answer.Body)), Options: strictly,
	})
}

func (c *contract) note(operation *openapi3.Operation, request *http.Request, status int) {
	c.met[operation.OperationID+" "+http.StatusText(status)] = true
	for _, p := range operation.Parameters {
		name := p.Value.Name
		if p.Value.In == openapi3.ParameterInPath || request.URL.Query().Has(name) || request.Header.Get(name) != "" {
			c.met[operation.OperationID+" "+name] = true
		}
	}
}

// keeps makes a request that the file must allow, and checks its answer.
func (c *contract) keeps(status int, method, path, body string, headers ...string) sluicetest.Answer {
	c.t.Helper()
	answer := c.Call(status, method, path, body, headers...)
	if err := errors.Join(c.check(method, path, body, headers, answer)); err != nil {
		c.t.Errorf("%s %s, answered with %d %.500s: %.1500v", method, path, status, answer.Body, err)
	}
	return answer
}

// breaks makes a request that both the file and the server must refuse, and checks its answer.
func (c *contract) breaks(status int, method, path, body string, headers ...string) {
	c.t.Helper()
	ofRequest, ofAnswer := c.check(method, path, body, headers, c.Call(status, method, path, body, headers...))
	if ofRequest == nil || ofAnswer != nil {
		c.t.Errorf("%s %s %s: the file must refuse the request (%v), and allow the answer (%.1500v)", method, path, body, ofRequest, ofAnswer)
	}
}

// delivered checks what a target got against one of the file's webhooks.
func (c *contract) delivered(webhook string, d sluicetest.Delivery) {
	c.t.Helper()
	request := httptest.NewRequest(d.Method, d.URI, strings.NewReader(d.Body))
	request.Header = d.Header
	item := c.file.Webhooks[webhook]
	route := &routers.Route{Spec: c.file, PathItem: item, Method: d.Method, Operation: item.Post}
	if err := openapi3filter.ValidateRequest(c.t.Context(), &openapi3filter.RequestValidationInput{Request: request, Route: route, Options: strictly}); err != nil {
		c.t.Errorf("the %s %s: %.1500v", webhook, d.Body, err)
	}
	c.bodies.WriteString(d.Body)
}

// unmet returns the file's successful answers, parameters and fields that no traffic has had.
func (c *contract) unmet() (parts []string) {
	for _, item := range c.file.Paths.Map() {
		for _, operation := range item.Operations() {
			var own []string
			for _, status := range []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent} {
				if operation.Responses.Status(status) != nil {
					own = append(own, http.StatusText(status))
				}
			}
			for _, p := range operation.Parameters {
				own = append(own, p.Value.Name)
			}
			for _, part := range own {
				if part = operation.OperationID + " " + part; !c.met[part] {
					parts = append(parts, part)
				}
			}
		}
	}
	eachObject(c.file, func(object *openapi3.Schema) {
		for name := range object.Properties {
			if object != c.file.Components.Schemas["Problem"].Value && !strings.Contains(c.bodies.String(), `"`+name+`":`) {
				parts = append(parts, "the field "+name)
			}
		}
	})
	return parts
}
