package wire

// JobOptions are the rare options of a job. They are stored together, as JSON in the column options, and reach a job's
// GET, a schedule's jobs and the dispatcher's payload by this type alone.
//
// Give each one omitzero, and a type that == can compare: a job whose options are all zero stores null.
type JobOptions struct{}

// JobOptionFields reads them. Each is a field of a job's JSON, a parameter of a raw enqueue and, with Flag, a flag.
var JobOptionFields = Fields[JobOptions]{}

// StoredOptions returns what to write to the column.
func StoredOptions(options *JobOptions) *JobOptions {
	if *options == (JobOptions{}) {
		return nil
	}
	return options
}
