package record

import (
	"errors"

	"github.com/weir/weir/cdc"
)

// ForeignCursor is the error for a cursor that a kind of reader cannot go on from.
func ForeignCursor(kind string) error {
	return &cdc.Problem{
		Cause:     "the pipeline's position is not one that this release of Weir keeps for `" + kind + "`",
		Remedy:    "upgrade Weir or, if the pipeline had another kind of source, give it a new name",
		Permanent: true,
	}
}

// Failure returns an error as the finding of a check.
func Failure(check string, err error) cdc.Finding {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy}
	}
	return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: err.Error()}
}
