package kafka

import (
	"strconv"
	"time"
)

const (
	earliest = "earliest"
	latest   = "latest"
)

// point is a place in any partition: an edge, or else a time, or else an offset.
type point struct {
	edge   string
	time   time.Time
	offset int64
}

func (p point) isOffset() bool { return p.edge == "" && p.time.IsZero() }

// parsePoint takes a time without a zone as UTC.
func parsePoint(text string) (point, bool) {
	if text == earliest || text == latest {
		return point{edge: text}, true
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
		return point{offset: offset}, offset >= 0
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return point{time: at}, at.UnixMilli() >= 0 // To Kafka, negative times mean other things.
		}
	}
	return point{}, false
}
