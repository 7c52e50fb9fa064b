package stream

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/flow"
	"github.com/weir/weir/cdc/stream/internal/kafka"
)

// Seek says which of Kafka's partitions to move, and where to.
type Seek = kafka.Seek

// PlanSeek asks Kafka for the offsets of a seek, and returns them for [Move].
func PlanSeek(ctx context.Context, config Kafka, from cdc.Bookmark, seek Seek) (json.RawMessage, error) {
	cursor, err := flow.Cursor(from)
	if err != nil {
		return nil, err
	}
	return kafka.Plan(ctx, config, cursor, seek)
}

// Move carries out a plan on that bookmark or a later one, and says what it skips and repeats. It needs no connection.
func Move(from cdc.Bookmark, plan json.RawMessage) (moved cdc.Bookmark, effect string, err error) {
	cursor, err := flow.Cursor(from)
	if err != nil {
		return from, "", err
	}
	to, err := kafka.Move(cursor, plan)
	if err != nil {
		return from, "", err
	}
	return flow.WithCursor(from, to.Cursor, to.Position), to.Effect, nil
}
