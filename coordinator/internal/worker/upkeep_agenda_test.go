package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCompactionIsDueWithTheFirstCommitAfterAStart(t *testing.T) {
	now, usual := time.Now(), rhythm{burstCommits, time.Minute, time.Minute, time.Hour}
	a, compaction := newAgenda(now), job{compactTable, orders}
	isDue := func(j job) bool {
		due, _ := a.due(j, usual, now)
		return due
	}
	a.note(orders, 1)
	assert.True(t, isDue(compaction))
	assert.False(t, isDue(job{expireSnapshots, orders}))

	commits, _ := a.begin(compaction)
	a.end(compaction, commits, now, nil, time.Second)
	a.note(orders, compactionCommits-1)
	assert.False(t, isDue(compaction))
	a.note(orders, 1)
	assert.True(t, isDue(compaction))
}

func TestEndlessCompactionStarvesNoOtherJob(t *testing.T) {
	now, usual := time.Now(), rhythm{burstCommits, time.Minute, time.Minute, time.Hour}
	for _, c := range []chore{checkTable, expireSnapshots, sweepTable} {
		a, compaction, other := newAgenda(now), job{compactTable, orders}, job{c, orders}
		isDue := func(j job) bool {
			due, _ := a.due(j, usual, now)
			return due
		}
		commits, _ := a.begin(compaction)
		a.note(orders, burstCommits)
		_, began := a.begin(other)
		assert.False(t, began, c)
		a.end(compaction, commits, now, nil, time.Second)
		assert.Equal(t, []bool{false, true}, []bool{isDue(compaction), isDue(other)}, c)

		commits, _ = a.begin(other)
		a.end(other, commits, now, nil, time.Second)
		assert.True(t, isDue(compaction), c)
	}
}
