// Package heal finds the step that gives a stream's changed records their old shape.
//
// It compares rows from before the change with rows from after it, and keeps nothing between two looks.
// Columns that a rule conceals are left out of both before anything sees them.
package heal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts"
)

// Case is one change of a table's records.
type Case struct {
	// Old and New are rows as they come to the table's own steps. New has all of Old's columns.
	Old, New *cdc.Batch
	// Lacking has the dotted paths for whose absence the new records are quarantined. It is empty if they are rows already.
	Lacking []string
	// Key has the names of the key's columns.
	Key []string
	// Conceals reports whether a rule hides a column, and Declined whether a person has turned a move down.
	Conceals func(column string) bool
	Declined func(steps.Move) bool

	// lingering are optional fields that the newest rows still have, and so may just belong to another kind of record.
	lingering []string
}

// Cure is a step, with sentences that hold no value of a row.
type Cure struct {
	Step               steps.Step
	Summary            string
	Evidence, Cautions []string
}

// Sure reports whether it may be applied unasked.
func (c *Cure) Sure() bool { return c != nil && len(c.Cautions) == 0 }

// Matcher is [contracts.MatchRows] under some options.
type Matcher func(ctx context.Context, old, fresh *cdc.Batch) (*contracts.Matching, error)

// Match returns nil if no new field is likely to be one that has gone.
func (c Case) Match(ctx context.Context, match Matcher) (*Cure, error) {
	old, fresh := c.filled(c.Old), c.filled(c.New)
	twins := old.twins(fresh)
	old = old.without(func(name string) bool { return twins[name] != "" })
	if !slices.ContainsFunc(old.names(), fresh.lacks) || !slices.ContainsFunc(fresh.names(), old.lacks) {
		return nil, nil
	}
	matching, err := match(ctx, old.batch(), fresh.batch())
	if err != nil {
		return nil, err
	}
	cure, left := &Cure{Step: steps.Step{Moved: map[string]string{}}}, map[string]contracts.Rename{}
	for _, rename := range matching.Renames {
		left[rename.From] = rename
	}
	for _, head := range slices.DeleteFunc(old.names(), func(name string) bool { return !fresh.lacks(name) }) {
		if chain := takeChain(left, head); len(chain) > 0 && old.lacks(chain[len(chain)-1].To) && c.wants(chain) {
			if cure.add(chain, twins); slices.Contains(c.lingering, head) {
				cure.Cautions = append(cure.Cautions, head+" still comes, so the two may belong to different kinds of record")
			}
		}
	}
	if len(cure.Step.Moved) == 0 || len(c.Lacking) > 0 && len(c.stillLacking(cure.Step)) == len(c.Lacking) {
		return nil, nil
	}
	for _, from := range slices.Sorted(maps.Keys(left)) {
		cure.Cautions = append(cure.Cautions, fmt.Sprintf("%s seems to hold what %s held, which this does not put right", left[from].To, from))
	}
	cure.Evidence = append(cure.Evidence, matching.Notes...)
	return c.tried(ctx, cure)
}

// takeChain follows the renames from a name that has gone, through those that survive with another meaning.
func takeChain(renames map[string]contracts.Rename, head string) (chain []contracts.Rename) {
	for link, more := renames[head]; more; link, more = renames[link.To] {
		chain = append(chain, link)
		delete(renames, link.From)
	}
	return chain
}

// wants keeps a guess about an optional field from holding up the records that wait for another.
func (c Case) wants(chain []contracts.Rename) bool {
	head := chain[0].From
	return !c.Declined(steps.Move{Old: []string{head}, New: []string{chain[len(chain)-1].To}}) &&
		(len(c.Lacking) == 0 || len(chain) > 1 || chain[0].Auto || slices.Contains(c.Lacking, head))
}

func (c *Cure) add(chain []contracts.Rename, twins map[string]string) {
	for _, link := range chain {
		c.Step.Moved[link.From] = link.To
		if c.Summary != "" {
			c.Summary += ", "
		} else {
			c.Summary = "take "
		}
		c.Summary += link.From + " from " + link.To
		c.Evidence = append(c.Evidence, fmt.Sprintf("%s is now %s, with a confidence of %.2f: %s", link.From, link.To, link.Confidence, strings.Join(link.Evidence, "; ")))
		if !link.Auto {
			c.Cautions = append(c.Cautions, fmt.Sprintf("it is not sure that %s is %s", link.To, link.From))
		}
		if twins[link.To] != "" {
			c.Cautions = append(c.Cautions, fmt.Sprintf("%s has come beside %s with the same values, and its own column goes", link.To, twins[link.To]))
		}
	}
}

func (c Case) stillLacking(step steps.Step) []string {
	moves := steps.Moves([]steps.Step{step})
	return slices.DeleteFunc(slices.Clone(c.Lacking), func(path string) bool {
		return slices.ContainsFunc(moves, func(move steps.Move) bool {
			return slices.ContainsFunc(move.Old, func(old string) bool { return within(path, old) || within(old, path) })
		})
	})
}

func within(path, outer string) bool { return strings.HasPrefix(path+".", outer+".") }

// tried returns nil for a step that most of the new rows fail.
func (c Case) tried(ctx context.Context, cure *Cure) (*Cure, error) {
	for _, path := range c.stillLacking(cure.Step) {
		cure.Cautions = append(cure.Cautions, fmt.Sprintf("nothing takes the place of %s; name it under the stream's `optional` if it may go", path))
	}
	for _, rows := range []*cdc.Batch{c.New, c.Old} {
		_, failures, err := Apply(ctx, []steps.Step{cure.Step}, rows)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil || 2*len(failures) > rows.After.Len():
			return nil, nil //nolint:nilerr // A step that does not fit is no cure.
		case len(failures) > 0:
			cure.Cautions = append(cure.Cautions, fmt.Sprintf("%d of %d rows that were tried would be dead letters: %s", len(failures), rows.After.Len(), failures[0].Reason))
		}
	}
	cure.Evidence = append(cure.Evidence, fmt.Sprintf("%d old rows were compared with %d new ones", c.Old.After.Len(), c.New.After.Len()))
	return cure, nil
}
