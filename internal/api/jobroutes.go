package api

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/wire"
)

var (
	newJobSchema  = job.Fields.Object().About("null stands for a field's default, but for body.").Named("NewJob")
	receiptSchema = wire.Of[job.Receipt]().Named("Receipt")
	jobSchema     = wire.Of[job.Job]().AtLeast(wire.Of[job.Summary]()).
			About("A token that may not read sees only the id, the state and the times.").Named("Job")
	awaitedSchema = wire.Of[awaitedJob]().AtLeast(wire.Of[job.Summary]()).Named("AwaitedJob")
	filterSchema  = bulkFields.Object().About("cancel refuses the finished states, and retry refuses running, unless that comes with " +
		"unfinished. Once a cancel of unfinished has answered, no matching job starts.").Named("JobFilter")

	enqueueHeaders = []wire.Property{
		{Name: "Idempotency-Key", Is: wire.Text.About("In place of idempotency_key, for a single job.")},
		{Name: "traceparent", Is: wire.Text.About("Stored with each job, and sent on delivery.")},
		{Name: "tracestate", Is: wire.Text.About("Travels with traceparent, up to 512 bytes of it.")},
	}
)

func erasureSchema() wire.Schema {
	fields := slices.Clone(bulkFields)
	fields.Find("state").Required = false
	return fields.Object().About("It needs one of the filter's fields. Unfinished jobs that match are skipped.").Named("ErasureFilter")
}

func (s *Server) jobRoutes() {
	const get, post, tag = http.MethodGet, http.MethodPost, "Jobs"
	conflict := []int{http.StatusConflict}
	finished := wire.Answer{Status: http.StatusOK, Doc: "With wait: the job has finished.", Body: awaitedSchema}

	s.handle(wire.Route{
		Method: post, Path: "/v1/jobs", ID: "enqueue", Tag: tag, Summary: "Enqueue one job or many",
		Doc:   "At most 10,000 jobs and 32 MiB. All are stored, or none.",
		Query: waitFields.Params(), Headers: enqueueHeaders, Errors: conflict,
		Body: wire.OneOf(newJobSchema, wire.ArrayOf(newJobSchema).UpTo(job.MaxBatch)), Lines: "One NewJob on each line.",
		Answers: []wire.Answer{finished, {
			Status: http.StatusAccepted, Doc: "They are stored: a receipt for one job, or items for a batch. With wait, the job as it stands.",
			Body: wire.AnyOf(receiptSchema, awaitedSchema, wire.Of[receiptList]().Named("Receipts")),
		}},
	}, access.Enqueue, s.postJobs)
	s.handle(wire.Route{
		Method: post, Path: "/v1/targets/:name/jobs", ID: "enqueueRaw", Tag: tag, Summary: "Enqueue the request's own body",
		Doc:   "The job gets the bytes, the Content-Type and the Content-Encoding unchanged.",
		Query: rawFields.Params(), Headers: enqueueHeaders, Body: wire.Bytes, BodyOptional: true, Errors: conflict,
		Answers: []wire.Answer{finished, {
			Status: http.StatusAccepted, Doc: "It is stored. With wait, the job as it stands.", Body: wire.AnyOf(receiptSchema, awaitedSchema),
		}},
	}, access.Enqueue, s.postRawJob)

	page := wire.Page(wire.Of[job.Listed]().Named("ListedJob")).About("A page may be short or empty while next is set.").Named("JobList")
	s.handle(wire.Route{
		Method: get, Path: "/v1/jobs", ID: "listJobs", Tag: tag, Summary: "List jobs, newest first",
		Query: jobPageFields.Params(), Answers: wire.OK("A page.", page),
	}, access.Read, s.listJobs)
	s.handle(wire.Route{
		Method: get, Path: "/v1/jobs/:id", ID: "getJob", Tag: tag, Summary: "Read a job and its attempts",
		Query: waitFields.Params(), Answers: wire.OK("The job.", jobSchema),
	}, access.Enqueue|access.Read, s.withJob(s.getJob))
	s.handle(wire.Route{
		Method: get, Path: "/v1/jobs/:id/body", ID: "getJobBody", Tag: tag, Summary: "Download a job's body",
		Answers: wire.OK("The bytes, with the job's content type.", wire.Bytes),
	}, access.Read, s.withJob(s.getJobBody))
	s.handle(wire.Route{
		Method: http.MethodDelete, Path: "/v1/jobs/:id", ID: "deleteJob", Tag: tag, Summary: "Erase a finished job",
		Doc:     "Its body, its responses and its callbacks go with it.",
		Answers: []wire.Answer{{Status: http.StatusNoContent, Doc: "It was erased."}}, Errors: conflict,
	}, access.Manage, s.actOnJob(job.Erase))

	changed := wire.OK("The job, as it now is.", jobSchema)
	s.handle(wire.Route{
		Method: post, Path: "/v1/jobs/:id/cancel", ID: "cancelJob", Tag: tag, Summary: "Start no further attempt",
		Doc: "For a running job it answers once the dispatcher has confirmed that.", Answers: changed, Errors: conflict,
	}, access.Enqueue|access.Operate, s.actOnJob(job.Cancel))
	s.handle(wire.Route{
		Method: post, Path: "/v1/jobs/:id/retry", ID: "retryJob", Tag: tag, Summary: "Run a waiting job now, or a finished one again",
		Answers: changed, Errors: conflict,
	}, access.Operate, s.actOnJob(job.Retry))

	bulk := func(verb, summary string) wire.Route {
		return wire.Route{
			Method: post, Path: "/v1/jobs/" + verb, ID: verb + "Jobs", Tag: tag, Summary: summary,
			Doc:  "This takes as long as there are jobs. It stops if the client leaves, and what was done stays done.",
			Body: filterSchema, BodyInQuery: true, Answers: wire.OK("All is done.", wire.Of[job.Tally]().Named("Tally")),
		}
	}
	s.handle(bulk("cancel", "Cancel all jobs that match"), access.Operate, s.actOnJobs(job.Cancel))
	s.handle(bulk("retry", "Retry all jobs that match"), access.Operate, s.actOnJobs(job.Retry))
	erasure := bulk("delete", "Erase all finished jobs that match")
	erasure.Body = erasureSchema()
	s.handle(erasure, access.Manage, s.actOnJobs(job.Erase))
}
