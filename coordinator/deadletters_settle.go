package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// LetterChoice says which open dead letters to replay or discard. Without IDs and a Table, that is all.
type LetterChoice struct {
	// Pipeline may be empty if the file has only one.
	Pipeline string
	// IDs need only be the start of one each.
	IDs   []string
	Table cdc.TableName
}

// Settlement is what became of chosen dead letters.
type Settlement struct {
	Pipeline string `json:"pipeline"`
	lineage.Settlement
	// Waiting says why the rest is not done yet. It will be, without another request.
	Waiting string `json:"waiting,omitempty"`
	// Open counts all of the pipeline's letters that are open afterwards.
	Open int64 `json:"open"`
}

// DiscardDeadLetters gives letters up, in one checkpoint. They stay in their table. It needs no node.
func DiscardDeadLetters(ctx context.Context, config *Config, choice LetterChoice) (Settlement, error) {
	r, order, err := openLetters(ctx, config, choice)
	if err != nil {
		return Settlement{}, err
	}
	defer r.close()
	done, err := r.order(ctx, cdc.Discard, "", order)
	if err != nil {
		return Settlement{}, err
	}
	return r.settlement(*done.Settlement, "")
}

// ReplayDeadLetters has the running version take letters again, and waits until what it makes of them is committed. While the
// pipeline is not being read it leaves the request for later, as it does when ctx ends. progress, which may be nil, is told of each step.
func ReplayDeadLetters(ctx context.Context, config *Config, choice LetterChoice, progress func(lineage.Settlement)) (Settlement, error) {
	r, order, err := openLetters(ctx, config, choice)
	if err != nil {
		return Settlement{}, err
	}
	defer r.close()
	request, err := mailbox.Open(r.lake, r.inFile.Name).Place(cdc.Replay, "", order)
	if err != nil {
		return Settlement{}, err
	}
	sofar := lineage.Settlement{Request: request.ID, Fates: map[cdc.Fate]int64{}}
	for ; ctx.Err() == nil; pause(ctx, waitPoll) {
		// In this order, since an owner that has ended has committed all that it will.
		running, err := r.log.Head().OwnerRuns(r.lake)
		owner := r.log.Head().Owner
		if err = errors.Join(err, r.reload(ctx)); err != nil && ctx.Err() == nil {
			return Settlement{}, err
		} else if err != nil {
			break
		}
		if number, served := r.register.Served[request.ID]; served {
			return r.awaitReplayed(ctx, number)
		}
		refused, problem, err := worker.FetchAnswer(r.lake, r.inFile.Name, request.ID)
		head := r.log.Head()
		if now := head.Settlement; now != nil && now.Request == request.ID && !maps.Equal(now.Fates, sofar.Fates) {
			if sofar = *now; progress != nil {
				progress(sofar)
			}
		}
		switch {
		case refused:
			return Settlement{}, &cdc.Problem{Cause: "the replay has stopped: " + problem, Remedy: "what it had committed stands, so run it again", Permanent: true}
		case err != nil:
			return Settlement{}, err
		case head.Pause != nil:
			return r.settlement(sofar, "the pipeline is paused, so the replay waits for `weir pipeline resume`")
		case !running && head.Owner == owner:
			return r.settlement(sofar, "no node runs the pipeline, so the replay waits for the next `weir run`")
		}
	}
	return Settlement{}, &cdc.Problem{Cause: "stopped waiting, and the replay goes on", Remedy: "`weir dlq list` shows what is left", Err: ctx.Err()}
}

// awaitReplayed returns what a replay came to. Its rows were committed and published before its last checkpoint.
func (r *record) awaitReplayed(ctx context.Context, number uint64) (Settlement, error) {
	done, err := r.log.At(ctx, number)
	if err != nil {
		return Settlement{}, err
	}
	return r.settlement(*done.Settlement, "")
}

func (r *record) settlement(done lineage.Settlement, waiting string) (Settlement, error) {
	incidents, err := r.log.Incidents()
	return Settlement{Pipeline: r.inFile.Name, Settlement: done, Waiting: waiting, Open: incidents.OpenLetters()}, err
}

// openLetters opens the record, and completes the ids of a choice.
func openLetters(ctx context.Context, config *Config, choice LetterChoice) (*record, mailbox.Order, error) {
	r, err := openRecord(ctx, config, choice.Pipeline)
	if err != nil {
		return nil, mailbox.Order{}, err
	}
	order := mailbox.Order{Letters: letters.Selection{Table: choice.Table}}
	if order.Letters.IDs, err = r.completeIDs(ctx, choice.IDs); err == nil {
		err = r.checkLettersOf(ctx, choice.Table)
	}
	if err != nil {
		r.close()
	}
	return r, order, err
}

// checkLettersOf refuses a name that is neither a table's nor that of any open letter.
func (r *record) checkLettersOf(ctx context.Context, table cdc.TableName) error {
	incidents, err := r.log.Incidents()
	if err != nil || table == (cdc.TableName{}) || slices.ContainsFunc(incidents.Letters, func(c lineage.LetterCount) bool { return c.Table == table }) {
		return err
	}
	status, err := worker.Observe(ctx, r.lake, r.inFile.Name)
	if err == nil {
		_, err = pipelineOf([]PipelineStatus{status}, table)
	}
	return err
}

func (r *record) completeIDs(ctx context.Context, starts []string) (ids []string, err error) {
	if len(starts) == 0 {
		return nil, nil
	}
	whole, lengths := map[string]string{}, map[int]bool{}
	for _, start := range starts {
		whole[strings.ToLower(start)], lengths[len(start)] = "", true
	}
	if err := r.eachLetter(ctx, time.Time{}, func(row letters.Row) error {
		for length := range lengths {
			start := row.ID[:min(length, len(row.ID))]
			if id, asked := whole[start]; asked && id == "" && start != "" {
				whole[strings.Clone(start)] = strings.Clone(row.ID)
			} else if id != "" && id != row.ID {
				return severalLetters(start)
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for _, start := range starts {
		if ids = append(ids, whole[strings.ToLower(start)]); ids[len(ids)-1] == "" {
			return nil, noLetter(start)
		}
	}
	return ids, nil
}

func noLetter(id string) error {
	return &cdc.Problem{Cause: fmt.Sprintf("there is no dead letter %q", id), Remedy: "`weir dlq list` lists them", Permanent: true}
}

func severalLetters(id string) error {
	return &cdc.Problem{Cause: fmt.Sprintf("the ids of several dead letters start with %q", id), Remedy: "give more of it", Permanent: true}
}
