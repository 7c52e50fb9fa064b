package learn

import (
	"slices"

	"github.com/weir/weir/contracts/internal/envelope"
	"github.com/weir/weir/contracts/internal/sketch"
)

var format = envelope.Format{Kind: "baseline", Version: 1}

// Encode is the inverse of [Decode].
func (b *Baseline) Encode() ([]byte, error) { return format.Seal(b) }

// Decode refuses what is damaged, or of another format version.
func Decode(encoded []byte) (*Baseline, error) {
	b := &Baseline{}
	if err := format.Open(encoded, b, b.sound); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Baseline) sound() bool {
	return len(b.Columns) <= sketch.MaxColumns && len(b.Relations) <= maxRelations &&
		!slices.ContainsFunc(b.Columns, func(c *column) bool { return c.Class > sketch.Opaque || len(c.History) > historyWindows }) &&
		!slices.ContainsFunc(b.Relations, func(r *relation) bool { return r.Kind > ordered || len(r.Columns) < 2 })
}
