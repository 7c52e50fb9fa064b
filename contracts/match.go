package contracts

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/embed"
	"github.com/weir/weir/contracts/internal/match"
	"github.com/weir/weir/contracts/internal/sample"
)

// MatchOptions say how columns are matched. The zero value uses names and values, and no network.
type MatchOptions struct {
	// Model is an embedding model that also compares what names mean: a folder, or OWNER/NAME[@REVISION]
	// on Hugging Face, which is downloaded unless it is in the cache. It costs its size in memory.
	Model string
	// Downloading, if set, is called before each file of the model is fetched.
	Downloading func(file string)
}

// IsModelName reports whether text is OWNER/NAME[@REVISION].
func IsModelName(text string) bool { return embed.IsName(text) }

// Matching says what became of a table's columns. One that kept its name and its meaning is not in it.
type Matching struct {
	// Renames has each old and each new column at most once. They take effect together, so two names may swap.
	Renames []Rename `json:"renames"`
	Added   []string `json:"added"`
	Dropped []string `json:"dropped"`
	// Notes say what was left out of the comparison.
	Notes []string `json:"notes"`
}

// Rename is a proposal that the column From is now called To. A nested field goes by its dotted path.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Confidence, from 0 to 1, ranks proposals. It is not a measured probability.
	Confidence float64 `json:"confidence"`
	// Auto says that the rename is sure enough to be applied unasked.
	Auto bool `json:"auto"`
	// Evidence gives the reasons for and against, in clauses that hold no value of a row.
	Evidence []string `json:"evidence"`
}

// MatchSamples compares two files of CSV, JSON Lines or Parquet, from before and after a change of one table.
func MatchSamples(ctx context.Context, oldPath, newPath string, options MatchOptions) (*Matching, error) {
	var notes []string
	var profiles [2]match.Profile
	for i, path := range []string{oldPath, newPath} {
		rows, err := sample.Read(ctx, path)
		if err != nil {
			return nil, err
		}
		if err := profiles[i].Add(rows.Batch); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, note := range rows.Notes {
			notes = append(notes, path+": "+note)
		}
	}
	return options.compare(ctx, &profiles[0], &profiles[1], notes)
}

// MatchRows is [MatchSamples] for the after images of two batches.
func MatchRows(ctx context.Context, old, fresh *cdc.Batch, options MatchOptions) (*Matching, error) {
	var before, after match.Profile
	if err := cmp.Or(before.Add(old), after.Add(fresh)); err != nil {
		return nil, err
	}
	return options.compare(ctx, &before, &after, nil)
}

func (o MatchOptions) compare(ctx context.Context, old, fresh *match.Profile, notes []string) (*Matching, error) {
	m := &Matching{Renames: []Rename{}, Added: []string{}, Dropped: []string{}, Notes: append([]string{}, notes...)}
	model, err := o.loadModel(ctx)
	if err != nil {
		return nil, err
	}
	if model == nil {
		m.Notes = append(m.Notes, "no embedding model was given, so only names and values were compared")
	}
	result, err := match.Match(ctx, old, fresh, model)
	if err != nil {
		return nil, err
	}
	for _, r := range result.Renames {
		m.Renames = append(m.Renames, Rename{r.From, r.To, r.Confidence, r.Sure, r.Evidence})
	}
	m.Added, m.Dropped = append(m.Added, result.Added...), append(m.Dropped, result.Dropped...)
	return m, nil
}

// loadModel returns nil if none is asked for.
func (o MatchOptions) loadModel(ctx context.Context) (match.Embedder, error) {
	if o.Model == "" {
		return nil, nil
	}
	if o.Downloading == nil {
		o.Downloading = func(string) {}
	}
	folder, err := embed.Find(ctx, o.Model, o.Downloading)
	if err != nil {
		return nil, err
	}
	return embed.Load(folder)
}
