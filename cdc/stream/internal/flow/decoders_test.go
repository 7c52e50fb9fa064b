package flow

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func afterJSON(then func(*record.Record, doc.Change) []doc.Change) doc.Decoder {
	inner := jsondoc.NewDecoder()
	return decoderFunc(func(ctx context.Context, r *record.Record) ([]doc.Change, error) {
		changes, err := inner.Decode(ctx, r)
		if err != nil || r.Value == nil {
			return changes, err
		}
		return then(r, changes[0]), nil
	})
}

// cellDecoder takes strings for cells.
func cellDecoder() doc.Decoder {
	return afterJSON(func(_ *record.Record, change doc.Change) []doc.Change {
		for i, node := range change.Row.Nodes {
			if node.Kind == doc.String {
				change.Row.Nodes[i].Kind = doc.Cell
			}
		}
		return []doc.Change{change}
	})
}

// declaringDecoder takes a record's key for the name of its schema.
func declaringDecoder(t *testing.T, schemas map[string]string) doc.Decoder {
	types := map[string]*cdc.Type{}
	for name, text := range schemas {
		parsed, err := steps.ParseType(text)
		require.NoError(t, err)
		types[name] = &parsed
	}
	return afterJSON(func(r *record.Record, change doc.Change) []doc.Change {
		change.Declared = types[string(r.Key)]
		return []doc.Change{change}
	})
}

// envelopeDecoder reads members named put, put2, delete or truncate as changes of db.t, and was as the old row of the first.
func envelopeDecoder(key ...string) doc.Decoder {
	return afterJSON(func(_ *record.Record, message doc.Change) (changes []doc.Change) {
		for i, name := range []string{"put", "delete", "truncate", "put2"} {
			if row := message.Row.Member(name); len(row.Nodes) > 0 {
				changes = append(changes, doc.Change{Op: doc.Op(i % 3), Row: row, Table: cdc.TableName{Namespace: "db", Name: "t"}, KeyColumns: key})
				changes[0].Before = message.Row.Member("was")
			}
		}
		return changes
	})
}
