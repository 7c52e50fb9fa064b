package envelope

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// semanticColumn returns nil where the plain type says all, as for Year, Json, Enum, Uuid and MicroDuration.
func semanticColumn(s *doc.Schema) *column {
	switch s.Meaning {
	case "org.apache.kafka.connect.data.Decimal":
		return connectDecimal(s)
	case "io.debezium.data.VariableScaleDecimal":
		return &column{schema: typed.Of("", cdc.String), read: readVariableScale}
	case "io.debezium.data.Bits":
		return bits(s.Parameters["length"])
	case "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return plain(cdc.Date, readDays)
	case "io.debezium.time.Time", "org.apache.kafka.connect.data.Time":
		return duration(values.Millis)
	case "io.debezium.time.MicroTime":
		return duration(values.Micros)
	case "io.debezium.time.NanoTime", "io.debezium.time.NanoDuration":
		return duration(values.Nanos)
	case "io.debezium.time.ZonedTime", "io.debezium.time.IsoTime":
		return plain(cdc.Long, readClock)
	case "io.debezium.time.Timestamp", "org.apache.kafka.connect.data.Timestamp":
		return timestamp(values.Millis)
	case "io.debezium.time.MicroTimestamp":
		return timestamp(values.Micros)
	case "io.debezium.time.NanoTimestamp":
		return timestamp(values.Nanos)
	case "io.debezium.time.IsoDate":
		return calendar(cdc.Date, time.UTC)
	case "io.debezium.time.IsoTimestamp":
		return calendar(cdc.Timestamp, time.UTC)
	case "io.debezium.time.ZonedTimestamp":
		return calendar(cdc.TimestampTZ, time.UTC)
	}
	return nil
}

// sourceColumn uses the database's own type, which column.propagate.source.type adds, where Debezium's is vaguer.
func sourceColumn(s *doc.Schema) *column {
	const prefix = "__debezium.source.column."
	name, _, _ := strings.Cut(s.Parameters[prefix+"type"], " ")
	length, _ := strconv.Atoi(s.Parameters[prefix+"length"])
	scale, _ := strconv.Atoi(s.Parameters[prefix+"scale"])
	unsigned := strings.Contains(s.Parameters[prefix+"type"], "UNSIGNED")
	switch kind := s.Type.Kind; {
	case kind == cdc.String && (name == "DECIMAL" || name == "NUMERIC") && length > 0 && length <= values.MaxPrecision && max(scale, -scale) <= values.MaxPrecision:
		return decimalFromText(length, scale)
	case kind == cdc.Long && (name == "BIGINT" && unsigned || name == "SERIAL"):
		// Debezium lets the upper half of the range wrap around.
		return scalar(unsigned64, func(n doc.Node) (doc.Node, error) {
			value, err := whole(n)
			return doc.Node{Kind: doc.Decimal, Text: strconv.FormatUint(uint64(value), 10)}, err
		})
	}
	return nil
}

func connectDecimal(s *doc.Schema) *column {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	if err != nil || max(scale, -scale) > typed.MaxScale {
		return plain(cdc.String, func(n doc.Node) (doc.Node, error) { return n, errType })
	}
	precision, err := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	if err != nil && scale == 0 {
		// Of Debezium's decimals, only that for BIGINT UNSIGNED comes without a precision.
		precision = unsigned64.Precision
	} else if err != nil {
		precision = values.MaxPrecision
	}
	t := typed.DecimalType(precision, scale)
	return scalar(t, func(n doc.Node) (doc.Node, error) {
		if n.Kind == doc.Number { // The converter's decimal.format is NUMERIC.
			return spelledDecimal(n.Text, t, scale)
		}
		digits, err := digitsOf(n, scale)
		if err != nil {
			return n, err
		}
		return typed.DecimalNode(digits, t)
	})
}

func digitsOf(n doc.Node, scale int) (string, error) {
	unscaled, err := bytesOf(n)
	if err != nil {
		return "", err
	}
	return typed.Digits(unscaled, scale)
}

// readVariableScale gives text, since no one decimal type holds all such numbers.
func readVariableScale(value doc.Doc) (doc.Node, error) {
	scale, err := readInt(typed.Top(value.Member("scale")))
	if err != nil {
		return scale, err
	}
	digits, err := digitsOf(typed.Top(value.Member("value")), int(scale.Int))
	return doc.Node{Kind: doc.String, Text: digits}, err
}

// bits reads little-endian bytes. PostgreSQL's may be too many for a number, and then stay as they are.
func bits(length string) *column {
	count, err := strconv.Atoi(length)
	if err != nil || count > 64 {
		return plain(cdc.Binary, readBytes)
	}
	return bitColumn(count, func(n doc.Node) (value uint64, err error) {
		content, err := bytesOf(n)
		if content = strings.TrimRight(content, "\x00"); len(content) > 8 {
			return 0, values.ErrRange
		}
		for _, b := range slices.Backward([]byte(content)) {
			value = value<<8 | uint64(b)
		}
		return value, err
	})
}

func bitColumn(count int, read func(doc.Node) (uint64, error)) *column {
	t, held := cdc.Type{Kind: cdc.Long}, doc.Long
	if count == 1 {
		t, held = cdc.Type{Kind: cdc.Boolean}, doc.Bool
	} else if count < 1 || count >= 64 {
		t, held = unsigned64, doc.Decimal
	}
	return scalar(t, func(n doc.Node) (doc.Node, error) {
		value, err := read(n)
		if held == doc.Decimal {
			return doc.Node{Kind: held, Text: strconv.FormatUint(value, 10)}, err
		}
		if err == nil && value>>count != 0 {
			err = values.ErrRange
		}
		return doc.Node{Kind: held, Int: int64(value)}, err
	})
}

func readDays(n doc.Node) (doc.Node, error) {
	days, err := whole(n)
	switch {
	case err != nil:
		return n, err
	case slices.Contains(plusInfinityDays, days):
		return moment(cdc.Date, lastMicros), nil
	case slices.Contains(minusInfinityDays, days):
		return moment(cdc.Date, firstMicros), nil
	}
	return typed.DateNode(days)
}

func duration(unit values.Unit) *column {
	return plain(cdc.Long, func(n doc.Node) (doc.Node, error) {
		count, err := whole(n)
		if err == nil {
			count, err = typed.Micros(count, unit)
		}
		return doc.Node{Kind: doc.Long, Int: count}, err
	})
}

// These stand for PostgreSQL's infinities.
const (
	plusInfinity  = 9223372036825200000
	minusInfinity = -9223372036832400000
)

// As dates they overflow, and differently in a snapshot and in the log.
var (
	plusInfinityDays  = []int64{-2147472692, -622191234}
	minusInfinityDays = []int64{-2147472691, -622191233, -625821272}
)

func timestamp(unit values.Unit) *column {
	return plain(cdc.Timestamp, func(n doc.Node) (doc.Node, error) {
		count, err := whole(n)
		switch {
		case err != nil:
		case count == plusInfinity || unit == values.Millis && count == plusInfinity/1000:
			count = lastMicros
		case count == minusInfinity || unit == values.Millis && count == minusInfinity/1000:
			count = firstMicros
		default:
			count, err = values.FromUnix(count, unit)
		}
		return moment(cdc.Timestamp, count), err
	})
}

func isSpatial(s *doc.Schema) bool {
	return strings.HasPrefix(s.Meaning, "io.debezium.data.geometry.") &&
		slices.ContainsFunc(s.Inner, func(field *doc.Schema) bool { return field.Name == "wkb" })
}

func connectSpatial(value doc.Doc) (wkb string, srid int64, err error) {
	if wkb, err = bytesOf(typed.Top(value.Member("wkb"))); err != nil {
		return "", 0, err
	}
	if n := typed.Top(value.Member("srid")); n.Kind != doc.Null {
		srid, err = whole(n)
	}
	// MySQL's is unsigned, and Debezium's is not.
	return wkb, int64(uint32(srid)), err
}
