package lake

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

const (
	defaultMinFiles     = 4
	defaultDeletedShare = 0.1

	// Files of fewer rows cost the same to rewrite, and so count as equal.
	slightRows    = 1 << 10
	slightDeletes = 1 << 13
	// maxFileRows ends a file of narrow rows early, since moving its keys holds up publishing.
	maxFileRows = 1 << 22
	// maxInputFiles bounds one compaction, as do the rows and bytes of two full files.
	maxInputFiles = 2000
)

// candidate is a data file with its deletes counted.
type candidate struct {
	dataFile
	deleted int64
}

func (f candidate) rows() int64 { return max(f.Count()-f.deleted, 0) }

// fullness is the share of a full file that its live rows make.
func (f candidate) fullness(targetBytes int64) float64 {
	rows := float64(f.rows())
	return max(rows/maxFileRows, rows/float64(max(f.Count(), 1))*float64(f.FileSizeBytes())/float64(targetBytes))
}

// A file that is three quarters full is not merged with others. It is written
// somewhat fuller, so that a few deletes do not make it small again.
const (
	fullShare    = 0.75
	writtenShare = 0.9
)

// choose reports whether anything is worth a commit.
func (c *Compaction) choose(ctx context.Context, options CompactionOptions) (worthwhile bool, err error) {
	counts, deleted := make([]map[string]int64, len(c.files.deletes)), map[string]int64{}
	for i, file := range c.files.deletes {
		if counts[i], err = c.files.counts(ctx, file); err != nil {
			return false, err
		}
		for target, rows := range counts[i] {
			deleted[target] += rows
		}
	}
	partitions := map[string][]candidate{}
	for _, file := range c.files.data {
		if options.Beside != nil && file.sequence <= options.Beside.base.Metadata.LastSequenceNumber() {
			continue
		}
		var partition string // The files of all earlier specs are divided anew together.
		if int(file.SpecID()) == c.base.Metadata.DefaultPartitionSpec() {
			partition = layout.PartitionOf(file)
		}
		partitions[partition] = append(partitions[partition], candidate{file, deleted[file.FilePath()]})
	}
	var groups [][]candidate
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		if group := c.chooseData(partitions[partition], options); len(group) > 0 {
			groups = append(groups, group)
		}
	}
	c.admit(groups)
	c.more = c.more || options.Everything && partitions[""] != nil
	return c.chooseDeletes(counts, options) || len(c.inputs) > 0, nil
}

// chooseData returns the files of one partition to rewrite together, those with the fewest rows first.
func (c *Compaction) chooseData(files []candidate, options CompactionOptions) []candidate {
	slices.SortStableFunc(files, func(a, b candidate) int { return cmp.Compare(a.rows(), b.rows()) })
	var due, small []candidate
	var dueRows int64
	for _, file := range files {
		switch {
		case c.isDue(file, options):
			due, dueRows = append(due, file), dueRows+file.rows()
		case file.fullness(c.targetBytes) < fullShare:
			small = append(small, file)
		}
	}
	count := tier(small, options.MinFiles, func(f candidate) int64 { return max(f.rows(), slightRows) })
	if options.Everything && len(due)+len(small) > 1 {
		count = len(small)
	}
	// Small files come along for at most the same work again.
	for ; len(due) > 0 && count < len(small) && small[count].rows() <= dueRows; count++ {
		dueRows -= small[count].rows()
	}
	return append(small[:count], due...)
}

// isDue reports whether a file is worth rewriting even by itself.
func (c *Compaction) isDue(file candidate, options CompactionOptions) bool {
	order, id := c.base.Metadata.SortOrder(), file.SortOrderID()
	unsorted := !order.IsUnsorted() && (id == nil || *id != order.OrderID())
	switch {
	case int(file.SpecID()) != c.base.Metadata.DefaultPartitionSpec():
		return true
	case options.Everything:
		return file.deleted > 0 || unsorted
	case unsorted && file.fullness(c.targetBytes) >= fullShare:
		return true
	}
	// A few deletes wait for a merge, or a hot row would cause a compaction with each commit.
	return file.deleted >= slightRows && float64(file.deleted) >= options.DeletedShare*float64(file.Count())
}

// tier returns how many of some files, in order of size, to merge: none, or at least
// so many, of which the largest is at most half. A row's file then doubles each time
// that the row is rewritten, and the files that remain grow geometrically.
func tier[T any](files []T, least int, size func(T) int64) (count int) {
	var before int64
	for i, file := range files {
		if i+1 >= least && size(file) <= before {
			count = i + 1
		}
		before += size(file)
	}
	return count
}

// admit takes as much as one compaction may, first from the partitions with the most files.
func (c *Compaction) admit(groups [][]candidate) {
	const maxFullness = 2
	slices.SortStableFunc(groups, func(a, b []candidate) int { return len(b) - len(a) })
	var fullness float64
	for _, group := range groups {
		var files []dataFile
		for _, file := range group {
			if c.more = fullness >= maxFullness || len(c.inputs) >= maxInputFiles; c.more {
				break
			}
			fullness += file.fullness(c.targetBytes)
			files, c.inputs[file.FilePath()] = append(files, file.dataFile), true
		}
		// Rows keep the order that they came in, which often is that of a key or a time.
		slices.SortStableFunc(files, func(a, b dataFile) int { return cmp.Compare(a.sequence, b.sequence) })
		if len(files) > 0 {
			c.groups = append(c.groups, files)
		}
	}
}

// chooseDeletes takes the delete files that dangle or will, and those of like size among
// one data file's or one partition's shared ones. It reports whether they alone are worth a commit.
func (c *Compaction) chooseDeletes(counts []map[string]int64, options CompactionOptions) (worthwhile bool) {
	peers, taken := map[string][]deleteFile{}, map[string]bool{}
	if options.Beside != nil {
		for _, file := range options.Beside.merged {
			taken[snapshot.Identity(file)] = true
		}
	}
	for i, file := range c.files.deletes {
		if taken[snapshot.Identity(file)] {
			continue
		}
		targets := slices.Collect(maps.Keys(counts[i]))
		dangles := len(targets) == 0 || slices.ContainsFunc(targets, func(target string) bool { return !c.files.holds(target) })
		if outdated := c.base.Metadata.Version() >= snapshot.VectorVersion && !file.isVector(); dangles || outdated {
			c.merged, worthwhile = append(c.merged, file), true
		} else if slices.ContainsFunc(targets, func(target string) bool { return c.inputs[target] }) {
			c.merged = append(c.merged, file)
		} else if group := file.target; group != "" {
			peers[group] = append(peers[group], file)
		} else {
			peers[layout.PartitionOf(file)] = append(peers[layout.PartitionOf(file)], file)
		}
	}
	size := func(f deleteFile) int64 { return max(f.Count(), slightDeletes) }
	for _, files := range peers {
		slices.SortFunc(files, func(a, b deleteFile) int { return cmp.Compare(a.Count(), b.Count()) })
		c.merged = append(c.merged, files[:tier(files, 2, size)]...)
		worthwhile = worthwhile || tier(files, options.MinFiles, size) > 0
	}
	return worthwhile
}
