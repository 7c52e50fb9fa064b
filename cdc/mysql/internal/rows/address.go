package rows

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
)

// putBinaryAddress spells a UUID, INET4 or INET6, whose last zero bytes are not logged.
func (im *images) putBinaryAddress(c *column, data []byte) bool {
	var raw [16]byte
	copy(raw[:], data)
	v := &im.vectors[c.field]
	switch c.name {
	case "uuid":
		im.endString(v, fmt.Appendf(v.data, "%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]))
	case "inet4":
		im.endString(v, netip.AddrFrom4([4]byte(raw[:4])).AppendTo(v.data))
	default:
		im.endString(v, appendInet6(v.data, raw))
	}
	return len(data) <= c.bytes
}

// appendInet6 differs from package netip as MariaDB does: it shortens even one
// zero group, and ends an address with six of them first in dots.
func appendInet6(dst []byte, raw [16]byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return uint64(binary.BigEndian.Uint16(raw[2*i:])) }
	gap, gapLength := -1, 0
	for i, zeros := 0, 0; i < groups; i++ {
		if zeros++; group(i) != 0 {
			zeros = 0
		} else if zeros > gapLength {
			gap, gapLength = i+1-zeros, zeros
		}
	}
	for i := 0; i < groups; i++ {
		switch {
		case i == gap:
			if i == 0 {
				dst = append(dst, ':')
			}
			dst, i = append(dst, ':'), i+gapLength-1
		case i == 6 && gap == 0 && (gapLength == 6 || gapLength == 5 && group(5) == 0xFFFF):
			return netip.AddrFrom4([4]byte(raw[12:])).AppendTo(dst)
		default:
			if dst = strconv.AppendUint(dst, group(i), 16); i < groups-1 {
				dst = append(dst, ':')
			}
		}
	}
	return dst
}
