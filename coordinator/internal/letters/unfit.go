package letters

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Why a letter is not given to the source at all.
const (
	keyless  = "its table has deletes and no key, so it cannot be told whether the row was deleted since"
	replaced = "a column of its table has been masked or retyped since; apply the version with --reprocess"
)

// screen finds the letters that no source could take safely. It is given them in the order of their checkpoints.
type screen struct {
	view    View
	journal *lineage.Journal
	// schemas are those before the steps, at checkpoint.
	checkpoint uint64
	schemas    map[cdc.TableName]*cdc.Schema
}

// unfit returns why a letter has to stay open, or "".
func (s *screen) unfit(ctx context.Context, entry Entry) (string, error) {
	now := s.view.Tables[entry.Table].Schema
	switch {
	case now == nil:
		return "", nil
	case len(now.Key) == 0 && !now.AppendOnly:
		return keyless, nil
	case !cdc.IsStep(entry.Stage) || entry.Checkpoint < s.view.Log.Head().Kept.Journal:
		return "", nil
	}
	if entry.Checkpoint != s.checkpoint {
		at, err := s.view.Log.At(ctx, entry.Checkpoint)
		if err == nil {
			s.schemas, err = s.journal.InputSchemas(at)
		}
		if s.checkpoint = entry.Checkpoint; err != nil {
			return "", err
		}
	}
	// A step's letter does not pass the rules again, and finds its columns by name.
	if then := s.schemas[entry.Table]; then != nil && slices.ContainsFunc(then.Columns, func(old cdc.Column) bool {
		return now.Index(old.ID) < 0 && keyIn(now, []string{old.Name}) != nil
	}) {
		return replaced, nil
	}
	return "", nil
}
