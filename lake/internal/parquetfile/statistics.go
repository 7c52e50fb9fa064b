package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/weir/weir/cdc"
)

// boundLength is the characters or bytes that a bound keeps, as Iceberg's default has it.
const boundLength = 16

// Statistics describe a file as an Iceberg manifest does, by the ids of the fields that hold no others.
// Inside a list or a map they have no bounds, and a null or empty one counts as a null.
type Statistics struct {
	Rows                 int64
	Sizes, Values, Nulls map[int]int64
	Lower, Upper         map[int][]byte
	// Splits are the offsets of the row groups.
	Splits []int64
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
	return describe(footer, columns), nil
}

func describe(footer *metadata.FileMetaData, columns []cdc.Column) *Statistics {
	types := map[int]cdc.Type{}
	for _, column := range columns {
		types[column.ID] = column.Type
		for _, field := range column.Type.Inner() {
			types[field.ID] = field.Type
		}
	}
	s := &Statistics{footer.NumRows, map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}, nil}
	for _, group := range footer.RowGroups {
		first := group.Columns[0].MetaData
		s.Splits = append(s.Splits, cmp.Or(first.GetDictionaryPageOffset(), first.DataPageOffset))
	}
	for i := range footer.Schema.NumColumns() {
		id := int(footer.Schema.Column(i).SchemaNode().FieldID())
		if t, wanted := types[id]; wanted && !t.Nested() {
			s.addColumn(footer, i, id, t)
		}
	}
	return s
}

// addColumn leaves out what any row group does not tell.
func (s *Statistics) addColumn(footer *metadata.FileMetaData, place, id int, t cdc.Type) {
	var nulls int64
	var lowers, uppers [][]byte
	counted, stored := true, footer.Schema.Column(place).PhysicalType()
	for _, group := range footer.RowGroups {
		chunk := group.Columns[place].MetaData
		s.Sizes[id] += chunk.TotalCompressedSize
		s.Values[id] += chunk.NumValues
		known := chunk.Statistics
		if known == nil || known.NullCount == nil {
			counted = false
		} else if nulls += *known.NullCount; *known.NullCount == chunk.NumValues {
			continue
		}
		var lower, upper []byte
		if known != nil && known.MinValue != nil && known.MaxValue != nil {
			lower, upper = bound(known.MinValue, stored, t, false), bound(known.MaxValue, stored, t, true)
		}
		lowers, uppers = append(lowers, lower), append(uppers, upper)
	}
	if counted {
		s.Nulls[id] = nulls
	}
	if footer.Schema.Column(place).MaxRepetitionLevel() > 0 {
		return // A reader would take the bounds for those of one value a row.
	}
	whole := func(bounds [][]byte) bool {
		return len(bounds) > 0 && !slices.ContainsFunc(bounds, func(b []byte) bool { return b == nil })
	}
	if whole(lowers) {
		s.Lower[id] = slices.MinFunc(lowers, boundOrder(t))
	}
	if whole(uppers) {
		s.Upper[id] = slices.MaxFunc(uppers, boundOrder(t))
	}
}

func boundOrder(t cdc.Type) func(a, b []byte) int {
	le := binary.LittleEndian
	switch t.Kind {
	case cdc.Int, cdc.Date:
		return orderBy(func(b []byte) int32 { return int32(le.Uint32(b)) })
	case cdc.Long, cdc.Timestamp, cdc.TimestampTZ:
		return orderBy(func(b []byte) int64 { return int64(le.Uint64(b)) })
	case cdc.Float:
		return orderBy(func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) })
	case cdc.Double:
		return orderBy(func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) })
	case cdc.Decimal:
		return orderBy(func(b []byte) string {
			const width = 16
			wide := append(bytes.Repeat([]byte{byte(int8(b[0]) >> 7)}, width-len(b)), b...)
			wide[0] ^= 0x80
			return string(wide)
		})
	}
	return bytes.Compare
}

func orderBy[T cmp.Ordered](value func([]byte) T) func(a, b []byte) int {
	return func(a, b []byte) int { return cmp.Compare(value(a), value(b)) }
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
