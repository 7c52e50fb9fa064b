package embed

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// tensors reads a safetensors file: the header's length in 8 bytes, the header in JSON, and the data.
type tensors struct {
	data    *io.SectionReader
	entries map[string]tensorEntry
	// unread keeps tensors that overlap from taking more memory than the file has bytes.
	unread int64
	// err is the first failure. After it, read returns nil.
	err error
}

type tensorEntry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func openTensors(file io.ReaderAt, size int64) (*tensors, error) {
	if size > maxWeightsBytes {
		return nil, errors.New(weightsFile + " is larger than 1 GiB")
	}
	damaged := errors.New(weightsFile + " is not a safetensors file")
	var prefix [8]byte
	if _, err := file.ReadAt(prefix[:], 0); err != nil {
		return nil, damaged
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	if length > uint64(min(size-8, maxTextFileBytes)) {
		return nil, damaged
	}
	start := 8 + int64(length)
	t := &tensors{data: io.NewSectionReader(file, start, size-start), unread: size - start}
	if err := json.NewDecoder(io.NewSectionReader(file, 8, int64(length))).Decode(&t.entries); err != nil {
		return nil, damaged
	}
	return t, nil
}

func (t *tensors) read(name string, shape ...int) []float32 {
	if t.err != nil {
		return nil
	}
	values, err := t.decode(name, shape)
	if err != nil {
		t.err = fmt.Errorf("the tensor %s %w", name, err)
	}
	return values
}

func (t *tensors) decode(name string, shape []int) ([]float32, error) {
	size := int64(4)
	for _, extent := range shape {
		size *= int64(extent)
	}
	entry, found := t.entries[name]
	start, end := entry.Offsets[0], entry.Offsets[1]
	switch {
	case !found:
		return nil, errors.New("is missing")
	case entry.Type != "F32" || !slices.Equal(entry.Shape, shape):
		return nil, fmt.Errorf("is %s %v, not F32 %v", entry.Type, entry.Shape, shape)
	case start < 0 || end < start || end > t.data.Size() || end-start != size || size > t.unread:
		return nil, errors.New("is cut short")
	}
	t.unread -= size
	values := make([]float32, 0, size/4)
	buffer := make([]byte, min(size, 1<<16))
	for at := start; at < end; at += int64(len(buffer)) {
		chunk := buffer[:min(int64(len(buffer)), end-at)]
		if n, err := t.data.ReadAt(chunk, at); n < len(chunk) {
			return nil, fmt.Errorf("cannot be read: %w", err)
		}
		for ; len(chunk) > 0; chunk = chunk[4:] {
			value := math.Float32frombits(binary.LittleEndian.Uint32(chunk))
			if !(math.Abs(float64(value)) <= math.MaxFloat32) {
				return nil, errors.New("holds a value that is not finite")
			}
			values = append(values, value)
		}
	}
	return values, nil
}
