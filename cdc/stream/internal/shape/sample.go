package shape

import "time"

// ParseTime reads a time that is spelled in one of the ways which need no declaration.
func ParseTime(text string) (micros int64, err error) {
	if startsAsDate(text) {
		return parseISO(text, time.UTC)
	}
	return parseWords(text, time.UTC)
}
