package jsonb

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
)

// The SQL types of opaque values that are not shown as base64.
const (
	sqlTimestamp = 7
	sqlDate      = 10
	sqlTime      = 11
	sqlDateTime  = 12
	sqlDecimal   = 246
)

func (s Style) appendScalar(dst []byte, v value) ([]byte, error) {
	le, data := binary.LittleEndian, v.data
	switch {
	case v.kind == typeLiteral && len(data) >= 1 && data[0] <= 2:
		return append(dst, [...]string{"null", "true", "false"}[data[0]]...), nil
	case v.kind == typeInt16 && len(data) >= 2:
		return strconv.AppendInt(dst, int64(int16(le.Uint16(data))), 10), nil
	case v.kind == typeUint16 && len(data) >= 2:
		return strconv.AppendUint(dst, uint64(le.Uint16(data)), 10), nil
	case v.kind == typeInt32 && len(data) >= 4:
		return strconv.AppendInt(dst, int64(int32(le.Uint32(data))), 10), nil
	case v.kind == typeUint32 && len(data) >= 4:
		return strconv.AppendUint(dst, uint64(le.Uint32(data)), 10), nil
	case v.kind == typeInt64 && len(data) >= 8:
		return strconv.AppendInt(dst, int64(le.Uint64(data)), 10), nil
	case v.kind == typeUint64 && len(data) >= 8:
		return strconv.AppendUint(dst, le.Uint64(data), 10), nil
	case v.kind == typeDouble && len(data) >= 8:
		return s.appendDouble(dst, math.Float64frombits(le.Uint64(data)))
	case v.kind == typeString:
		if text, ok := counted(data); ok {
			return appendQuoted(dst, text), nil
		}
	case v.kind == typeOpaque && len(data) >= 1:
		if content, ok := counted(data[1:]); ok {
			return s.appendOpaque(dst, data[0], content)
		}
	}
	return dst, ErrCorrupt
}

// counted returns the bytes that follow a varint of their number.
func counted(data []byte) ([]byte, bool) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size) {
		return nil, false
	}
	return data[size:][:length], true
}

func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		switch b {
		case '"', '\\':
			dst = append(dst, '\\', b)
		case '\b', '\t', '\n', '\f', '\r':
			dst = append(dst, '\\', "btn.fr"[b-'\b'])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

// appendDouble writes the shortest digits that read back as f. They get an
// exponent below 1e-15, and from 1e15 up unless some follow the point.
func (s Style) appendDouble(dst []byte, f float64) ([]byte, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, ErrCorrupt
	}
	size, whole := math.Abs(f), f == math.Trunc(f)
	switch {
	case whole && size < 1e15 && !s.MySQL57:
		return strconv.AppendFloat(dst, f, 'f', 1, 64), nil
	case whole && size < 1e15, !whole && size >= 1e-15:
		return strconv.AppendFloat(dst, f, 'f', -1, 64), nil
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if whole {
		plus := bytes.LastIndexByte(dst, '+')
		dst = append(dst[:plus], dst[plus+1:]...)
	}
	return dst, nil
}

func (s Style) appendOpaque(dst []byte, sqlType byte, content []byte) ([]byte, error) {
	switch sqlType {
	case sqlDecimal:
		if len(content) < 2 {
			return dst, ErrCorrupt
		}
		return AppendDecimal(dst, content[2:], int(content[0]), int(content[1]))
	case sqlDate, sqlTime, sqlDateTime, sqlTimestamp:
		if len(content) != 8 {
			return dst, ErrCorrupt
		}
		return appendTemporal(dst, sqlType, int64(binary.LittleEndian.Uint64(content))), nil
	}
	// The server breaks base64 into lines.
	const bytesPerLine = 57
	lineBreak := `\n`
	if s.MySQL57 {
		lineBreak = "\n"
	}
	dst = fmt.Appendf(dst, `"base64:type%d:`, sqlType)
	for ; len(content) > bytesPerLine; content = content[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, content[:bytesPerLine]), lineBreak...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, content), '"'), nil
}

func appendTemporal(dst []byte, sqlType byte, packed int64) []byte {
	sign := ""
	if packed < 0 {
		sign, packed = "-", -packed
	}
	micros, clock, day, months := packed&(1<<24-1), packed>>24, packed>>41&31, packed>>46
	switch sqlType {
	case sqlTime:
		return fmt.Appendf(dst, `"%s%02d:%02d:%02d.%06d"`, sign, clock>>12&1023, clock>>6&63, clock&63, micros)
	case sqlDate:
		return fmt.Appendf(dst, `"%04d-%02d-%02d"`, months/13, months%13, day)
	}
	return fmt.Appendf(dst, `"%04d-%02d-%02d %02d:%02d:%02d.%06d"`, months/13, months%13, day, clock>>12&31, clock>>6&63, clock&63, micros)
}
