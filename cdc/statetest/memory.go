// Package statetest has the plainest [cdc.State], for the tests of what uses one and of what is one.
package statetest

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

type entry struct {
	value   string
	expires int64
}

// Memory is a [cdc.State] in a map. A scan looks at every entry.
type Memory struct {
	entries map[string]entry
	clocks  map[string]int64
}

// New returns an empty state.
func New() *Memory { return &Memory{map[string]entry{}, map[string]int64{}} }

// Clone returns a copy, as a checkpoint would hold it.
func (m *Memory) Clone() *Memory { return &Memory{maps.Clone(m.entries), maps.Clone(m.clocks)} }

// Get implements [cdc.State].
func (m *Memory) Get(key []byte) ([]byte, bool, error) {
	e, found := m.entries[string(key)]
	if !found || m.expired(string(key), e) {
		return nil, false, nil
	}
	return []byte(e.value), true, nil
}

func (m *Memory) expired(key string, e entry) bool {
	for prefix, now := range m.clocks {
		if strings.HasPrefix(key, prefix) {
			return e.expires != cdc.Forever && e.expires <= now
		}
	}
	return false
}

// Set implements [cdc.State].
func (m *Memory) Set(key, value []byte, expires int64) error {
	m.entries[string(key)] = entry{string(value), expires}
	return nil
}

// Delete implements [cdc.State].
func (m *Memory) Delete(key []byte) error {
	delete(m.entries, string(key))
	return nil
}

// Scan implements [cdc.State].
func (m *Memory) Scan(from, to []byte, visit func(key, value []byte) (bool, error)) error {
	var keys []string
	for key, e := range m.entries {
		if key >= string(from) && key < string(to) && !m.expired(key, e) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if more, err := visit([]byte(key), []byte(m.entries[key].value)); !more || err != nil {
			return err
		}
	}
	return nil
}

// Drop implements [cdc.State].
func (m *Memory) Drop(prefix []byte) error {
	maps.DeleteFunc(m.entries, func(key string, _ entry) bool { return strings.HasPrefix(key, string(prefix)) })
	maps.DeleteFunc(m.clocks, func(key string, _ int64) bool { return strings.HasPrefix(key, string(prefix)) })
	return nil
}

// Advance implements [cdc.State].
func (m *Memory) Advance(prefix []byte, now int64) error {
	if before, set := m.clocks[string(prefix)]; !set || now > before {
		m.clocks[string(prefix)] = now
	}
	return nil
}
