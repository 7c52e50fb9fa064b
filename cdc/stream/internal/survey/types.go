package survey

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

const microsPerDay = 86_400_000_000

// nullWords mean null among numbers and times. Among text only the first two do: NA is also Namibia.
var nullWords = []string{`\N`, "NULL", "", "NA", "N/A", "n/a", "na", "#N/A", "null", "Null", "NaN", "nan", "NaT", "None", "nil", "-", "--", ".", "?"}

// reading is one way to understand cells. A double is in the word as its bits.
type reading struct {
	kind cdc.Kind
	// as names the convention, where another could fit the same cells.
	as    string
	parse func(cell string) (word int64, ok bool)
}

// typed takes the first reading that fits best, if that is all but a hundredth of the cells. Some notes may be empty.
func (c *column) typed(commaFirst bool) (kind cdc.Kind, values arrow.Array, notes []string) {
	var filled []string
	for _, cell := range c.cells {
		if cell = strings.TrimSpace(cell); cell != "" && (cell[0]-'0' <= 9 || !slices.Contains(nullWords, cell)) {
			filled = append(filled, cell)
		}
	}
	if len(filled) == 0 {
		return cdc.String, c.strings(), nil
	}
	var best reading
	all, strays := c.readings(commaFirst, filled[len(filled)/2]), len(filled)/100+1
	for _, r := range all {
		misfits := 0
		for i := 0; i < len(filled) && misfits < strays; i++ {
			if _, ok := r.parse(filled[i]); !ok {
				misfits++
			}
		}
		if misfits < strays {
			best, strays = r, misfits
		}
	}
	if best.parse == nil {
		return cdc.String, c.strings(), []string{c.unmeasured(filled)}
	}
	builder := array.NewBuilder(memory.DefaultAllocator, cdc.Type{Kind: best.kind}.Arrow())
	for _, cell := range c.cells {
		if word, ok := best.parse(strings.TrimSpace(cell)); ok {
			appendWord(builder, word)
		} else {
			builder.AppendNull()
		}
	}
	if notes = []string{c.rival(best, all, filled)}; strays > 0 {
		notes = append(notes, fmt.Sprintf("%d of the values of %s are no %s, and count as null", strays, c.name, best.kind))
	}
	return best.kind, builder.NewArray(), notes
}

func appendWord(builder array.Builder, word int64) {
	switch b := builder.(type) {
	case *array.Int64Builder:
		b.Append(word)
	case *array.Float64Builder:
		b.Append(math.Float64frombits(uint64(word)))
	case *array.BooleanBuilder:
		b.Append(word != 0)
	case *array.Date32Builder:
		b.Append(arrow.Date32(word / microsPerDay))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(word))
	}
}

func (c *column) strings() arrow.Array {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for _, cell := range c.cells {
		if slices.Contains(nullWords[:3], cell) {
			builder.AppendNull()
		} else {
			builder.Append(cell)
		}
	}
	return builder.NewArray()
}

// Thousands may also be set apart by a space or an apostrophe.
var (
	pointed = regexp.MustCompile(`^-?([1-9]\d{0,2}((,\d{3})+|(['’\p{Zs}]\d{3})+)|\d+)(\.\d+)?$`)
	commaed = regexp.MustCompile(`^-?([1-9]\d{0,2}((\.\d{3})+|(['’\p{Zs}]\d{3})+)|\d+)(,\d+)?$`)
)

// readings takes one of the cells, for the sign of their unit.
func (c *column) readings(commaFirst bool, cell string) []reading {
	all := []reading{{cdc.Boolean, "", truth}}
	if !c.quoted {
		const point, comma = "with a decimal point", "with a decimal comma"
		plain, spelled := reading{cdc.Double, "", number}, []reading{{cdc.Double, point, grouped(pointed, '.')}, {cdc.Double, comma, grouped(commaed, ',')}}
		if commaFirst {
			plain.as = point // Elsewhere nobody would doubt it.
			slices.Reverse(spelled)
		}
		all = append(all, withoutSign(append([]reading{{cdc.Long, "", whole}, plain}, spelled...), cell)...)
	} else {
		// JSON often has amounts in quotes, to keep their digits. Whole numbers in quotes are rather codes.
		all = append(all, reading{cdc.Double, "", func(cell string) (int64, bool) {
			word, ok := number(cell)
			return word, ok && strings.Contains(cell, ".")
		}})
	}
	all = append(all, reading{cdc.Date, "", func(cell string) (int64, bool) {
		micros, err := shape.ParseTime(cell)
		return micros, err == nil && len(cell) == len(time.DateOnly)
	}}, reading{cdc.TimestampTZ, "", func(cell string) (int64, bool) {
		micros, err := shape.ParseTime(cell)
		return micros, err == nil
	}})
	for _, day := range []string{"1/2/2006", "2/1/2006", "2.1.2006", "1/2/06", "2/1/06"} {
		as := "with the day first"
		if day[0] == '1' {
			as = "with the month first"
		}
		all = append(all, reading{cdc.Date, as, layouts(day)},
			reading{cdc.TimestampTZ, as, layouts(day+" 15:04", day+" 15:04:05", day+" 3:04:05 PM", day+" 3:04 PM", day)})
	}
	return all
}

func truth(cell string) (int64, bool) {
	if strings.EqualFold(cell, "true") {
		return 1, true
	}
	return 0, strings.EqualFold(cell, "false")
}

// isCode reports whether digits are such as 007.
func isCode(cell string) bool { return len(cell) > 1 && cell[0] == '0' && cell[1]-'0' <= 9 }

func whole(cell string) (int64, bool) {
	value, err := strconv.ParseInt(cell, 10, 64)
	return value, err == nil && !isCode(cell) && cell[0] != '+'
}

func number(cell string) (int64, bool) {
	value, err := strconv.ParseFloat(cell, 64)
	return int64(math.Float64bits(value)), err == nil && !isCode(cell) && !strings.ContainsAny(cell, "nNxX_")
}

func grouped(pattern *regexp.Regexp, point rune) func(string) (int64, bool) {
	return func(cell string) (int64, bool) {
		if !pattern.MatchString(cell) {
			return 0, false
		}
		return number(strings.Map(func(r rune) rune {
			switch {
			case r == point:
				return '.'
			case r == '-' || '0' <= r && r <= '9':
				return r
			}
			return -1
		}, cell))
	}
}

func layouts(all ...string) func(string) (int64, bool) {
	return func(cell string) (int64, bool) {
		for _, layout := range all {
			if at, err := time.Parse(layout, cell); err == nil {
				return at.UnixMicro(), true
			}
		}
		return 0, false
	}
}
