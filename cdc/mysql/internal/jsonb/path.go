package jsonb

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// A leg is one step of a path: .key, ."key", [3], [last] or [last-3].
type leg struct {
	isKey   bool
	key     []byte
	index   int
	fromEnd bool
}

// parsePath reads a path as the server prints it.
func parsePath(path []byte) ([]leg, error) {
	path, ok := bytes.CutPrefix(path, []byte("$"))
	var legs []leg
	for ok && len(path) > 0 {
		var l leg
		switch path[0] {
		case '.':
			l, path, ok = cutKey(path[1:])
		case '[':
			l, path, ok = cutIndex(path[1:])
		default:
			ok = false
		}
		legs = append(legs, l)
		ok = ok && len(legs) <= maxDepth
	}
	if !ok {
		return nil, ErrCorrupt
	}
	return legs, nil
}

func cutKey(path []byte) (_ leg, rest []byte, ok bool) {
	if !bytes.HasPrefix(path, []byte(`"`)) {
		end := bytes.IndexAny(path, ".[")
		if end < 0 {
			end = len(path)
		}
		return leg{isKey: true, key: path[:end]}, path[end:], true
	}
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '\\':
			i++
		case '"':
			var key string
			err := json.Unmarshal(path[:i+1], &key)
			return leg{isKey: true, key: []byte(key)}, path[i+1:], err == nil
		}
	}
	return leg{}, nil, false
}

func cutIndex(path []byte) (l leg, rest []byte, ok bool) {
	digits, rest, ok := bytes.Cut(path, []byte("]"))
	if string(digits) == "last" {
		return leg{fromEnd: true}, rest, ok
	}
	digits, l.fromEnd = bytes.CutPrefix(digits, []byte("last-"))
	index, err := strconv.ParseUint(string(digits), 10, 32)
	l.index = int(index)
	return l, rest, ok && err == nil
}
