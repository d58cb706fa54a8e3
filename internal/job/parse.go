package job

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

// MaxBatch is the most jobs that one request may hold.
const MaxBatch = 10_000

// Request is the jobs of one request, which are stored all or not at all.
type Request struct {
	Jobs []Spec
	// Batch is set if they came as an array or as JSON Lines, however many there are.
	Batch bool
	// events is set if Jobs are events.
	events bool
}

// at says which job of the request err is about. The first is 1.
func (r *Request) at(position int, err error) error {
	if !r.Batch {
		return err
	}
	return &problem.InBatch{Position: position, Event: r.events, Err: err}
}

// Parse reads one job, an array of jobs, or jobs one after another. With lines set,
// a single object counts as a batch of one.
func Parse(raw []byte, lines bool, maxBody int) (*Request, error) {
	return parse(&Request{Batch: lines}, raw, maxBody)
}

// ParseEvents is Parse for events.
func ParseEvents(raw []byte, lines bool, maxBody int) (*Request, error) {
	return parse(&Request{Batch: lines, events: true}, raw, maxBody)
}

func parse(request *Request, raw []byte, maxBody int) (*Request, error) {
	fields, things, example := Fields, "jobs", `a job such as {"target": "email", "body": {}}`
	if request.events {
		fields, things, example = EventFields, "events", `an event such as {"topic": "order.paid", "body": {}}`
	}
	doc, err := input.NewDocument(raw)
	if err != nil {
		return nil, err
	}
	if doc.Done() {
		return nil, problem.Unreadable.Errorf("the request body is empty; send %s", example)
	}
	array := doc.Take('[')
	request.Batch = request.Batch || array
	var members []input.Value
	atEnd := doc.Done
	if array {
		atEnd = func() bool { return doc.Take(']') }
	}
	for !atEnd() {
		position := len(request.Jobs) + 1
		if position > MaxBatch {
			return nil, problem.TooLarge.Errorf("the request has more than %d %s; split it", MaxBatch, things)
		}
		begun := doc.At('{')
		if members, err = doc.Object(members[:0]); err != nil {
			// A stray comma or a missing bracket is in no job, and has its line and column.
			if !begun && problem.KindOf(err) == problem.Unreadable {
				return nil, err
			}
			return nil, request.at(position, err)
		}
		request.Batch = request.Batch || !doc.Done()
		request.Jobs = append(request.Jobs, Spec{})
		if err := request.Jobs[position-1].read(fields, members, maxBody); err != nil {
			return nil, request.at(position, err)
		}
	}
	return request, doc.End()
}

// FromBytes makes a request for one job whose body is given as it is. spec has its [QueryFields].
func FromBytes(spec Spec, target string, body []byte, contentType, contentEncoding string) (*Request, error) {
	spec.Target, spec.Body = Text(target), body
	contentType, err := input.Bare("Content-Type", contentType).TextUpTo(maxShort)
	if err != nil {
		return nil, err
	}
	contentEncoding, err = input.Bare("Content-Encoding", contentEncoding).TextUpTo(maxShort)
	if err != nil {
		return nil, err
	}
	if contentType == "" && len(body) > 0 {
		contentType = octetStream
	}
	spec.ContentType = Text(contentType)
	// Without this header, the target could not read compressed bytes.
	if contentEncoding != "" {
		if spec.Headers, err = json.Marshal(map[string]string{"Content-Encoding": contentEncoding}); err != nil {
			return nil, err
		}
	}
	return &Request{Jobs: []Spec{spec}}, nil
}
