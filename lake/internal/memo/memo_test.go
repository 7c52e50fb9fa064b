package memo

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACacheKeepsTheNewestAndStaysWithinItsBound(t *testing.T) {
	var c Cache[int]
	for i := range 100 {
		c.Put(strconv.Itoa(i/2), i, maxBytes/4)
		value, _ := c.Get(strconv.Itoa(i / 2))
		assert.Equal(t, i, value)
	}
	assert.Len(t, c.items, 4)
	c.Put("huge", 1, maxBytes+1)
	c.Drop("49")
	assert.Len(t, c.items, 3)
	assert.Equal(t, maxBytes/4*3, c.bytes)
}
