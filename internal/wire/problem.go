package wire

// Problem is the answer to a request that failed, in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"Names the field, the limit and, in a batch, the job's position."`
	Job    int    `json:"job,omitempty" doc:"The position in a batch of the job that was refused. The first is 1."`
}
