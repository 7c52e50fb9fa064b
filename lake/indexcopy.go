package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
)

const (
	indexCopyFormat = 1
	// minCopyRows are scanned in about as many requests as a copy would take.
	minCopyRows = 100_000
	// Loading a copy costs about as much as reading the keys of one in loadShare rows.
	loadShare = 2
	// maxCopiesRead bounds what is looked at of a folder that fenced owners have also written to.
	maxCopiesRead = 4
	copySuffix    = ".json"
)

// indexCopy says which keys some positions of a table's files have. That stays true whatever
// happens to the table, so any copy may be used, and none is needed.
//
// It is stored under its own digest, after its parts. Those hold row values, and it holds none.
type indexCopy struct {
	Format int       `json:"format"`
	Made   time.Time `json:"made"`
	// Keys and Rows are those of the table's stamp at the time.
	Keys  string   `json:"keys"`
	Rows  string   `json:"rows"`
	Files []string `json:"files"`
	// Parts are key runs in order, compressed with Zstandard. The high half of a row counts in Files.
	Parts []File `json:"parts"`

	path string
	// covered counts the table's live rows that are in Files.
	covered int64
}

func indexCopiesFolder(pipeline string) string {
	return path.Join("weir", "pipelines", pipeline, "indexes")
}

func indexCopyFolder(pipeline string, name cdc.TableName) string {
	return path.Join(indexCopiesFolder(pipeline), folderName(name.Namespace), folderName(name.Name))
}

func (l *Lake) filesBelow(ctx context.Context, folder string) (files []StoredFile, err error) {
	err = l.Walk(ctx, folder, func(file StoredFile) error {
		files = append(files, file)
		return nil
	})
	return files, err
}

// bestCopy returns the whole one among some files that covers most of the live rows, or nil if none covers any.
func (l *Lake) bestCopy(index *Index, t *catalog.Table, listed []StoredFile, signature string, live positions) (best *indexCopy, err error) {
	spoiled, _ := index.spoiled.Load(t.Name)
	stored, _ := index.doubted.Load(t.Name)
	doubted, _ := stored.(time.Time)
	sizes, heads := map[string]int64{}, []StoredFile(nil)
	for _, file := range listed {
		if sizes[file.Path] = file.Size; strings.HasSuffix(file.Path, copySuffix) && file.Path != spoiled {
			heads = append(heads, file)
		}
	}
	slices.SortFunc(heads, func(a, b StoredFile) int { return b.Modified.Compare(a.Modified) })
	for _, head := range heads[:min(len(heads), maxCopiesRead)] {
		content, err := l.Get(File{Path: head.Path, SHA256: strings.TrimSuffix(path.Base(head.Path), copySuffix)})
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		found := &indexCopy{path: head.Path}
		if json.Unmarshal(content, found) != nil || found.Format != indexCopyFormat || found.Keys != signature || found.Made.Before(doubted) ||
			slices.ContainsFunc(found.Parts, func(part File) bool { return sizes[part.Path] != part.Size }) {
			continue
		}
		if found.covered = live.countIn(found.Files); found.covered > best.coverage() {
			best = found
		}
	}
	return best, nil
}

func (c *indexCopy) coverage() int64 {
	if c == nil {
		return 0
	}
	return c.covered
}

// restore replaces the entries with those of a copy if that leaves enough fewer rows to read than
// they do, and returns those rows. Whatever is wrong with a copy only leaves more of them.
func (r *refresh) restore(ctx context.Context, covered int64) (lacking positions, replaced bool, err error) {
	l, rows := r.files.lake, r.live.count()
	needed := covered + rows/loadShare
	if rows < r.index.copyRows || needed >= rows || r.entries.Doubted() {
		return nil, false, nil
	}
	// The owner may replace the first while it is read.
	for range 2 {
		var best *indexCopy
		listed, err := l.filesBelow(ctx, indexCopyFolder(r.table.Metadata.Properties()[propertyPipeline], r.table.Name))
		if err == nil {
			best, err = l.bestCopy(r.index, r.table, listed, r.stamp.Keys, r.live)
		}
		if err == nil && best.coverage() <= needed {
			break
		}
		if err == nil {
			if err := r.entries.Clear(); err != nil {
				return nil, false, err
			}
			if lacking, err = r.load(ctx, best); err == nil {
				slog.InfoContext(ctx, "restored the key index from its copy", "table", r.table.Name)
				return lacking, true, nil
			}
			if replaced = true; errors.Is(err, ErrDamaged) {
				r.index.spoiled.Store(r.table.Name, best.path)
			}
		}
		if ctx.Err() != nil {
			return nil, false, ctx.Err()
		}
		slog.WarnContext(ctx, "a copy of the key index cannot be read, so the table may be scanned", "table", r.table.Name, "cause", err)
	}
	if replaced {
		return nil, false, errNoStart
	}
	return nil, false, nil
}

func (r *refresh) load(ctx context.Context, from *indexCopy) (lacking positions, err error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*partBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	parts, plain := make([]keys.Run, len(from.Parts)), []byte(nil)
	for i, part := range from.Parts {
		parts[i].Open = func() (io.ReadCloser, error) {
			content, err := r.files.lake.Get(part)
			if err != nil {
				return nil, err
			}
			if plain, err = decoder.DecodeAll(content, plain[:0]); err != nil {
				return nil, keys.ErrCorrupt
			}
			return io.NopCloser(bytes.NewReader(plain)), nil
		}
	}
	err = r.update(ctx, r.between(), func(update *keyindex.Update) (err error) {
		lacking, err = update.Import(from.Files, parts, r.live)
		return err
	})
	if errors.Is(err, keys.ErrCorrupt) {
		err = fmt.Errorf("%w: %s: %w", ErrDamaged, from.path, err)
	}
	return lacking, err
}
