package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// DeadLetter is a record that a step failed on.
type DeadLetter struct {
	ID       string `json:"id"`
	Pipeline string `json:"pipeline"`
	// Table is the one that it was on its way to, before any step.
	Table  string `json:"table"`
	Stage  string `json:"stage"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Record is the row as the steps were given it.
	Record     json.RawMessage `json:"record"`
	Version    string          `json:"version"`
	Checkpoint uint64          `json:"checkpoint"`
	Position   string          `json:"position,omitempty"`
	SourceTime time.Time       `json:"source_time,omitzero"`
}

// DeadLetterOptions narrow [DeadLetters]. The zero value of each but Limit lets all pass.
type DeadLetterOptions struct {
	Pipeline string
	Table    cdc.TableName
	// Version and ID need only be the start of one.
	Version, ID string
	// Since goes by when a letter was committed.
	Since time.Time
	Limit int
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
		if err := r.eachLetter(ctx, options.Since, found.add); err != nil {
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
	letters, _, err := DeadLetters(ctx, config, DeadLetterOptions{Pipeline: pipeline, ID: id, Limit: enoughToTell})
	switch {
	case err != nil:
		return DeadLetter{}, err
	case len(letters) == 0 || id == "":
		return DeadLetter{}, &cdc.Problem{Cause: fmt.Sprintf("there is no dead letter %q", id), Remedy: "`weir dlq list` lists them", Permanent: true}
	case slices.ContainsFunc(letters, func(other DeadLetter) bool { return other.ID != letters[0].ID }):
		return DeadLetter{}, &cdc.Problem{Cause: fmt.Sprintf("the ids of several dead letters start with %q", id), Remedy: "give more of it", Permanent: true}
	}
	return letters[0], nil
}

// newestLetters holds at most twice the limit.
type newestLetters struct {
	options DeadLetterOptions
	letters []DeadLetter
	total   int64
}

func (n *newestLetters) add(letter DeadLetter) {
	wanted := n.options
	if wanted.Table != (cdc.TableName{}) && letter.Table != wanted.Table.String() ||
		!strings.HasPrefix(letter.Version, strings.ToLower(wanted.Version)) || !strings.HasPrefix(letter.ID, strings.ToLower(wanted.ID)) {
		return
	}
	n.total++
	if n.letters = append(n.letters, letter); len(n.letters)/2 >= wanted.Limit {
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
