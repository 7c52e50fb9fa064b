package lake_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

// copiedRig has a table of 1,000 rows, which counts as large, and a copy of its index.
func copiedRig(t *testing.T) *rig {
	r := newRig(t)
	r.index = r.newDisk()
	r.publish(r.upserts(1, simple(), numbered(0, 1000, "a")...))
	require.True(t, r.copyIndex(lake.IndexCopying{}).Made)
	return r
}

func (r *rig) newDisk() *lake.Index { return newIndex(r.t).Scale(500, 8) }

func TestANewNodeReadsOnlyWhatTheCopyLacks(t *testing.T) {
	r, schema := copiedRig(t), simple()
	r.publish(r.change(2, schema, append(removals(schema, "0|a"), inserts(rows(schema, "1|b", "2|b")...)...)...))
	r.expireAllBut()
	r.index = r.newDisk()
	assert.EqualValues(t, 2, r.rowsRead(func() { r.publish(r.upserts(3, schema, "0|c", "1|c", "3|c")) }))
	r.expect(schema, append(numbered(4, 1000, "a"), "0|c", "1|c", "2|b", "3|c")...)
	r.checkFiles()

	require.NoError(t, r.index.Forget(r.name))
	assert.EqualValues(t, 1005, r.rowsRead(func() { r.publish(r.change(4, schema)) }), "a repair goes by the table alone")
}

func TestAnIndexThatIsFarBehindGivesWayToTheCopy(t *testing.T) {
	r, schema := copiedRig(t), simple()
	behind := r.newDisk()
	r.warm(behind)
	r.publish(r.upserts(2, schema, numbered(100, 1000, "b")...))
	require.True(t, r.copyIndex(lake.IndexCopying{}).Made)
	assert.Zero(t, r.rowsRead(func() { r.warm(behind) }))
	assert.Equal(t, r.inspect(r.index), r.inspect(behind))
}

func TestACopyOfSeveralPartsIsPaced(t *testing.T) {
	t.Parallel()
	r, schema, lines := newRig(t), simple(), []string(nil)
	schema.Key = []int{colID, colTag}
	for id := range 1000 {
		lines = append(lines, fmt.Sprint(id, "|", strings.Repeat("k", 9000)))
	}
	r.index = r.newDisk()
	r.publish(r.upserts(1, schema, lines...))
	paced, restored := 0, r.newDisk()
	r.copyIndex(lake.IndexCopying{Pace: func(int64) error { paced++; return nil }})
	assert.Equal(t, []int{4, 4}, []int{paced, len(r.copyFiles("*.zst"))})
	assert.Zero(t, r.rowsRead(func() { r.warm(restored) }))
	assert.Equal(t, r.inspect(r.index), r.inspect(restored))
}

func TestASpoiledCopyCostsAScanAndIsMadeAgain(t *testing.T) {
	flip := func(path string) error {
		content, err := os.ReadFile(path)
		content[len(content)/2]++
		require.NoError(t, err)
		return os.WriteFile(path, content, 0o600)
	}
	later := func(path string) error {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Remove(path))
		content = []byte(strings.Replace(string(content), `"format":1`, `"format":2`, 1))
		return os.WriteFile(filepath.Join(filepath.Dir(path), fmt.Sprintf("%x.json", sha256.Sum256(content))), content, 0o600)
	}
	for i, c := range []struct {
		pattern string
		spoil   func(string) error
	}{{"*.zst", flip}, {"*.zst", os.Remove}, {"*.json", flip}, {"*.json", os.Remove}, {"*.json", later}} {
		r := copiedRig(t)
		require.NoError(t, c.spoil(r.copyFiles(c.pattern)[0]))
		r.index = r.newDisk()
		assert.EqualValues(t, 1000, r.rowsRead(func() { r.publish(r.upserts(2, simple(), "0|b")) }), i)
		r.expect(simple(), append(numbered(1, 1000, "a"), "0|b")...)
		assert.True(t, r.copyIndex(lake.IndexCopying{}).Made, i)
		assert.Len(t, r.copyFiles("*"), 2, i)
		assert.Zero(t, r.rowsRead(func() { r.warm(r.newDisk()) }), i)
	}
}

func TestACopyIsMadeAgainOnlyWhenThatIsWorthIt(t *testing.T) {
	r, schema, late := copiedRig(t), simple(), lake.IndexCopying{Before: time.Now().Add(time.Hour)}
	assert.Zero(t, r.copyIndex(late), "the table is as it was")
	r.publish(r.upserts(2, schema, numbered(0, 200, "b")...))
	assert.Zero(t, r.copyIndex(lake.IndexCopying{}))
	r.publish(r.upserts(3, schema, numbered(200, 300, "b")...))
	assert.True(t, r.copyIndex(lake.IndexCopying{}).Made)
	r.publish(r.change(4, schema, removals(schema, "1|b")...))
	assert.True(t, r.copyIndex(late).Made, "it holds the key of a deleted row")
	assert.Len(t, r.copyFiles("*"), 2)
}

func TestNoCopyOutlivesItsRows(t *testing.T) {
	schema := simple()
	for name, change := range map[string]func(*rig){
		"read again, as under a new mask": func(r *rig) { r.publish(resetting(r.upserts(2, schema, numbered(1000, 2000, "a")...))) },
		"another key":                     func(r *rig) { r.publish(r.change(2, keyless())) },
		"small":                           func(r *rig) { r.publish(r.change(2, schema, removals(schema, numbered(0, 600, "a")...)...)) },
		"dropped": func(r *rig) {
			_, tables, _ := r.outside()
			require.NoError(t, tables.Drop(t.Context(), r.name))
		},
	} {
		r := copiedRig(t)
		change(r)
		r.index = r.newDisk()
		assert.True(t, r.copyIndex(lake.IndexCopying{}).None, name)
		assert.Empty(t, r.copyFiles("*"), name)
	}
}

func TestASmallTableHasNoCopyAndCostsNoListing(t *testing.T) {
	r := newRig(t)
	r.publish(r.upserts(1, simple(), numbered(0, 1000, "a")...))
	require.Equal(t, lake.IndexCopied{None: true}, r.copyIndex(lake.IndexCopying{}))
	r.intercept(func(operation, _ string, do func() error) error {
		assert.NotEqual(t, "walk", operation)
		return do()
	})
	r.copyIndex(lake.IndexCopying{None: true})
	r.warm(newIndex(t))
}

func TestFailedCopiesLeaveNothingForGood(t *testing.T) {
	r := copiedRig(t)
	for operation, failed := int64(0), true; failed; operation++ {
		r.publish(r.upserts(uint64(2+operation), simple(), numbered(0, 400, "b")...))
		failed = r.failing(operation, true, func() error {
			_, err := r.CopyIndex(t.Context(), r.index, r.name, "p", lake.IndexCopying{Confirm: func() error { return nil }})
			return err
		})
		r.copyIndex(lake.IndexCopying{})
		require.Len(t, r.copyFiles("*"), 2)
		require.Zero(t, r.rowsRead(func() { r.warm(r.newDisk()) }))
	}
}

func TestOnlyTheOwnerRemovesCopies(t *testing.T) {
	r, fenced := copiedRig(t), func() error { return errInjected }
	r.name.Name = "gone"
	r.publish(r.upserts(1, simple(), numbered(0, 1000, "a")...))
	r.copyIndex(lake.IndexCopying{})
	_, tables, _ := r.outside()
	require.NoError(t, tables.Drop(t.Context(), r.name))

	_, err := r.CopyIndex(t.Context(), r.index, r.name, "p", lake.IndexCopying{Confirm: fenced})
	assert.ErrorIs(t, err, errInjected)
	_, err = r.RemoveStrayIndexCopies(t.Context(), "p", fenced)
	assert.ErrorIs(t, err, errInjected)
	require.Len(t, r.copyFiles("*"), 4)

	removed, err := r.RemoveStrayIndexCopies(t.Context(), "p", func() error { return nil })
	require.NoError(t, err)
	assert.EqualValues(t, 2, removed.Files)
	r.name.Name = "orders"
	assert.Zero(t, r.rowsRead(func() { r.warm(r.newDisk()) }))
}

func TestARepairEndsTheCopyThatWasMadeOfTheDoubtedIndex(t *testing.T) {
	r := copiedRig(t)
	doubted := r.copyFiles("*")
	require.NoError(t, r.index.Forget(r.name))
	r.publish(r.upserts(2, simple(), "0|b"))
	assert.True(t, r.copyIndex(lake.IndexCopying{}).Made)
	for _, file := range doubted {
		assert.NoFileExists(t, file)
	}
	assert.Zero(t, r.copyIndex(lake.IndexCopying{}), "the new one stays")
}
