package lake

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
)

// batchBytes bounds the batches that are read out of the lake.
const batchBytes = 16 << 20

// imageLayout lists the columns that images are read from: the schema's, then position and time.
func imageLayout(schema *cdc.Schema) []cdc.Column {
	return slices.Concat(schema.Columns, originColumns()[:2])
}

func idsOf(columns []cdc.Column) []int {
	ids := make([]int, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

// conform gives columns, as they were read from a file, the types that are wanted.
func conform(rows int, read []arrow.Array, wanted []cdc.Column) (columns []arrow.Array, err error) {
	columns = make([]arrow.Array, len(wanted))
	for i, column := range wanted {
		if read[i] == nil {
			if columns[i], err = columnar.Missing(column, rows); err != nil {
				return nil, err
			}
		} else if columns[i] = columnar.Widen(read[i], column.Type); columns[i] == nil {
			return nil, fmt.Errorf("%w: column %s is stored as %s, which does not widen to %s", cdc.ErrUnavailable, column.Name, read[i].DataType(), column.Type)
		}
	}
	return columns, nil
}

// imagesOf takes columns that conform to an imageLayout.
func imagesOf(columns []arrow.Array) cdc.Images {
	own := len(columns) - 2
	positions, _ := columns[own].(*array.String)
	times, _ := columns[own+1].(*array.Timestamp)
	var origins []cdc.Origin
	for row := range positions.Len() {
		origin := cdc.Origin{Rows: 1, Position: positions.Value(row)}
		if times.IsValid(row) {
			origin.UnixMicros = int64(times.Value(row))
		}
		if last := len(origins) - 1; last >= 0 && origins[last].Position == origin.Position && origins[last].UnixMicros == origin.UnixMicros {
			origins[last].Rows++
		} else {
			origins = append(origins, origin)
		}
	}
	return cdc.Images{Columns: columns[:own:own], Origins: origins}
}
