package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
)

// DeadLetter is a record that could not be made a row.
type DeadLetter struct {
	ID       string `json:"id"`
	Pipeline string `json:"pipeline"`
	// Table is the one that it was on its way to, before any step. It is empty if that is not known.
	Table  string `json:"table"`
	Stage  string `json:"stage"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Record is the row after masking, or null. Key and Value are a stream's own bytes, unless the rules conceal any column.
	Record json.RawMessage `json:"record"`
	Key    []byte          `json:"original_key,omitempty"`
	Value  []byte          `json:"original_value,omitempty"`
	// Outcome is set once it is settled.
	Outcome    cdc.Fate  `json:"outcome,omitempty"`
	Version    string    `json:"version"`
	Checkpoint uint64    `json:"checkpoint"`
	Position   string    `json:"position,omitempty"`
	SourceTime time.Time `json:"source_time,omitzero"`
}

// DeadLetterOptions narrow [DeadLetters]. The zero value of each but Limit and Settled lets all pass.
type DeadLetterOptions struct {
	Pipeline string
	Table    cdc.TableName
	// Version and ID need only be the start of one.
	Version, ID string
	// Since goes by when a letter was committed.
	Since time.Time
	Limit int
	// Settled adds those that were replayed or discarded.
	Settled bool
}

// DeadLetters returns the newest letters first, and how many there are in all. It only reads the lake.
func DeadLetters(ctx context.Context, config *Config, options DeadLetterOptions) (newest []DeadLetter, total int64, err error) {
	chosen, err := config.choose(options.Pipeline)
	if err != nil {
		return nil, 0, err
	}
	found := newestLetters{options: options, letters: []DeadLetter{}}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if errors.Is(err, lake.ErrNoLake) {
		return found.letters, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer warehouse.Close()
	for _, pipeline := range chosen {
		r := &record{config: config, inFile: pipeline, lake: warehouse}
		if err := r.eachLetter(ctx, options.Since, func(row letters.Row) error {
			found.add(pipeline.Name, row)
			return nil
		}); err != nil {
			return nil, 0, inPipeline(pipeline.Name, err)
		}
		if options.Version != "" && len(chosen) == 1 && found.total == 0 {
			if _, err := findVersion(r.register, options.Version); err != nil {
				return nil, 0, err
			}
		}
	}
	found.trim()
	return found.letters, found.total, nil
}

// FindDeadLetter returns the letter whose id starts so. Where several versions have made it, that is the newest.
func FindDeadLetter(ctx context.Context, config *Config, pipeline, id string) (DeadLetter, error) {
	const enoughToTell = 100
	found, _, err := DeadLetters(ctx, config, DeadLetterOptions{Pipeline: pipeline, ID: id, Limit: enoughToTell, Settled: true})
	switch {
	case err != nil:
		return DeadLetter{}, err
	case len(found) == 0 || id == "":
		return DeadLetter{}, noLetter(id)
	case slices.ContainsFunc(found, func(other DeadLetter) bool { return other.ID != found[0].ID }):
		return DeadLetter{}, severalLetters(id)
	case slices.ContainsFunc(found, func(other DeadLetter) bool { return other.Pipeline != found[0].Pipeline }):
		return DeadLetter{}, &cdc.Problem{Cause: "several pipelines have a dead letter " + found[0].ID, Remedy: "choose one with --pipeline", Permanent: true}
	}
	return found[0], nil
}

// newestLetters holds at most twice the limit.
type newestLetters struct {
	options DeadLetterOptions
	letters []DeadLetter
	total   int64
}

func (n *newestLetters) add(pipeline string, letter letters.Row) {
	wanted := n.options
	if wanted.Table != (cdc.TableName{}) && letter.Table != wanted.Table || letter.Outcome != "" && !wanted.Settled ||
		!strings.HasPrefix(letter.Version, strings.ToLower(wanted.Version)) || !strings.HasPrefix(letter.ID, strings.ToLower(wanted.ID)) {
		return
	}
	n.total++
	if n.letters = append(n.letters, deadLetterOf(pipeline, letter)); len(n.letters)/2 >= wanted.Limit {
		n.trim()
	}
}

// trim goes by the source's time first, which is all that letters of different pipelines share.
func (n *newestLetters) trim() {
	slices.SortFunc(n.letters, func(a, b DeadLetter) int {
		return cmp.Or(b.SourceTime.Compare(a.SourceTime), cmp.Compare(b.Checkpoint, a.Checkpoint), strings.Compare(a.ID, b.ID))
	})
	n.letters = n.letters[:min(len(n.letters), max(n.options.Limit, 0))]
}
