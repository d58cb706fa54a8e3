package wire

import "github.com/sluice/sluice/internal/base/problem"

// The limits of a request, which the command line goes by too.
const (
	// MaxRequest is the most bytes that a request's body may have.
	MaxRequest = 32 << 20
	// SlowestUpload is the fewest bytes a second at which the API accepts a body.
	SlowestUpload = 256 << 10
)

// ErrCursor refuses the cursor of a list.
var ErrCursor = problem.Invalid.Errorf(`cursor: is not the "next" of an earlier answer`)

// Route describes one operation of the API.
//
// Its errors follow from the rest: 401 and 403 from Tokens, 400 and 413 from a Body, 404 from a part of the path
// (but in a PUT), 412 from IfMatch, and 422 and 503 from its needing the database.
type Route struct {
	// Path is written as echo reads it: /v1/targets/:name.
	Method, Path string
	// ID is the name of the operation in generated clients, and Tag the heading that it is listed under.
	ID, Tag      string
	Summary, Doc string

	// Query has the parameters that the handler reads. A route without any refuses a query, unless it has BodyInQuery.
	Query, Headers []Property
	Body           Schema
	BodyOptional   bool
	// BodyInQuery says that the body's fields may be given in the query too.
	BodyInQuery bool
	// Lines describes the body as JSON Lines, for a route that takes that too.
	Lines string

	Answers []Answer
	// Errors are the statuses that don't follow from the rest, such as 409.
	Errors []int

	// Tokens are the kinds of token in the settings that may call it, or none if it is open.
	// Can has the actions of which a stored token needs one. The server fills both in.
	Tokens, Can []string
	// AttemptToken marks a route that takes only the token which came with an attempt.
	AttemptToken bool
	// NoDatabase marks a route that answers while the database is away.
	NoDatabase bool
}

// Answer is one way in which a route succeeds.
type Answer struct {
	Status int
	Doc    string
	// Body is the zero Schema if there is none.
	Body Schema
	ETag bool
}

// OK describes the answers of a route that succeeds with a 200 alone.
func OK(doc string, body Schema) []Answer { return []Answer{{Status: 200, Doc: doc, Body: body}} }

// The headers by which a request says what it assumes of the thing in its path.
var (
	IfMatch     = Property{Name: "If-Match", Is: Text.About("Only if it still has this ETag, or with * if it exists.")}
	IfNoneMatch = Property{Name: "If-None-Match", Is: Text.About("With *, only if it doesn't exist.")}
)

// Problem is the answer to a request that failed, in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"Names the field, the limit and, in a batch, the job's position."`
	Job    int    `json:"job,omitempty" doc:"The position in a batch of the job that was refused. The first is 1."`
}
