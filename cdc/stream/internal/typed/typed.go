// Package typed is what the formats with a writer's schema have in common.
//
// The lake has neither recursive types nor empty structs. So where a type turns up inside
// itself, the value is kept as JSON text, and a struct without fields is true where it is present.
package typed

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"unsafe"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// MaxFields bounds a schema with its named types written out, which can double with each of them.
const MaxFields = 20_000

// MaxScale and maxDecimalBytes are above what PostgreSQL can hold, and bound the cost of spelling a decimal.
const (
	MaxScale        = 1 << 14
	maxDecimalBytes = 1 << 16
)

// The ways in which a schema or a record can be too much.
var (
	ErrFields = fmt.Errorf("it has more than %d fields, or is nested more than %d deep", MaxFields, doc.MaxDepth)
	ErrDepth  = fmt.Errorf("the record is nested more than %d deep", doc.MaxDepth)
	ErrNodes  = fmt.Errorf("the record has more than %d values", doc.MaxNodes)
	ErrRoom   = fmt.Errorf("the record's values take more than %d MiB when they are written out", maxSpelledBytes>>20)
	ErrShort  = errors.New("the record is cut short, or was not written with its schema")
)

// Budget counts the fields of a schema while it is written out.
type Budget int

// Spend counts one field.
func (b *Budget) Spend(depth int) error {
	if *b++; *b > MaxFields || depth > doc.MaxDepth {
		return ErrFields
	}
	return nil
}

// maxSpelledBytes bounds a record's values. A few bytes can stand for a long one: a symbol, a default, or a decimal's zeros.
const maxSpelledBytes = 2 * doc.MaxBytes

// Room counts what the values of one record take, also those that a later one replaces.
type Room int

// Take counts one value.
func (r *Room) Take(text string) error {
	if *r += Room(len(text) + 1); r.Full() {
		return ErrRoom
	}
	return nil
}

// Full reports whether a value has been refused.
func (r *Room) Full() bool { return *r > maxSpelledBytes }

// Of returns a schema without a meaning.
func Of(name string, kind cdc.Kind, inner ...*doc.Schema) *doc.Schema {
	return &doc.Schema{Name: name, Type: cdc.Type{Kind: kind}, Inner: inner}
}

// View returns bytes as a string, which is valid for as long as they do not change.
func View(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// Within makes an error a *doc.Bad, and puts a field's name before its path. An empty name adds nothing.
func Within(name string, err error) error {
	bad, ok := errors.AsType[*doc.Bad](err)
	if !ok {
		bad = &doc.Bad{Reason: err.Error()}
	}
	if name != "" && bad.Path != "" {
		name += "."
	}
	return &doc.Bad{Path: name + bad.Path, Reason: bad.Reason}
}

// DecimalType returns a decimal that holds all such numbers, or a string if the lake has none.
func DecimalType(precision, scale int) cdc.Type {
	if scale < 0 {
		precision, scale = precision-scale, 0
	}
	if precision = max(precision, scale); precision < 1 || precision > values.MaxPrecision {
		return cdc.Type{Kind: cdc.String}
	}
	return cdc.Type{Kind: cdc.Decimal, Precision: precision, Scale: scale}
}

// Digits spells a decimal that is given in two's complement, big-endian.
func Digits(unscaled string, scale int) (string, error) {
	if len(unscaled) > maxDecimalBytes || scale > MaxScale || scale < -MaxScale {
		return "", values.ErrRange
	}
	var number big.Int
	number.SetBytes([]byte(unscaled))
	sign := ""
	if unscaled != "" && unscaled[0] >= 0x80 {
		sign = "-"
		number.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), &number)
	}
	digits := number.String()
	if scale <= 0 {
		if number.Sign() != 0 {
			digits += strings.Repeat("0", -scale)
		}
		return sign + digits, nil
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:], nil
}

// DecimalNode returns digits as a value of a type that [DecimalType] gave.
func DecimalNode(digits string, t cdc.Type) (doc.Node, error) {
	if t.Kind == cdc.String {
		return doc.Node{Kind: doc.String, Text: digits}, nil
	}
	number, err := values.ParseDecimal(digits, t.Precision, t.Scale)
	if err != nil {
		return doc.Node{}, err
	}
	return doc.Node{Kind: doc.Decimal, Text: View(values.AppendDecimal(nil, number, t.Scale))}, nil
}

// DateNode refuses a day outside the years 0 to 9999.
func DateNode(days int64) (doc.Node, error) {
	day, err := values.Int(days)
	if err == nil {
		_, err = values.Midnight(day)
	}
	return doc.Node{Kind: doc.Date, Int: days}, err
}

// Micros converts a length of time exactly.
func Micros(count int64, unit values.Unit) (int64, error) {
	for ; unit < values.Micros; unit += 3 {
		if count*1000/1000 != count {
			return 0, values.ErrRange
		}
		count *= 1000
	}
	if unit == values.Nanos {
		if count%1000 != 0 {
			return 0, values.ErrDigits
		}
		count /= 1000
	}
	return count, nil
}
