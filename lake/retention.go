package lake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// A snapshot that is kept out of an unbroken history has a tag, which says until when it
// was current. The tag also protects the table: with no ref but main, Iceberg Java's expiry
// takes a snapshot behind a gap for one that was rolled back, and deletes its live files.
const (
	tagUntil      = "weir-until-"
	tagBefore     = "weir-before-"
	tagTimeLayout = "20060102T150405.000Z"

	// summaryReset marks a snapshot that removes rows wholesale.
	summaryReset = "weir.reset"
)

const (
	day = 24 * time.Hour
	// unthinned is the length of a history that is cheap enough to keep whole.
	unthinned = 100
	// maxLandmarks bounds the history of a table that is truncated all day.
	maxLandmarks = 256
	// lazyShare is the part of a history, as its reciprocal, that is worth a commit to expire.
	lazyShare = 8
)

// Retention says which snapshots a table keeps, by when they stopped being current.
// Whatever somebody else's tag or branch needs is kept too.
type Retention struct {
	// Total is how long any are kept: the last of each hour for a day, then the last of
	// each day, and the last before a restore or before rows or columns were removed wholesale.
	Total time.Duration
	// Unbroken is how long all are kept, for readers and other engines' compactions.
	Unbroken time.Duration
	// Held are kept whatever their age.
	Held []int64
	// Lazy leaves a few snapshots for next time.
	Lazy bool
	// Now is the time that ages count from.
	Now time.Time
}

// tenure is the time in which a snapshot was main's current one.
type tenure struct {
	table.Snapshot
	until time.Time
	// landmark says that its successor lost rows or columns wholesale, or was a restore.
	landmark bool
	tag      string
}

func (t tenure) spans(boundary time.Duration) bool {
	return !time.UnixMilli(t.TimestampMs).Truncate(boundary).Equal(t.until.Truncate(boundary))
}

func (t tenure) newTag() string {
	prefix := tagUntil
	if t.landmark {
		prefix = tagBefore
	}
	return fmt.Sprintf("%s%s-%d", prefix, t.until.UTC().Format(tagTimeLayout), t.SequenceNumber)
}

func parseTag(name string, ref table.SnapshotRef) (until time.Time, landmark, ok bool) {
	rest, landmark := strings.CutPrefix(name, tagBefore)
	if !landmark {
		rest, ok = strings.CutPrefix(name, tagUntil)
	}
	rest, _, _ = strings.Cut(rest, "-")
	until, err := time.Parse(tagTimeLayout, rest)
	return until, landmark, (ok || landmark) && err == nil && ref.SnapshotRefType == table.TagRef
}

// tenures returns the snapshots that were main's before the current one, newest first.
func tenures(metadata table.Metadata, byID map[int64]table.Snapshot) []tenure {
	known := map[int64]tenure{}
	schemas := map[int]*iceberg.Schema{}
	for _, schema := range metadata.Schemas() {
		schemas[schema.ID] = schema
	}
	current := metadata.CurrentSnapshot().SnapshotID
	tips := []int64{current}
	for name, ref := range metadata.Refs() {
		if until, landmark, ok := parseTag(name, ref); ok && ref.SnapshotID != current {
			known[ref.SnapshotID], tips = tenure{byID[ref.SnapshotID], until, landmark, name}, append(tips, ref.SnapshotID)
		}
	}
	// What a restore abandoned are the ancestors of a tag.
	for _, tip := range tips {
		for child := byID[tip]; child.ParentSnapshotID != nil; {
			s, kept := byID[*child.ParentSnapshotID]
			if _, seen := known[s.SnapshotID]; !kept || seen || s.SnapshotID == current {
				break
			}
			known[s.SnapshotID] = tenure{Snapshot: s, until: time.UnixMilli(child.TimestampMs), landmark: losesMuch(schemas, s, child)}
			child = s
		}
	}
	var all []tenure
	for _, t := range known {
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b tenure) int {
		return cmp.Or(cmp.Compare(b.SequenceNumber, a.SequenceNumber), b.until.Compare(a.until))
	})
	return all
}

// currentAt finds a snapshot by time also behind a gap, where Iceberg's own log of them ends.
func currentAt(metadata table.Metadata, then time.Time) (id int64, found bool) {
	if metadata.CurrentSnapshot() == nil {
		return 0, false
	}
	for _, t := range tenures(metadata, snapshotsByID(metadata)) {
		if t.TimestampMs <= then.UnixMilli() && then.Before(t.until) {
			return t.SnapshotID, true
		}
	}
	return 0, false
}

func snapshotsByID(metadata table.Metadata) map[int64]table.Snapshot {
	byID := map[int64]table.Snapshot{}
	for _, s := range metadata.Snapshots() {
		byID[s.SnapshotID] = s
	}
	return byID
}

// ancestry returns a snapshot and its ancestors, as far as the first that has expired.
func ancestry(byID map[int64]table.Snapshot, id int64) (line []table.Snapshot) {
	for s, found := byID[id]; found && len(line) < len(byID); s, found = byID[*s.ParentSnapshotID] {
		if line = append(line, s); s.ParentSnapshotID == nil {
			break
		}
	}
	return line
}

func losesMuch(schemas map[int]*iceberg.Schema, before, after table.Snapshot) bool {
	if summaryOf(&after)[summaryReset] != "" {
		return true
	}
	if before.SchemaID == nil || after.SchemaID == nil || *before.SchemaID == *after.SchemaID {
		return false
	}
	had, has := schemas[*before.SchemaID], schemas[*after.SchemaID]
	return had != nil && has != nil && slices.ContainsFunc(had.Fields(), func(column iceberg.NestedField) bool {
		_, stays := has.FindFieldByID(column.ID)
		return !stays
	})
}

// claimed returns the snapshots that somebody else's refs need: a tag's, and a branch's back to where it left main.
// Of Weir's own branch that is only the head.
func claimed(metadata table.Metadata, byID map[int64]table.Snapshot, past []tenure) map[int64]bool {
	needed, onMain := map[int64]bool{}, map[int64]bool{metadata.CurrentSnapshot().SnapshotID: true}
	for _, t := range past {
		onMain[t.SnapshotID] = true
	}
	for name, ref := range metadata.Refs() {
		if _, _, own := parseTag(name, ref); own {
			continue
		}
		for i, s := range ancestry(byID, ref.SnapshotID) {
			needed[s.SnapshotID] = true
			enough := ref.MinSnapshotsToKeep == nil || i+1 >= *ref.MinSnapshotsToKeep
			if ref.SnapshotRefType == table.TagRef || name == HeldBranch && wasHeld(s) || onMain[s.SnapshotID] && enough {
				break
			}
		}
	}
	return needed
}

// plan returns the snapshots to expire, and the updates that do so. The table has a current snapshot.
func (r Retention) plan(metadata table.Metadata) (expired []table.Snapshot, updates []table.Update) {
	byID := snapshotsByID(metadata)
	past := tenures(metadata, byID)
	keep := claimed(metadata, byID, past)
	for _, id := range r.Held {
		keep[id] = true
	}
	judged, landmarks, broken := map[int64]bool{}, 0, false
	for i, t := range past {
		age := r.Now.Sub(t.until)
		if t.landmark {
			landmarks++
		}
		recent := age < r.Unbroken || i < unthinned
		notable := t.landmark && landmarks <= maxLandmarks || t.spans(day) || age < day && t.spans(time.Hour)
		judged[t.SnapshotID], keep[t.SnapshotID] = true, keep[t.SnapshotID] || age < r.Total && (recent || notable)
		switch {
		case !keep[t.SnapshotID]:
			if broken = true; t.tag != "" {
				updates = append(updates, table.NewRemoveSnapshotRefUpdate(t.tag))
			}
		case broken && t.tag == "":
			updates = append(updates, setRef(t.newTag(), t.SnapshotID, table.TagRef))
		}
	}
	var ids []int64
	spent := r.spentOnBranch(metadata)
	for id, s := range byID {
		// What was never main's, or was rolled back, counts from when it was made.
		if !keep[id] && (judged[id] || spent[id] || r.Now.Sub(time.UnixMilli(s.TimestampMs)) >= r.Total) {
			expired, ids = append(expired, s), append(ids, id)
		}
	}
	if len(expired) == 0 || r.Lazy && len(expired)*lazyShare < len(byID) {
		return nil, nil
	}
	return expired, append(updates, table.NewRemoveSnapshotsUpdate(ids, false))
}

func wasHeld(s table.Snapshot) bool { return summaryOf(&s)[summaryReview] != "" }

// spentOnBranch returns the snapshots of the held branch that readers have had time to finish with.
// They are no history, and a long hold would otherwise keep thousands.
func (r Retention) spentOnBranch(metadata table.Metadata) map[int64]bool {
	all := slices.SortedFunc(slices.Values(metadata.Snapshots()), func(a, b table.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
	spent := map[int64]bool{}
	for i, s := range all[:len(all)-1] {
		if wasHeld(s) && r.Now.Sub(time.UnixMilli(all[i+1].TimestampMs)) >= r.Unbroken {
			spent[s.SnapshotID] = true
		}
	}
	return spent
}
