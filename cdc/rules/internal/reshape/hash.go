package reshape

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// Digest returns what hashed makes of a text, or "" without a key.
func Digest(key []byte, text string) string {
	if len(key) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// hashed returns the HMAC-SHA256 of each value's canonical form, in hexadecimal.
func hashed(key []byte, values arrow.Array) (arrow.Array, error) {
	spell := canonical(values)
	if spell == nil {
		return nil, fmt.Errorf("a column of type %s cannot be hashed", values.DataType())
	}
	mac, out := hmac.New(sha256.New, key), array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.String)
	out.Reserve(values.Len())
	out.ReserveData((values.Len() - values.NullN()) * hex.EncodedLen(sha256.Size))
	_, isText := values.(*array.String)
	var form, sum, digits []byte
	for row := range values.Len() {
		if values.IsNull(row) {
			out.AppendNull()
			continue
		}
		form = spell(form[:0], row)
		if made, ok := bytes.CutPrefix(form, []byte(cdc.Digested)); ok && isText && len(made) == hex.EncodedLen(sha256.Size) {
			out.Append(made)
			continue
		}
		mac.Reset()
		mac.Write(form)
		sum = mac.Sum(sum[:0])
		digits = hex.AppendEncode(digits[:0], sum)
		out.Append(digits)
	}
	return array.MakeFromData(out.NewArray().Data()), nil
}

// canonical returns what spells a column's values, the same before and after it
// is widened. Hashes of these forms are stored, so they never change.
func canonical(values arrow.Array) func(dst []byte, row int) []byte {
	switch v := values.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if v.Value(row) {
				return append(dst, '1')
			}
			return append(dst, '0')
		}
	case *array.Int32:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(v.Value(row)), 10) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, v.Value(row), 10) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendDouble(dst, float64(v.Value(row))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendDouble(dst, v.Value(row)) }
	case *array.Decimal128:
		scale := int(v.DataType().(*arrow.Decimal128Type).Scale)
		return func(dst []byte, row int) []byte { return appendDecimal(dst, v.Value(row).BigInt(), scale) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return v.Value(row).ToTime().AppendFormat(dst, time.DateOnly) }
	case *array.Timestamp:
		return func(dst []byte, row int) []byte {
			return time.UnixMicro(int64(v.Value(row))).UTC().AppendFormat(dst, "2006-01-02 15:04:05.000000")
		}
	case *array.String:
		return func(dst []byte, row int) []byte { return append(dst, v.Value(row)...) }
	case *array.Binary:
		return func(dst []byte, row int) []byte { return append(dst, v.Value(row)...) }
	}
	return nil
}

func appendDouble(dst []byte, value float64) []byte {
	if value == 0 {
		return append(dst, '0') // Also for -0, which is the same key.
	}
	return strconv.AppendFloat(dst, value, 'f', -1, 64)
}

func appendDecimal(dst []byte, unscaled *big.Int, scale int) []byte {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if negative {
		dst = append(dst, '-')
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	if dst = append(dst, digits[:len(digits)-scale]...); scale > 0 {
		dst = append(append(dst, '.'), digits[len(digits)-scale:]...)
	}
	return dst
}
