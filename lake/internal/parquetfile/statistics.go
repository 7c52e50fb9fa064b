package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/weir/weir/cdc"
)

// boundLength is the characters or bytes that a bound keeps, as Iceberg's default has it.
const boundLength = 16

// Statistics describe a file as an Iceberg manifest does, by field id.
type Statistics struct {
	Rows                 int64
	Sizes, Values, Nulls map[int]int64
	Lower, Upper         map[int][]byte
}

// Describe returns the statistics of a file from [Write], for those of the columns
// that it has. They may have been renamed or widened since, which iceberg-go's
// own reading of a footer does not allow for.
func Describe(content []byte, columns []cdc.Column) (_ *Statistics, err error) {
	defer recoverInto(&err)
	footer, err := readFooter(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if len(footer.RowGroups) != 1 {
		return nil, errors.New("it is not one row group")
	}
	types := map[int]cdc.Type{}
	for _, column := range columns {
		types[column.ID] = column.Type
	}
	s := &Statistics{footer.NumRows, map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}}
	for i, chunk := range footer.RowGroups[0].Columns {
		stored := footer.Schema.Column(i)
		id := int(stored.SchemaNode().FieldID())
		t, wanted := types[id]
		if !wanted {
			continue
		}
		s.Sizes[id], s.Values[id] = chunk.MetaData.TotalCompressedSize, chunk.MetaData.NumValues
		known := chunk.MetaData.Statistics
		if known != nil && known.NullCount != nil {
			s.Nulls[id] = *known.NullCount
		}
		if known == nil || known.MinValue == nil || known.MaxValue == nil {
			continue
		}
		if lower := bound(known.MinValue, stored.PhysicalType(), t, false); lower != nil {
			s.Lower[id] = lower
		}
		if upper := bound(known.MaxValue, stored.PhysicalType(), t, true); upper != nil {
			s.Upper[id] = upper
		}
	}
	return s, nil
}

// bound turns Parquet's plain encoding into Iceberg's single-value one. It is nil if there is no such bound.
func bound(plain []byte, stored parquet.Type, t cdc.Type, upper bool) []byte {
	le := binary.LittleEndian
	switch {
	case t.Kind == cdc.Long && stored == parquet.Types.Int32:
		return le.AppendUint64(nil, uint64(int32(le.Uint32(plain))))
	case t.Kind == cdc.Double && stored == parquet.Types.Float:
		return le.AppendUint64(nil, math.Float64bits(float64(math.Float32frombits(le.Uint32(plain)))))
	case t.Kind == cdc.Decimal:
		digits := slices.Clone(plain)
		if stored != parquet.Types.FixedLenByteArray {
			slices.Reverse(digits)
		}
		for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
			digits = digits[1:]
		}
		return digits
	case t.Kind == cdc.String:
		return textBound(plain, upper)
	case t.Kind == cdc.Binary && len(plain) > boundLength:
		short := slices.Clone(plain[:boundLength])
		if !upper {
			return short
		}
		for i, last := range slices.Backward(short) {
			if last < math.MaxUint8 {
				return append(short[:i], last+1)
			}
		}
		return nil
	}
	return plain
}

func textBound(text []byte, upper bool) []byte {
	if !utf8.Valid(text) {
		return nil
	}
	if utf8.RuneCount(text) <= boundLength {
		return text
	}
	short := bytes.Runes(text)[:boundLength]
	if !upper {
		return []byte(string(short))
	}
	for i, last := range slices.Backward(short) {
		if utf8.ValidRune(last + 1) {
			return []byte(string(append(short[:i], last+1)))
		}
	}
	return nil
}
