package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

// Review is an open question to a person about a table.
type Review struct {
	worker.Review
	Pipeline string        `json:"pipeline"`
	Table    cdc.TableName `json:"table"`
	// Answer is set while one waits for the pipeline's worker.
	Answer cdc.RequestKind `json:"answer,omitempty"`
}

// Reviews returns the open reviews of a pipeline or, with "", of each, oldest first.
func Reviews(ctx context.Context, config *Config, pipeline string) ([]Review, error) {
	warehouse, pipelines, err := observeLake(ctx, config, pipeline)
	if errors.Is(err, lake.ErrNoLake) {
		return []Review{}, nil
	} else if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	return openReviews(warehouse, pipelines)
}

func openReviews(warehouse *lake.Lake, pipelines []PipelineStatus) ([]Review, error) {
	reviews := []Review{}
	for _, pipeline := range pipelines {
		answers, err := waitingAnswers(mailbox.Open(warehouse, pipeline.Name))
		if err != nil {
			return nil, err
		}
		for _, table := range pipeline.Tables {
			for _, review := range table.Reviews {
				reviews = append(reviews, Review{Review: review, Pipeline: pipeline.Name, Table: table.Name, Answer: answers[review.ID]})
			}
		}
	}
	slices.SortStableFunc(reviews, func(a, b Review) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return reviews, nil
}

func waitingAnswers(box mailbox.Box) (map[string]cdc.RequestKind, error) {
	ids, err := box.Waiting()
	if err != nil {
		return nil, err
	}
	answers := map[string]cdc.RequestKind{}
	for _, id := range slices.Backward(ids) {
		switch letter, err := box.Read(id); {
		case err == nil && letter.Review != "":
			answers[letter.Review] = letter.Kind
		case err != nil && !errors.Is(err, mailbox.ErrBad) && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return answers, nil
}

func pickReview(reviews []Review, id string) (Review, error) {
	reviews = slices.DeleteFunc(reviews, func(r Review) bool { return r.ID != id })
	switch {
	case len(reviews) == 0:
		return Review{}, &cdc.Problem{
			Cause:  fmt.Sprintf("there is no open review %q", id),
			Remedy: "it may have been closed, or replaced by a later one; see `weir review list`", Permanent: true,
		}
	case slices.ContainsFunc(reviews, func(r Review) bool { return r.Pipeline != reviews[0].Pipeline }):
		return Review{}, &cdc.Problem{Cause: "several pipelines have a review " + id, Remedy: "choose one with --pipeline", Permanent: true}
	}
	return reviews[0], nil
}
