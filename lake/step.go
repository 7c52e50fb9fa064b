package lake

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
)

// step is what one snapshot does.
type step struct {
	// changes begin with the last reset or restore, if there is one, and share a key signature.
	changes []Change
	// restore is the snapshot that they build on, as of the checkpoint restoreAt, or 0 for the current one.
	restore   int64
	restoreAt uint64
	// shards are those whose rows are removed, unless all rows are.
	shards []string
	// resetAt is the last checkpoint that removes rows wholesale, or 0.
	resetAt uint64
	// segments apply in this order. So would have voided, which a reset removes again.
	segments []Segment
	voided   []placed
	// early says that another step follows.
	early bool
}

// placed is a chunk or segment with what decides its turn.
type placed struct {
	Segment
	schema *cdc.Schema
	// since is the checkpoint of the last reset of its rows before it, or 0.
	since   uint64
	isChunk bool
}

func (s *step) reset() bool { return s.changes[0].Reset }

func (s *step) last() Change { return s.changes[len(s.changes)-1] }

func splitAt(changes []Change, mark uint64) (upTo, above []Change) {
	i := slices.IndexFunc(changes, func(c Change) bool { return c.Checkpoint > mark })
	if i < 0 {
		return changes, nil
	}
	return changes[:i], changes[i:]
}

// nextStep plans the first snapshot for some changes. What precedes a reset or restore
// gets none of its own: it may be half a re-read.
func nextStep(changes []Change) (s *step, more bool) {
	first, origin := 0, 0
	for i, change := range changes {
		if change.Restore != 0 {
			first, origin = i, i
		} else if change.Reset {
			first = i
		}
	}
	end, signature := first+1, keys.Signature(changes[first].Schema)
	for end < len(changes) && (changes[end].Schema == changes[end-1].Schema || keys.Signature(changes[end].Schema) == signature) {
		end++
	}
	s = &step{changes: changes[first:end], early: end < len(changes)}
	if s.restore = changes[origin].Restore; s.restore != 0 {
		s.restoreAt = changes[origin].Checkpoint
	}
	s.arrange(changes[origin:end])
	return s, s.early
}

// arrange puts chunks before segments, among those that follow the same reset.
func (s *step) arrange(changes []Change) {
	var all []placed
	var tableSince uint64
	shardSince := map[string]uint64{}
	for _, change := range changes {
		if change.Reset {
			tableSince, s.resetAt = change.Checkpoint, change.Checkpoint
		}
		for _, shard := range change.ResetShards {
			shardSince[shard], s.resetAt = change.Checkpoint, change.Checkpoint
			if !s.reset() && !slices.Contains(s.shards, shard) {
				s.shards = append(s.shards, shard)
			}
		}
		for i, segment := range slices.Concat(change.Chunks, change.Segments) {
			all = append(all, placed{segment, change.Schema, max(tableSince, shardSince[segment.Shard]), i < len(change.Chunks)})
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		switch {
		case a.since != b.since || a.isChunk == b.isChunk:
			return cmp.Compare(a.since, b.since)
		case a.isChunk:
			return -1
		}
		return 1
	})
	for _, p := range all {
		if p.since < max(tableSince, shardSince[p.Shard]) {
			s.voided = append(s.voided, p)
		} else {
			s.segments = append(s.segments, p.Segment)
		}
	}
}

func (s *step) deadLetters() (count int64) {
	for _, change := range s.changes {
		count += change.DeadLetters
	}
	return count
}

// carries reports whether the step marks rows as deleted instead of removing them.
func (s *step) carries() bool {
	schema := s.last().Schema
	return s.resetAt != 0 && len(schema.Key) > 0 && schema.Index(cdc.DeletedColumn) >= 0
}
