package server

import (
	"strconv"
	"time"
)

// CompleteTo returns a time such that the binlog has all that was committed before it, by the
// server's clock and, on a replica, its lag. It is zero if the server does not say.
func (c *Conn) CompleteTo() time.Time {
	text, err := c.Value("SELECT UNIX_TIMESTAMP()")
	seconds, notNumber := strconv.ParseInt(text, 10, 64)
	if err != nil || notNumber != nil {
		return time.Time{}
	}
	lag, err := c.Lag()
	if err != nil {
		return time.Time{}
	}
	// A commit is stamped a moment before it is written.
	return time.Unix(seconds-1, 0).Add(-lag).UTC()
}
