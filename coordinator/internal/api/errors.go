package api

import (
	"errors"
	"net/http"

	"github.com/weir/weir/cdc"
)

// Failure is the body of an answer that is not a success.
type Failure struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus has an error, unless it is nil, answered with a status. One below 500 promises that nothing was done.
func WithStatus(status int, err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, status}
}

// Refuse returns a problem with a status.
func Refuse(status int, cause, remedy string) error {
	return WithStatus(status, &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: status < 500 && status != http.StatusTooManyRequests})
}

// StatusOf returns the status that an error was given. Of any other it is not known what was done, so that is 503.
func StatusOf(err error) int {
	if given, ok := errors.AsType[statusError](err); ok {
		return given.status
	}
	return http.StatusServiceUnavailable
}

// WriteError answers with a [Failure].
func WriteError(w http.ResponseWriter, err error) {
	status, body := StatusOf(err), Failure{Cause: err.Error()}
	if problem, ok := errors.AsType[*cdc.Problem](err); ok && problem.Error() == body.Cause {
		body = Failure{problem.Cause, problem.Remedy}
	}
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.Header().Set("Connection", "close")
	}
	writeJSON(w, status, body)
}
