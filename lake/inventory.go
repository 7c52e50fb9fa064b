package lake

import (
	"bytes"
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/memo"
	"github.com/weir/weir/lake/internal/snapshot"
)

// fileCache spares commits reading back what they wrote. Scans go without it, so that they meet any damage.
type fileCache struct {
	manifests snapshot.Cache
	deletes   memo.Cache[positions]
}

// positions holds rows by the location of their data file.
type positions map[string]*roaring.Bitmap

func (p positions) of(location string) *roaring.Bitmap {
	if p[location] == nil {
		p[location] = roaring.New()
	}
	return p[location]
}

func (p positions) count() (rows int64) {
	for _, some := range p {
		rows += int64(some.GetCardinality())
	}
	return rows
}

func (p positions) bytes() (size int) {
	const overhead = 200
	for location, some := range p {
		size += overhead + len(location) + int(some.GetSizeInBytes())
	}
	return size
}

type dataFile struct {
	iceberg.DataFile
	sequence int64
}

type deleteFile struct {
	iceberg.DataFile
	// target is the one data file that it deletes from. It is empty for a file that several share.
	target string
}

func (f deleteFile) isVector() bool { return f.FileFormat() == iceberg.PuffinFile }

// inventory is the files of one snapshot.
type inventory struct {
	lake *Lake
	// known may be nil.
	known   *memo.Cache[positions]
	data    []dataFile
	byPath  map[string]dataFile
	deletes []deleteFile
}

// inventory lists a snapshot, which may be nil, through a cache, which may be too.
func (l *Lake) inventory(name cdc.TableName, of *table.Snapshot, cache *fileCache) (*inventory, error) {
	v := &inventory{lake: l, byPath: map[string]dataFile{}}
	var manifests *snapshot.Cache
	if cache != nil {
		manifests, v.known = &cache.manifests, &cache.deletes
	}
	return v, manifests.Files(l.store, of, func(entry iceberg.ManifestEntry) error {
		switch file := entry.DataFile(); {
		case file.ContentType() == iceberg.EntryContentEqDeletes, file.FileFormat() != iceberg.ParquetFile && file.FileFormat() != iceberg.PuffinFile:
			return diverged(fmt.Sprintf("another writer added equality deletes, or files other than Parquet, to %s", name))
		case file.ContentType() == iceberg.EntryContentData:
			v.data = append(v.data, dataFile{file, entry.SequenceNum()})
			v.byPath[file.FilePath()] = v.data[len(v.data)-1]
		default:
			v.deletes = append(v.deletes, deleteFile{file, targetOf(file)})
		}
		return nil
	})
}

func targetOf(deletes iceberg.DataFile) string {
	if target := deletes.ReferencedDataFile(); target != nil {
		return *target
	}
	if low := deletes.LowerBoundValues()[idDeletePath]; bytes.Equal(low, deletes.UpperBoundValues()[idDeletePath]) {
		return string(low)
	}
	return ""
}

func (v *inventory) holds(location string) bool { return v.byPath[location].DataFile != nil }

// deleted returns the deleted rows of the data files that are wanted.
func (v *inventory) deleted(ctx context.Context, wanted func(location string) bool) (positions, error) {
	all := positions{}
	for _, file := range v.deletes {
		if file.target != "" && !wanted(file.target) {
			continue
		}
		some, err := v.read(ctx, file)
		if err != nil {
			return nil, err
		}
		for target, rows := range some {
			if wanted(target) {
				all.of(target).Or(rows)
			}
		}
	}
	return all, nil
}

// counts returns how many rows a delete file takes from each data file. It reads only a shared one.
func (v *inventory) counts(ctx context.Context, file deleteFile) (map[string]int64, error) {
	if file.target != "" {
		return map[string]int64{file.target: file.Count()}, nil
	}
	some, err := v.read(ctx, file)
	counts := make(map[string]int64, len(some))
	for target, rows := range some {
		counts[target] = int64(rows.GetCardinality())
	}
	return counts, err
}

// liveRows counts the rows exactly, which a summary's totals do not once deletes dangle or repeat.
func (v *inventory) liveRows(ctx context.Context) (rows int64, err error) {
	deleted, err := v.deleted(ctx, v.holds)
	for _, file := range v.data {
		rows += file.Count()
	}
	return rows - deleted.count(), err
}
