package binlog

import (
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func event(eventType byte, end int64, body []byte) []byte {
	raw := madeUp(eventType, body)
	raw[17] = 0
	le.PutUint32(raw[13:], uint32(end))
	return le.AppendUint32(raw[:len(raw)-checksumSize], crc32.ChecksumIEEE(raw[:len(raw)-checksumSize]))
}

func head(name string) []byte {
	format := make([]byte, 2+50+4+1+1)
	format[0], format[56], format[57] = 4, headerSize, 1
	copy(format[2:], "8.4.2")
	return slices.Concat(madeUp(TypeRotate, append(le.AppendUint64(nil, FirstOffset), name...)), event(TypeFormat, 100, format))
}

func marks(t *testing.T, d *Decoder, block []byte) (seen []Mark) {
	t.Helper()
	require.NoError(t, d.Decode(block, func(e *Event) error {
		if e.Type == TypeXID {
			seen = append(seen, d.At)
		}
		return nil
	}))
	return seen
}

func TestOffsetsPastFourGiB(t *testing.T) {
	const xidSize = headerSize + checksumSize
	block, want := head("binlog.000007"), []Mark(nil)
	for _, end := range []int64{3 << 30, 1<<32 - xidSize, 1 << 32, 1<<32 + 500, 7 << 30, 9 << 30} {
		block, want = append(block, event(TypeXID, end, nil)...), append(want, Mark{7, end})
	}
	block, want = slices.Concat(block, head("binlog.000008"), event(TypeXID, 200, nil)), append(want, Mark{8, 200})
	assert.Equal(t, want, marks(t, &Decoder{}, block))
	assert.Equal(t, want[4:], marks(t, &Decoder{SkipTo: want[3]}, block))
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	sound := event(TypeXID, 200, []byte("12345678"))
	for bit := range 8 * len(sound) {
		damaged := slices.Clone(sound)
		damaged[bit/8] ^= 1 << (bit % 8)
		err := new(Decoder).Decode(append(head("binlog.000001"), damaged...), func(*Event) error { return nil })
		assert.ErrorIs(t, err, ErrCorrupt, "bit %d", bit)
	}
}
