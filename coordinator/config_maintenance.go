package coordinator

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
)

const (
	defaultCPUPercent        = 25
	defaultMiBPerSecond      = 32
	defaultSnapshotRetention = 7 * 24 * time.Hour
	defaultJournalRetention  = 24 * time.Hour
	defaultJournalLimit      = 7 * 24 * time.Hour
	defaultOrphanAge         = 3 * 24 * time.Hour
	// Another engine's files have to outlive its longest job.
	minOrphanAge = time.Hour
	// Each commit writes the whole list of a table's snapshots again.
	defaultFullHistoryCommits = 360
)

// Maintenance is a pipeline's `maintenance` section.
type Maintenance struct {
	// Enabled is true by default. Without it files and snapshots pile up, unless another tool sees to them.
	Enabled bool   `yaml:"enabled"`
	Budget  Budget `yaml:"budget"`
	// SnapshotRetention is how long a table's history is kept, thinned out. The default is 168h.
	SnapshotRetention time.Duration `yaml:"snapshot_retention"`
	// FullHistory is how long every snapshot is kept. It has to outlast a query, and another engine's
	// compaction. The default is 360 commit intervals, but from 5m to 1h. Each commit costs more with it.
	FullHistory time.Duration `yaml:"full_history"`
	// JournalRetention is how long changes stay in the journal. The default is 24h.
	JournalRetention time.Duration `yaml:"journal_retention"`
	// JournalLimit is how long a paused or held table can keep them there. The default is 168h, or JournalRetention if that is more.
	JournalLimit time.Duration `yaml:"journal_limit"`
	// OrphanAge is how old a file in a table's folder must be to count as left behind. The default is 72h.
	OrphanAge time.Duration `yaml:"orphan_age"`
}

// Budget is what a pipeline's maintenance may use on average. With too little it falls behind.
type Budget struct {
	// CPUPercent is of one CPU. The default is 25.
	CPUPercent int `yaml:"cpu_percent"`
	// MiBPerSecond is of the files that it rewrites. The default is 32.
	MiBPerSecond int `yaml:"mib_per_second"`
}

func settleMaintenance(pipeline *Pipeline, written strictyaml.Value) error {
	m := &pipeline.Maintenance
	m.Enabled = m.Enabled || written.Field("enabled").Written == nil
	m.SnapshotRetention, m.OrphanAge = cmp.Or(m.SnapshotRetention, defaultSnapshotRetention), cmp.Or(m.OrphanAge, defaultOrphanAge)
	m.FullHistory = cmp.Or(m.FullHistory, min(max(defaultFullHistoryCommits*pipeline.CommitInterval, 5*time.Minute), time.Hour, m.SnapshotRetention))
	m.JournalRetention = cmp.Or(m.JournalRetention, min(defaultJournalRetention, cmp.Or(m.JournalLimit, defaultJournalLimit)))
	m.JournalLimit = cmp.Or(m.JournalLimit, max(defaultJournalLimit, m.JournalRetention))
	for _, limit := range []struct {
		key            string
		value          *int
		standard, most int
	}{{"cpu_percent", &m.Budget.CPUPercent, defaultCPUPercent, 100}, {"mib_per_second", &m.Budget.MiBPerSecond, defaultMiBPerSecond, 1 << 20}} {
		if given := written.Field("budget").Field(limit.key); given.Written == nil {
			*limit.value = limit.standard
		} else if *limit.value < 1 || *limit.value > limit.most {
			return given.Refuse(limit.key+" is out of range", fmt.Sprintf("write a number from 1 to %d", limit.most))
		}
	}
	switch {
	case m.FullHistory > m.SnapshotRetention:
		return written.Field("full_history").Refuse("full_history is longer than snapshot_retention", "lower it, or raise snapshot_retention")
	case m.JournalLimit < m.JournalRetention:
		return written.Field("journal_limit").Refuse("journal_limit is shorter than journal_retention", "raise it, or lower journal_retention")
	case m.OrphanAge < minOrphanAge:
		return written.Field("orphan_age").Refuse("orphan_age is so short that files could go just before they are committed", "write 1h or more")
	}
	return nil
}

func (m Maintenance) forWorker() worker.Maintenance {
	return worker.Maintenance{
		Enabled: m.Enabled, CPUShare: float64(m.Budget.CPUPercent) / 100, BytesPerSecond: int64(m.Budget.MiBPerSecond) << 20,
		SnapshotRetention: m.SnapshotRetention, FullHistory: m.FullHistory,
		JournalRetention: m.JournalRetention, JournalLimit: m.JournalLimit, OrphanAge: m.OrphanAge,
	}
}
