package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// An encodeFunc appends the one stored character that converts to r, if there is exactly one.
type encodeFunc func(dst []byte, r rune) (_ []byte, sure bool)

// Encode undoes [Charset.Append]. It is sure only if exactly one stored value
// converts to text.
func (c *Charset) Encode(text string) (stored []byte, sure bool) {
	if !utf8.ValidString(text) {
		return nil, false
	}
	for _, r := range text {
		if r == '?' && !c.OneToOne {
			return nil, false
		}
		if stored, sure = c.encode(stored, r); !sure {
			return nil, false
		}
	}
	return stored, true
}

const lastOfBasicPlane = 0xFFFF

func encodeUTF8(last rune) encodeFunc {
	return func(dst []byte, r rune) ([]byte, bool) { return utf8.AppendRune(dst, r), r <= last }
}

func encodeUTF16(order binary.AppendByteOrder, last rune) encodeFunc {
	return func(dst []byte, r rune) ([]byte, bool) {
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = order.AppendUint16(dst, unit)
		}
		return dst, r <= last
	}
}

func encodeUTF32(dst []byte, r rune) ([]byte, bool) {
	return binary.BigEndian.AppendUint32(dst, uint32(r)), true
}

// encodeByRuns searches all runs, to save a second table: only keys are encoded.
func encodeByRuns(runs []run) encodeFunc {
	return func(dst []byte, r rune) ([]byte, bool) {
		found := 0
		for _, run := range runs {
			if run.first <= r && r <= run.at(run.code+run.length-1) {
				dst = appendCode(dst, run.code+r-run.first)
				found++
			}
		}
		return dst, found == 1
	}
}

func appendCode(dst []byte, code int32) []byte {
	switch {
	case code >= firstQuad:
		n := code - firstQuad
		return append(dst, byte(0x81+n/12600), byte('0'+n/1260%10), byte(0x81+n/10%126), byte('0'+n%10))
	case code >= firstTriple:
		return append(dst, tripleLead, byte(code>>8), byte(code))
	case code >= firstPair:
		return append(dst, byte(code>>8), byte(code))
	}
	return append(dst, byte(code))
}
