package output

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc/internal/values"
)

// appendString escapes as Jackson does, since a key's bytes choose its partition.
func appendString(to []byte, text string) []byte {
	to = append(to, '"')
	for _, c := range []byte(strings.ToValidUTF8(text, "\uFFFD")) {
		if c >= ' ' && c != '"' && c != '\\' {
			to = append(to, c)
		} else if i := strings.IndexByte("\"\\\b\t\n\f\r", c); i >= 0 {
			to = append(to, '\\', `"\btnfr`[i])
		} else {
			to = fmt.Appendf(to, `\u%04X`, c)
		}
	}
	return append(to, '"')
}

func appendBytes(to, value []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(to, '"'), value), '"')
}

// appendFloat keeps the point of a whole number, by which a reader without a schema tells the type.
func appendFloat(to []byte, value float64, bits int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return append(values.AppendFloat(append(to, '"'), value, bits), '"')
	}
	start := len(to)
	if to = strconv.AppendFloat(to, value, 'g', -1, bits); !strings.ContainsAny(string(to[start:]), ".e") {
		to = append(to, ".0"...)
	}
	return to
}

func booleans(in arrow.Array) printer {
	all := in.(*array.Boolean)
	return func(to []byte, row int) []byte { return strconv.AppendBool(to, all.Value(row)) }
}

func texts(in arrow.Array) printer {
	all := in.(*array.String)
	return func(to []byte, row int) []byte { return appendString(to, all.Value(row)) }
}

func blobs(in arrow.Array) printer {
	all := in.(*array.Binary)
	return func(to []byte, row int) []byte { return appendBytes(to, all.Value(row)) }
}

func floats(in arrow.Array) printer {
	if all, ok := in.(*array.Float32); ok {
		return func(to []byte, row int) []byte { return appendFloat(to, float64(all.Value(row)), 32) }
	}
	all := in.(*array.Float64)
	return func(to []byte, row int) []byte { return appendFloat(to, all.Value(row), 64) }
}

// wholeNumbers reads a date as days, a time as microseconds, and a decimal as its low 64 bits.
func wholeNumbers(in arrow.Array) func(row int) int64 {
	switch in := in.(type) {
	case *array.Int32:
		return func(row int) int64 { return int64(in.Value(row)) }
	case *array.Date32:
		return func(row int) int64 { return int64(in.Value(row)) }
	case *array.Timestamp:
		return func(row int) int64 { return int64(in.Value(row)) }
	case *array.Decimal128:
		return func(row int) int64 { return int64(in.Value(row).LowBits()) }
	}
	return in.(*array.Int64).Value
}

func integers(in arrow.Array) printer {
	number := wholeNumbers(in)
	return func(to []byte, row int) []byte { return strconv.AppendInt(to, number(row), 10) }
}

func milliseconds(in arrow.Array) printer {
	micros := wholeNumbers(in)
	return func(to []byte, row int) []byte {
		return strconv.AppendInt(to, time.UnixMicro(micros(row)).UnixMilli(), 10)
	}
}

func instants(digits int) func(arrow.Array) printer {
	format := strings.TrimSuffix("2006-01-02T15:04:05."+strings.Repeat("0", digits), ".")
	return func(in arrow.Array) printer {
		micros := wholeNumbers(in)
		return func(to []byte, row int) []byte {
			return append(time.UnixMicro(micros(row)).UTC().AppendFormat(append(to, '"'), format), `Z"`...)
		}
	}
}

func bitStrings(length int) func(arrow.Array) printer {
	return func(in arrow.Array) printer {
		number := wholeNumbers(in)
		return func(to []byte, row int) []byte {
			return appendBytes(to, binary.LittleEndian.AppendUint64(nil, uint64(number(row)))[:(length+7)/8])
		}
	}
}

// decimalTexts also takes the strings that hold the decimals of more than 38 digits, as decimalBytes does.
func decimalTexts(quote string, scale int) func(arrow.Array) printer {
	return func(in arrow.Array) printer {
		return func(to []byte, row int) []byte {
			if wide, ok := in.(*array.String); ok {
				return append(append(append(to, quote...), wide.Value(row)...), quote...)
			}
			return append(values.AppendDecimal(append(to, quote...), in.(*array.Decimal128).Value(row), scale), quote...)
		}
	}
}

// decimalBytes writes the unscaled value as Java's BigInteger does: in two's complement, in the fewest bytes.
func decimalBytes(in arrow.Array) printer {
	return func(to []byte, row int) []byte {
		unscaled := new(big.Int)
		if wide, ok := in.(*array.String); ok {
			unscaled.SetString(strings.Replace(wide.Value(row), ".", "", 1), 10)
		} else {
			unscaled = in.(*array.Decimal128).Value(row).BigInt()
		}
		negative := unscaled.Sign() < 0
		if negative {
			unscaled.Not(unscaled)
		}
		digits := unscaled.FillBytes(make([]byte, unscaled.BitLen()/8+1))
		for i := 0; negative && i < len(digits); i++ {
			digits[i] = ^digits[i]
		}
		return appendBytes(to, digits)
	}
}
