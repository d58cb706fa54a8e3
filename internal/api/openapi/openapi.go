// Package openapi writes openapi.json from the API's routes. Only the test that keeps that file up to date imports it:
// the programs serve the file.
package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/wire"
)

type (
	document struct {
		OpenAPI    string              `json:"openapi"`
		Info       json.RawMessage     `json:"info"`
		Security   []requirement       `json:"security"`
		Tags       []tag               `json:"tags"`
		Paths      map[string]pathItem `json:"paths"`
		Webhooks   map[string]pathItem `json:"webhooks"`
		Components struct {
			SecuritySchemes map[string]scheme   `json:"securitySchemes"`
			Responses       map[string]response `json:"responses"`
			Schemas         map[string]*node    `json:"schemas"`
		} `json:"components"`
		// err is a fault in the schemas.
		err error
	}
	tag struct {
		Name string `json:"name"`
	}
	scheme struct {
		Type   string `json:"type"`
		Scheme string `json:"scheme"`
		Doc    string `json:"description"`
	}
	requirement map[string][]string
	pathItem    map[string]operation
	operation   struct {
		ID         string              `json:"operationId"`
		Tags       []string            `json:"tags"`
		Summary    string              `json:"summary"`
		Doc        string              `json:"description,omitempty"`
		Security   []requirement       `json:"security"`
		Parameters []parameter         `json:"parameters,omitempty"`
		Body       requestBody         `json:"requestBody,omitzero"`
		Responses  map[string]response `json:"responses"`
	}
	parameter struct {
		Name     string `json:"name,omitempty"`
		In       string `json:"in,omitempty"`
		Required bool   `json:"required,omitempty"`
		Doc      string `json:"description,omitempty"`
		Schema   *node  `json:"schema"`
	}
	requestBody struct {
		Required bool    `json:"required"`
		Content  content `json:"content"`
	}
	response struct {
		Ref     string               `json:"$ref,omitempty"`
		Doc     string               `json:"description,omitempty"`
		Headers map[string]parameter `json:"headers,omitempty"`
		Content content              `json:"content,omitempty"`
	}
	content map[string]media
	media   struct {
		Schema *node `json:"schema,omitempty"`
	}
)

// Generate returns the file for the routes that a server has.
func Generate(routes []wire.Route) ([]byte, error) {
	d := document{OpenAPI: "3.1.0", Info: json.RawMessage(info), Security: []requirement{{"admin": {}}}}
	d.Paths, d.Webhooks = map[string]pathItem{}, map[string]pathItem{}
	d.Components.SecuritySchemes, d.Components.Responses = map[string]scheme{}, map[string]response{}
	d.Components.Schemas = map[string]*node{}
	for _, schema := range referredTo {
		d.node(schema)
	}
	for _, r := range slices.Concat(routes, otherRoutes) {
		path := pathPart.ReplaceAllString(r.Path, "{$1}")
		if d.Paths[path] == nil {
			d.Paths[path] = pathItem{}
		}
		d.Paths[path][strings.ToLower(r.Method)] = d.operation(r)
	}
	for _, r := range webhooks {
		o := d.operation(r)
		o.Responses = webhookResponses
		d.Webhooks[r.ID] = pathItem{"post": o}
	}
	text, err := wire.Marshal(d)
	var indented bytes.Buffer
	err = errors.Join(d.err, err, json.Indent(&indented, append(text, '\n'), "", "  "))
	return indented.Bytes(), err
}

func (d *document) operation(r wire.Route) operation {
	o := operation{ID: r.ID, Tags: []string{r.Tag}, Summary: r.Summary, Doc: r.Doc, Security: []requirement{}}
	if !slices.Contains(d.Tags, tag{r.Tag}) {
		d.Tags = append(d.Tags, tag{r.Tag})
	}
	for _, kind := range r.Tokens {
		o.Security = append(o.Security, requirement{kind: {}})
		d.Components.SecuritySchemes[kind] = scheme{"http", "bearer", "One of SLUICE_" + strings.ToUpper(kind) + "_TOKENS."}
	}
	for _, action := range r.Can {
		o.Security = append(o.Security, requirement{"stored": {action}})
		d.Components.SecuritySchemes["stored"] = scheme{"http", "bearer", "A stored token that can do this. It reaches only its own names."}
	}
	if r.AttemptToken {
		o.Security = append(o.Security, requirement{"attempt": {}})
		d.Components.SecuritySchemes["attempt"] = scheme{"http", "bearer", "The Sluice-Attempt-Token of the job's request."}
	}
	var parts []wire.Property
	for _, match := range pathPart.FindAllStringSubmatch(r.Path, -1) {
		parts = append(parts, wire.Property{Name: match[1], Is: wire.Text.About(pathDocs[match[1]]), Required: true})
	}
	o.Parameters = slices.Concat(d.parameters("path", parts), d.parameters("query", r.Query), d.parameters("header", r.Headers))
	if body := d.content(r.Body); body != nil {
		o.Body = requestBody{!r.BodyOptional, body}
	}
	if r.Lines != "" {
		o.Body.Content["application/x-ndjson"] = media{d.node(wire.Text.About(r.Lines))}
	}

	o.Responses = map[string]response{}
	for _, a := range r.Answers {
		answer := response{Doc: a.Doc, Content: d.content(a.Body)}
		if a.ETag {
			answer.Headers = map[string]parameter{"ETag": {Required: true, Doc: "For If-Match.", Schema: d.node(wire.Text)}}
		}
		o.Responses[strconv.Itoa(a.Status)] = answer
	}
	for _, status := range errorsOf(r) {
		o.Responses[strconv.Itoa(status)] = d.failure(status)
	}
	if r.Tokens != nil || r.AttemptToken {
		o.Responses["default"] = d.failure(0)
	}
	return o
}

// errorsOf returns the statuses with which a route may fail.
func errorsOf(r wire.Route) []int {
	statuses := slices.Clone(r.Errors)
	when := func(applies bool, more ...int) {
		if applies {
			statuses = append(statuses, more...)
		}
	}
	versioned := strings.HasPrefix(r.Path, "/v1/")
	when(r.Tokens != nil, http.StatusUnauthorized, http.StatusForbidden)
	when(versioned, http.StatusUnprocessableEntity)
	when(versioned && !r.NoDatabase, http.StatusServiceUnavailable)
	when(versioned && !isZero(r.Body), http.StatusBadRequest, http.StatusRequestEntityTooLarge)
	when(pathPart.MatchString(r.Path) && r.Method != http.MethodPut && !r.AttemptToken, http.StatusNotFound)
	when(slices.ContainsFunc(r.Headers, func(h wire.Property) bool { return h.Name == wire.IfMatch.Name }), http.StatusPreconditionFailed)
	return statuses
}

// failure lists the answer for an error's status, and returns a reference to it.
func (d *document) failure(status int) response {
	f := failures[status]
	answer := response{Doc: f.doc, Content: d.content(problemSchema)}
	if status == http.StatusServiceUnavailable {
		answer.Headers = map[string]parameter{"Retry-After": {Required: true, Doc: "Seconds.", Schema: d.node(wire.Integer)}}
	}
	d.Components.Responses[f.name] = answer
	return response{Ref: "#/components/responses/" + f.name}
}

func (d *document) parameters(in string, properties []wire.Property) (parameters []parameter) {
	for _, p := range properties {
		doc := p.Is.Doc
		p.Is.Doc = ""
		parameters = append(parameters, parameter{p.Name, in, p.Required, doc, d.node(p.Is)})
	}
	return parameters
}

func (d *document) content(body wire.Schema) content {
	switch {
	case isZero(body):
		return nil
	case body.Media == wire.Bytes.Media:
		return content{body.Media: {}}
	}
	return content{cmp.Or(body.Media, "application/json"): {d.node(body)}}
}
