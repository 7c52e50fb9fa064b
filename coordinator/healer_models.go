package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/heal"
)

const (
	// embeddingPatience bounds a match with the model, and so its download.
	embeddingPatience = 2 * time.Minute
	// embeddingRest is how long a model that has failed is left out.
	embeddingRest = 15 * time.Minute
)

// match does without an embedding model that fails, and always notes whether one was used.
func (v *visit) match(ctx context.Context, old, fresh *cdc.Batch) (*contracts.Matching, error) {
	model := v.running.Contracts.EmbeddingModel
	if model != "" && (model != v.failedModel || time.Since(v.failedAt) >= embeddingRest) {
		bounded, cancel := context.WithTimeout(ctx, embeddingPatience)
		defer cancel()
		matching, err := contracts.MatchRows(bounded, old, fresh, contracts.MatchOptions{Model: model, Downloading: func(file string) {
			v.logger.InfoContext(ctx, "downloading the embedding model", "file", file)
		}})
		if err == nil {
			matching.Notes = append(matching.Notes, fmt.Sprintf("the embedding model %v compared what the names mean", v.running.written.Field("contracts").Field("embedding_model").Written))
		}
		if err == nil || ctx.Err() != nil {
			return matching, err
		}
		v.failedModel, v.failedAt = model, time.Now()
		v.logger.WarnContext(ctx, "renames are matched without the embedding model", "problem", err.Error())
	}
	matching, err := contracts.MatchRows(ctx, old, fresh, contracts.MatchOptions{})
	if err == nil && model != "" {
		matching.Notes = []string{"the embedding model could not be used, so only names and values were compared"}
	}
	return matching, err
}

// ask has the language model map a case beside all else, unless its last mapping still waits for review.
func (v *visit) ask(ctx context.Context, c heal.Case) {
	p, config := v.patients[v.table], *v.running.Contracts.LLM
	if open, isOpen := v.openProposal(); p.asking || v.ordered != nil || isOpen && byModel(open) {
		return
	}
	if v.model == nil || config != v.modelConfig {
		v.model, _ = contracts.NewProposer(config) // It has been validated.
		v.modelConfig = config
	}
	p.asking = true
	model := v.model
	v.asking.Go(func() {
		cure, exchange, err := c.Ask(ctx, model)
		v.mu.Lock()
		defer v.mu.Unlock()
		if p.asking = false; ctx.Err() != nil {
			return
		}
		v.logExchange(exchange, err)
		if cure != nil {
			err = v.offerMapping(ctx, c, cure)
		}
		if err != nil {
			p.failed = true
			v.say(ctx, v.table, slog.LevelWarn, "the language model has given no mapping, and is asked again later", err.Error())
		}
	})
}

// offerMapping goes by the log as it is after the wait.
func (v *visit) offerMapping(ctx context.Context, c heal.Case, cure *heal.Cure) error {
	now, err := v.newVisit(v.latest.Load(), v.table)
	if err != nil {
		return err
	}
	if now == nil || now.log.Head().Version != v.log.Head().Version || len(now.drifts) == 0 || v.ordered != nil {
		v.patients[v.table].failed = true // The answer is in the cache for the next look.
		return nil
	}
	latest, err := now.newCase()
	if c.Declined = latest.Declined; err != nil || !c.Askable() {
		return err
	}
	return now.offerCure(ctx, cure, func(p *Proposal) { p.ReplayLetters = true })
}

// logExchange leaves out what came from the cache, and a failure like the last.
func (v *visit) logExchange(exchange contracts.MappingProposal, failure error) {
	rounds, p := exchange.Record.Rounds, v.patients[v.table]
	if len(rounds) == 0 || !slices.ContainsFunc(rounds, func(round contracts.MappingRound) bool { return !round.Cached }) || failure != nil && p.unanswered {
		return
	}
	p.unanswered = failure != nil
	decision := cdc.Decision{Kind: cdc.ModelAsked, Table: v.table, Cause: fmt.Sprintf("%s was asked for a mapping: %s", exchange.Record.Model, rounds[len(rounds)-1].Outcome)}
	decision.Exchange, _ = json.Marshal(exchange.Record) // They are strings.
	if exchange.Private != nil {
		decision.Review = "asked-" + uuid.NewString()[:8]
		decision.Details, _ = json.Marshal(exchange.Private)
	}
	v.task.worker.Load().Note(decision)
}
