package codec

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc/internal/values"
)

// ErrDamaged says that bytes are not what this package wrote.
var ErrDamaged = errors.New("an entry of the state of stateful steps is damaged")

const maxDepth = 256

// Reader takes apart what was appended. After its first error it yields zero values.
type Reader struct {
	Rest []byte
	Err  error
}

func (r *Reader) fail() { r.Rest, r.Err = nil, ErrDamaged }

// Take returns the next bytes, which are not copied.
func (r *Reader) Take(length int) (taken []byte) {
	if length > len(r.Rest) {
		r.fail()
		return make([]byte, length)
	}
	taken, r.Rest = r.Rest[:length:length], r.Rest[length:]
	return taken
}

// Int reads what [binary.AppendVarint] wrote.
func (r *Reader) Int() int64 {
	value, length := binary.Varint(r.Rest)
	if length <= 0 {
		r.fail()
		return 0
	}
	r.Rest = r.Rest[length:]
	return value
}

// Count reads what [binary.AppendUvarint] wrote of a number of things that follow, each of at least a byte.
func (r *Reader) Count() int {
	value, length := binary.Uvarint(r.Rest)
	if length <= 0 || value > uint64(len(r.Rest)-length) {
		r.fail()
		return 0
	}
	r.Rest = r.Rest[length:]
	return int(value)
}

// Bytes is the inverse of [AppendBytes]. They are not copied.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Time is the inverse of [AppendTime].
func (r *Reader) Time() int64 { return int64(binary.BigEndian.Uint64(r.Take(8)) ^ 1<<63) }

// Value is a value that is not boxed. Its slices are those of the reader.
type Value struct {
	Tag Tag
	// Number is an integer, or a decimal's digits.
	Number decimal128.Num
	Scale  int
	Float  float64
	Text   []byte
	// Raw is all of its bytes.
	Raw []byte
}

// Value reads the next value. Of a list it gives only the tag and the bytes.
func (r *Reader) Value() Value {
	start := r.Rest
	v := Value{Tag: Tag(r.Take(1)[0])}
	switch v.Tag {
	case Null, False, True:
	case Integer:
		v.Number = decimal128.FromI64(r.Int())
	case Float:
		v.Float = math.Float64frombits(binary.BigEndian.Uint64(r.Take(8)))
	case Decimal:
		v.Scale = int(r.Take(1)[0])
		if v.Number = decimal128.New(r.Int(), uint64(r.Int())); v.Scale > values.MaxPrecision {
			r.fail()
		}
	case Text:
		v.Text = r.Bytes()
	case List:
		r.list(0)
	default:
		r.fail()
	}
	if r.Err != nil {
		return Value{}
	}
	v.Raw = start[:len(start)-len(r.Rest)]
	return v
}

// Boxed is the inverse of [Append].
func (r *Reader) Boxed() any { return r.boxed(0) }

func (r *Reader) boxed(depth int) any {
	if len(r.Rest) > 0 && Tag(r.Rest[0]) == List {
		r.Take(1)
		return r.list(depth)
	}
	switch v := r.Value(); v.Tag {
	case False, True:
		return v.Tag == True
	case Integer:
		return int64(v.Number.LowBits())
	case Float:
		return v.Float
	case Decimal:
		return v.Number
	case Text:
		return string(v.Text)
	default:
		return nil
	}
}

func (r *Reader) list(depth int) []any {
	if depth > maxDepth {
		r.fail()
	}
	return r.row(r.Count(), depth+1)
}

// Row reads a number of values, boxed.
func (r *Reader) Row(width int) []any { return r.row(width, 0) }

func (r *Reader) row(width, depth int) []any {
	all := make([]any, width)
	for i := 0; i < width && r.Err == nil; i++ {
		all[i] = r.boxed(depth)
	}
	return all
}
