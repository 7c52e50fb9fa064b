package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// unicodeCharset returns nil for a character set that needs a table.
func unicodeCharset(name string) *Charset {
	switch name {
	case Binary:
		return &Charset{MaxBytes: 1, Space: " ", OneToOne: true, encode: encodeUTF8(utf8.MaxRune)}
	case "utf8", "utf8mb3":
		return &Charset{MaxBytes: 3, Space: " ", OneToOne: true, encode: encodeUTF8(lastOfBasicPlane)}
	case "utf8mb4":
		return &Charset{MaxBytes: 4, Space: " ", OneToOne: true, encode: encodeUTF8(utf8.MaxRune)}
	case "utf16":
		return &Charset{MaxBytes: 4, Space: "\x00 ", OneToOne: true, next: nextUTF16(binary.BigEndian), encode: encodeUTF16(binary.BigEndian, utf8.MaxRune)}
	case "utf16le":
		return &Charset{MaxBytes: 4, Space: " \x00", OneToOne: true, next: nextUTF16(binary.LittleEndian), encode: encodeUTF16(binary.LittleEndian, utf8.MaxRune)}
	// The server lets these two hold lone surrogates.
	case "ucs2":
		return &Charset{MaxBytes: 2, Space: "\x00 ", next: nextUCS2, encode: encodeUTF16(binary.BigEndian, lastOfBasicPlane)}
	case "utf32":
		return &Charset{MaxBytes: 4, Space: "\x00\x00\x00 ", next: nextUTF32, encode: encodeUTF32}
	}
	return nil
}

func nextUTF8(text []byte) (rune, int, bool) {
	r, size := utf8.DecodeRune(text)
	if r == utf8.RuneError && size == 1 {
		if isSurrogate := len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && !utf8.RuneStart(text[2]); isSurrogate {
			return '?', 3, true
		}
		return '?', 1, true
	}
	return r, size, false
}

func nextUCS2(text []byte) (rune, int, bool) {
	if len(text) < 2 {
		return '?', len(text), true
	}
	return checked(rune(binary.BigEndian.Uint16(text)), 2)
}

func nextUTF32(text []byte) (rune, int, bool) {
	if len(text) < 4 {
		return '?', len(text), true
	}
	return checked(rune(binary.BigEndian.Uint32(text)), 4)
}

func nextUTF16(order binary.ByteOrder) decodeFunc {
	return func(text []byte) (rune, int, bool) {
		if len(text) < 2 {
			return '?', len(text), true
		}
		r := rune(order.Uint16(text))
		if utf16.IsSurrogate(r) && len(text) >= 4 {
			if pair := utf16.DecodeRune(r, rune(order.Uint16(text[2:]))); pair != utf8.RuneError {
				return pair, 4, false
			}
		}
		return checked(r, 2)
	}
}

func checked(r rune, size int) (rune, int, bool) {
	if !utf8.ValidRune(r) {
		return '?', size, true
	}
	return r, size, false
}
