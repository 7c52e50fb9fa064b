package lake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

const (
	defaultTargetBytes = 128 << 20
	minTargetBytes     = 1 << 10
	maxTargetBytes     = 2 << 30
)

// Layout says how a table's rows are arranged in files. It changes no row. The
// zero value is an unpartitioned, unsorted table of format v2.
type Layout struct {
	// PartitionBy holds terms such as "region", "day(created_at)", "bucket(16, id)" and
	// "truncate(4, name)". Each commit writes a file for each partition that it touches.
	PartitionBy []string `yaml:"partition_by,omitempty" json:"partition_by,omitempty"`
	// SortBy holds terms such as "created_at desc". Compaction sorts by them.
	SortBy []string `yaml:"sort_by,omitempty" json:"sort_by,omitempty"`
	// TargetFileSize is the size that compaction aims at, such as "256MiB". The default is 128MiB.
	TargetFileSize string `yaml:"target_file_size,omitempty" json:"target_file_size,omitempty"`
	// Properties are set on the table, and removed from it when they are removed here.
	Properties map[string]string `yaml:"properties,omitempty" json:"properties,omitempty"`
	// FormatVersion is 2, the default, or 3, which fewer engines read. A table is upgraded, and never downgraded.
	FormatVersion int `yaml:"format_version,omitempty" json:"format_version,omitempty"`
}

// Validate reports what is wrong with a layout whatever the table's columns are.
func (y Layout) Validate() error {
	const forms = "write a column, or year, month, day or hour(column), or bucket or truncate(16, column); put an odd name in backticks"
	var partitions []layout.Term
	for _, text := range y.PartitionBy {
		term, err := layout.ParsePartition(text)
		if err != nil {
			return badLayout(fmt.Sprintf("partition_by has %q: %v", text, err), forms)
		}
		if slices.ContainsFunc(partitions, term.Repeats) {
			return badLayout(fmt.Sprintf("partition_by has %q, which repeats an earlier term", text), "keep the finer one")
		}
		partitions = append(partitions, term)
	}
	for _, text := range y.SortBy {
		if _, err := layout.ParseSort(text); err != nil {
			return badLayout(fmt.Sprintf("sort_by has %q: %v", text, err), forms+"; asc or desc, and nulls first or last, may follow")
		}
	}
	if _, ok := y.targetBytes(); !ok {
		return badLayout(fmt.Sprintf("target_file_size is %q", y.TargetFileSize), "write a size from 1KiB to 2GiB, such as 256MiB")
	}
	if v := y.FormatVersion; v != 0 && v != snapshot.FormatVersion && v != snapshot.VectorVersion {
		return badLayout(fmt.Sprintf("format_version is %d", v), "write 2 or 3")
	}
	for _, key := range slices.Sorted(maps.Keys(y.Properties)) {
		if remedy := reservedProperty(key); remedy != "" {
			return badLayout(fmt.Sprintf("the table property %q cannot be set", key), remedy)
		}
	}
	return nil
}

// Fits reports a term that would pause a new table of some columns.
func (y Layout) Fits(name cdc.TableName, schema *cdc.Schema) error {
	b := binder{table: &catalog.Table{Name: name}, columns: tableColumns(schema), now: appliedLayout{Sources: map[string]int{}}}
	_, partitions := b.bind(context.Background(), "partition_by", y.PartitionBy, layout.ParsePartition)
	_, sorting := b.bind(context.Background(), "sort_by", y.SortBy, layout.ParseSort)
	return cmp.Or(partitions, sorting)
}

func badLayout(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true, Err: ErrRefused}
}

func (y Layout) targetBytes() (bytes int64, ok bool) {
	if y.TargetFileSize == "" {
		return defaultTargetBytes, true
	}
	digits := strings.TrimRight(y.TargetFileSize, "KMGikB ")
	units := map[string]int64{"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9}
	count, err := strconv.ParseUint(digits, 10, 32)
	bytes = int64(count) * units[strings.TrimSpace(y.TargetFileSize[len(digits):])]
	return bytes, err == nil && minTargetBytes <= bytes && bytes <= maxTargetBytes
}

// reservedProperty returns what to do instead of setting a property, or nothing if it may be set.
func reservedProperty(key string) (remedy string) {
	hasPrefix := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	switch key {
	case table.PropertyFormatVersion:
		return "use format_version"
	case table.WriteTargetFileSizeBytesKey:
		return "use target_file_size"
	case "", "uuid", "snapshot-count", "current-schema", "default-partition-spec", "default-sort-order", "metadata_location", "previous_metadata_location", "table_type":
		return "leave it out: catalogs reserve it"
	case "write.format.default", "write.delete.format.default":
		return "leave it out: Weir reads only Parquet, also after another engine's compaction"
	case "write.data.path", "write.metadata.path", "write.folder-storage.path", "write.object-storage.path", "write.location-provider.impl":
		return "leave it out: Weir looks after the files in the table's own folder"
	case table.MetadataDeleteAfterCommitEnabledKey, "schema.name-mapping.default":
		return "leave it out: Weir depends on it"
	}
	switch {
	case hasPrefix("weir."):
		return "choose a name that does not start with weir."
	case hasPrefix("current-snapshot-"):
		return "leave it out: catalogs reserve it"
	case hasPrefix("encryption."):
		return "use the store's server-side encryption"
	}
	return ""
}

// TakesDefaults reports whether the layout's format has a place for a [cdc.Column.Default].
func (y Layout) TakesDefaults() bool { return y.FormatVersion >= snapshot.VectorVersion }
