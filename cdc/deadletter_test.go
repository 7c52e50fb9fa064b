package cdc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALettersIDIsItsRecordsAlone(t *testing.T) {
	idOf := func(letters ...DeadLetter) string { return ReadDeadLetters(DeadLetters(letters))[len(letters)-1].ID }
	letter := DeadLetter{Stream: "s", Offset: 1, Value: []byte("x"), Reason: "a", UnixMicros: 1}
	assert.Equal(t, idOf(letter), idOf(letter, DeadLetter{Stream: "s", Offset: 1, Value: []byte("x"), Reason: "b", UnixMicros: 2}))
	step := DeadLetter{Position: "s/0@1", Stage: "step 1"}
	assert.Equal(t, idOf(step), idOf(letter, step))

	ids := map[string]bool{idOf(letter): true, idOf(step): true, idOf(step, step): true}
	for _, other := range []DeadLetter{
		{Stream: "t", Offset: 1, Value: []byte("x")}, {Stream: "s", Offset: 2, Value: []byte("x")}, {Stream: "s", Offset: 1, Partition: 1, Value: []byte("x")},
		{Stream: "s", Offset: 1, Part: 1, Value: []byte("x")}, {Stream: "s", Offset: 1, Value: []byte("y")},
		{Stream: "s", Offset: 1, Stage: "read", UnixMicros: 1}, {Stream: "s", Offset: 1, Stage: "read", UnixMicros: 2},
	} {
		ids[idOf(other)] = true
	}
	assert.Len(t, ids, 10)
}
