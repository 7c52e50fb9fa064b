package match

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sample"
)

var long = flag.Bool("long", false, "run the long tests too")

// TestRealTables compares consecutive stretches of the CSV files in $WEIR_DATA/tables, as a stream would bring them.
// The new name says nothing, so only the values can.
func TestRealTables(t *testing.T) {
	if !*long || os.Getenv("WEIR_DATA") == "" {
		t.Skip("it needs -long and WEIR_DATA")
	}
	paths, err := filepath.Glob(filepath.Join(os.Getenv("WEIR_DATA"), "tables", "*.csv"))
	require.NoError(t, err)
	var renames, decoys outcomes
	for _, path := range paths {
		table, err := sample.Read(t.Context(), path)
		require.NoError(t, err)
		middle := table.After.Len() / 2
		old, fresh := stretchOf(t, table.Batch, max(0, middle-500), middle), stretchOf(t, table.Batch, middle, min(middle+500, 2*middle))
		for gone := range old.columns {
			for come := range fresh.columns {
				result, err := Match(t.Context(), lacking(old, come, gone), lacking(renamed(fresh, come), gone, come), nil)
				require.NoError(t, err)
				counts := &decoys
				if gone == come {
					counts = &renames
				}
				counts.add(result, old.columns[gone].name)
			}
		}
	}
	t.Logf("renames: %+v\ndecoys: %+v", renames, decoys)
	require.Positive(t, decoys.all)
	assert.GreaterOrEqual(t, 100*renames.proposed, 80*renames.all)
	assert.LessOrEqual(t, 100*decoys.sure, decoys.all)
}

type outcomes struct{ all, proposed, sure int }

const unrelatedName = "zzqx"

func (o *outcomes) add(result Result, from string) {
	o.all++
	for _, rename := range result.Renames {
		if rename.From == from && rename.To == unrelatedName {
			if o.proposed++; rename.Sure {
				o.sure++
			}
		}
	}
}

func stretchOf(t *testing.T, table *cdc.Batch, first, end int) *Profile {
	stretch := &cdc.Batch{Schema: table.Schema}
	for _, values := range table.After.Columns {
		stretch.After.Columns = append(stretch.After.Columns, array.NewSlice(values, int64(first), int64(end)))
	}
	var p Profile
	require.NoError(t, p.Add(stretch))
	return &p
}

func renamed(p *Profile, place int) *Profile {
	changed := &Profile{p.seen, p.arrivals, slices.Clone(p.columns)}
	changed.columns[place].name = unrelatedName
	return changed
}

// lacking leaves a column out, unless it is the one to keep.
func lacking(p *Profile, place, keep int) *Profile {
	if place == keep {
		return p
	}
	return &Profile{p.seen, p.arrivals, slices.Delete(slices.Clone(p.columns), place, place+1)}
}
