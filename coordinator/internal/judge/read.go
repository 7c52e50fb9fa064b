package judge

import (
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

// Baseline is a table's learned contract as it was last saved.
type Baseline struct {
	// State is "warming up", "unapproved", "learning" or "pinned".
	State string `json:"state"`
	// Rows counts those that have been learned from, and WarmupRows those that the warm-up still needs.
	Rows       int64     `json:"rows"`
	WarmupRows int64     `json:"warmup_rows,omitempty"`
	LastRow    time.Time `json:"last_row"`
	// Versions is oldest first.
	Versions []Version `json:"versions"`
	// Findings are those of the latest window.
	Findings []contracts.Finding `json:"findings"`
	contracts.Description
}

// Baselines reads those of some tables, and leaves out a table that has none. The error is lake.ErrDamaged if a later checkpoint has replaced one.
func Baselines(in *lake.Lake, list lake.File, schemas map[cdc.TableName]*cdc.Schema) (map[cdc.TableName]*Baseline, error) {
	entries, err := readList(in, list)
	if err != nil {
		return nil, err
	}
	baselines := map[cdc.TableName]*Baseline{}
	for table, e := range entries {
		if schemas[table] == nil {
			continue
		}
		r, err := readRecord(in, e.Record)
		if err != nil {
			return nil, err
		}
		b := &Baseline{
			State: r.state(), Rows: r.Rows, WarmupRows: r.baseline.WarmupRows(), LastRow: e.LastRow, Versions: []Version{},
			Findings: append([]contracts.Finding{}, r.Findings...), Description: r.baseline.Describe(schemas[table]),
		}
		for _, version := range r.Versions {
			b.Versions = append(b.Versions, version.Version)
		}
		baselines[table] = b
	}
	return baselines, nil
}

func (r *record) state() string {
	switch {
	case !r.Warm:
		return "warming up"
	case !r.Approved:
		return "unapproved"
	case r.Pinned:
		return "pinned"
	}
	return "learning"
}
