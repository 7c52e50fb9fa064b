// Package values converts between text and the values of columns.
//
// Nothing is rounded, truncated or wrapped: a text that its type cannot hold is an
// error. No error holds any part of the text. Spaces around a text are ignored.
// Dates are days, and timestamps microseconds, since 1970.
package values

import "errors"

// The reasons for which a value is refused.
var (
	ErrNumber   = errors.New("the text is not a number")
	ErrBoolean  = errors.New("the value is not a boolean")
	ErrTime     = errors.New("the text is not a date or time in the expected format")
	ErrCalendar = errors.New("the calendar has no such date or time")
	ErrGap      = errors.New("the time zone skips that time of day")
	ErrRange    = errors.New("the value is out of the type's range")
	ErrDigits   = errors.New("the value has digits that the type would lose")
	ErrClock    = errors.New("the value has a time of day that a date would lose")
	ErrUTF8     = errors.New("the text is not valid UTF-8")
)
