// Package memo remembers what was parsed from files that never change.
package memo

import "sync"

// maxBytes bounds one cache.
const maxBytes = 64 << 20

// Cache is safe for concurrent use. The zero value is empty, and nil remembers nothing.
//
// It evicts at random: commits go through a table's files in a cycle, and one
// that is too long would never hit under least-recently-used.
type Cache[V any] struct {
	mu    sync.Mutex
	items map[string]item[V]
	bytes int
}

type item[V any] struct {
	value V
	bytes int
}

// Get returns a value, which the caller must not change.
func (c *Cache[V]) Get(key string) (value V, found bool) {
	if c == nil {
		return value, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, found := c.items[key]
	return known.value, found
}

// Put remembers a value that takes about so many bytes.
func (c *Cache[V]) Put(key string, value V, bytes int) {
	if c == nil || bytes > maxBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
	for other := range c.items {
		if c.bytes+bytes <= maxBytes {
			break
		}
		c.drop(other)
	}
	if c.items == nil {
		c.items = map[string]item[V]{}
	}
	c.items[key] = item[V]{value, bytes}
	c.bytes += bytes
}

// Drop forgets a value.
func (c *Cache[V]) Drop(key string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
}

func (c *Cache[V]) drop(key string) {
	c.bytes -= c.items[key].bytes
	delete(c.items, key)
}
