package coordinator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

func parsePipelineWith(t *testing.T, keys string) (Pipeline, error) {
	const file = "lake: {warehouse: ./lake}\npipelines:\n  - name: shop\n    source: {mysql: 'mysql://weir@db', tables: ['*.*']}\n"
	config, err := loader{lookup: func(string) (string, bool) { return "", false }, withSources: true, folder: t.TempDir()}.parse([]byte(file + keys))
	if err != nil {
		return Pipeline{}, err
	}
	return config.Pipelines[0], nil
}

func TestMaintenanceIsOnByDefault(t *testing.T) {
	pipeline, err := parsePipelineWith(t, "")
	require.NoError(t, err)
	const day = 24 * time.Hour
	assert.Equal(t, worker.Maintenance{
		Enabled: true, CPUShare: 0.25, BytesPerSecond: 32 << 20, SnapshotRetention: 7 * day, FullHistory: 30 * time.Minute,
		JournalRetention: day, JournalLimit: 7 * day, OrphanAge: 3 * day,
	}, pipeline.Maintenance.forWorker())

	pipeline, err = parsePipelineWith(t, "    maintenance: {enabled: false, snapshot_retention: 1m, journal_retention: 240h}\n")
	require.NoError(t, err)
	m := pipeline.Maintenance
	assert.Equal(t, []any{false, time.Minute, 10 * day}, []any{m.Enabled, m.FullHistory, m.JournalLimit})
}

func TestStorageSettingsThatAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"maintenance: {budget: {cpu_percent: 0}}":                 "cpu_percent is out of range",
		"maintenance: {orphan_age: 1m}":                           "orphan_age is so short",
		"maintenance: {journal_limit: 1h, journal_retention: 2h}": "journal_limit is shorter",
		"maintenance: {full_history: 2h, snapshot_retention: 1h}": "full_history is longer",
		"tables: [{match: a.b, format_version: 4}]":               "format_version is 4",
		"tables: [{match: a.b, partiton_by: [c]}]":                `the nearest known key is "partition_by"`,
	} {
		_, err := parsePipelineWith(t, "    "+keys+"\n")
		assert.ErrorContains(t, err, "line 5: ")
		assert.ErrorContains(t, err, want)
	}
}

func TestStorageSettingsFollowInto(t *testing.T) {
	pipeline, err := parsePipelineWith(t, `    tables:
      - {match: "*.*", publish_interval: 1m, sort_by: [id], properties: {a: "1", b: "1"}}
      - {match: "shard_*.orders", into: shop.all_orders, partition_by: [day(at)], properties: {b: "2"}}
      - {match: "eu.*", into: "europe.*"}
      - {match: eu.users, sort_by: [], format_version: 3}
`)
	require.NoError(t, err)
	settings, err := pipeline.settings()
	require.NoError(t, err)
	common := map[string]string{"a": "1", "b": "1"}
	for name, want := range map[string]lake.Layout{
		"shop.all_orders": {PartitionBy: []string{"day(at)"}, SortBy: []string{"id"}, Properties: map[string]string{"a": "1", "b": "2"}},
		"europe.users":    {SortBy: []string{}, FormatVersion: 3, Properties: common},
		"europe.orders":   {SortBy: []string{"id"}, Properties: common},
		"shop.users":      {SortBy: []string{"id"}, Properties: common},
	} {
		table, err := cdc.ParseTableName(name)
		require.NoError(t, err)
		assert.Equal(t, want, settings(table).Layout, name)
		assert.Equal(t, time.Minute, settings(table).PublishInterval, name)
	}
}
