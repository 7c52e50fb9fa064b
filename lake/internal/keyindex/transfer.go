package keyindex

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/keys"
)

// placeSize is that of the suffix which keeps the entries of one key apart.
const placeSize = 8

// View is a table's entries as they were at one moment. It may be used while the table is updated.
type View struct {
	table    *Table
	snapshot *pebble.Snapshot
}

// View returns one, which the caller closes.
func (x *Index) View(name cdc.TableName) (*View, error) {
	snapshot := x.db.NewSnapshot()
	table, err := x.table(snapshot, stampKey(name))
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	return &View{table, snapshot}, nil
}

// Close releases the view.
func (v *View) Close() { _ = v.snapshot.Close() } // It was only read.

// Stamp returns what the entries describe.
func (v *View) Stamp() Stamp { return v.table.Stamp() }

// Files returns the locations of the data files, in the order that [View.Export] counts them in.
func (v *View) Files() ([]string, error) {
	files, err := v.table.Files()
	return inOrder(files), err
}

func inOrder(files map[string]uint32) []string {
	return slices.SortedFunc(maps.Keys(files), func(a, b string) int { return cmp.Compare(files[a], files[b]) })
}

// Export visits the entries of the live rows by key, each with its file's number in the high half of Row.
func (v *View) Export(sharing keys.Sharing, live Rows, visit func(keys.Entry) error) error {
	files, err := v.table.Files()
	if err != nil {
		return err
	}
	type exported struct {
		checklist
		base uint64
	}
	all, byID := newCensus(live), make(map[uint32]exported, len(files))
	for number, location := range inOrder(files) {
		byID[files[location]] = exported{all.file(location), uint64(number) << 32}
	}
	u, err := v.table.NewUpdate(sharing)
	if err != nil {
		return err
	}
	defer u.Close()
	return v.table.index.explain(u.each(func(row place) error {
		file, key := byID[uint32(row>>32)], u.entries.Key()[u.prefixLen:]
		if !file.tick(uint32(row)) {
			return nil
		}
		if sharing != keys.Unique {
			key = key[:len(key)-placeSize]
		}
		return visit(keys.Entry{Key: key, Row: file.base | uint64(uint32(row))})
	}))
}

// Import is an update that gives an empty table the entries of an export which are of live rows.
// Each part goes on where the last ended. It returns the live rows that have none, which must not be changed.
func (u *Update) Import(files []string, parts []keys.Run, live Rows) (lacking Rows, err error) {
	all, lists, bases := newCensus(live), make([]checklist, len(files)), make([]uint64, len(files))
	for i, location := range files {
		if live[location] != nil {
			lists[i], bases[i] = all.file(location), u.AddFile(location)
		}
	}
	add := func(entry *keys.Entry) error {
		file, position := entry.Row>>32, uint32(entry.Row)
		if file >= uint64(len(files)) {
			return keys.ErrCorrupt
		} else if !lists[file].tick(position) {
			return nil
		}
		row := bases[file] | uint64(position)
		if u.key = append(u.key[:u.prefixLen], entry.Key...); u.sharing != keys.Unique {
			u.key = binary.BigEndian.AppendUint64(u.key, row)
		}
		return u.out.set(u.key, u.encode(row))
	}
	for _, part := range u.out.interruptible(parts) {
		if err := keys.Merge([]keys.Run{part}, u.table.index.Scratch(), add); err != nil {
			return nil, u.table.index.explain(err)
		}
	}
	return all.lacking(), u.table.index.explain(u.out.finish())
}
