package cdc

// Problem is an error that a person can act on. It holds no secret and no row value.
type Problem struct { //nolint:errname // It is also shown where nothing has failed, as in a status.
	// Cause says what is wrong, in a clause without a full stop.
	Cause string
	// Remedy says what to do about it.
	Remedy string
	// Permanent says that trying again is of no use until somebody acts.
	Permanent bool
	// Pauses says, of a source's error, that the pipeline has to stay paused until a person decides how it goes on.
	Pauses bool
	// Err is the underlying error, if any. Its text is not shown.
	Err error
}

func (p *Problem) Error() string {
	if p.Remedy == "" {
		return p.Cause
	}
	return p.Cause + "; " + p.Remedy
}

func (p *Problem) Unwrap() error { return p.Err }

// Verdict is the outcome of one check.
type Verdict string

// The verdicts, from best to worst. Weir can run despite a warning.
const (
	Passed Verdict = "ok"
	Warned Verdict = "warning"
	Failed Verdict = "failed"
)

// Finding is the result of checking one requirement before a run.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}
