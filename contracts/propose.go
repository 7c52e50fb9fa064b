package contracts

import (
	"github.com/weir/weir/contracts/internal/llm"
	"github.com/weir/weir/contracts/internal/llm/mapping"
)

// ProposerConfig names a model behind an OpenAI-compatible chat endpoint, its limits, and whether it may see values.
type ProposerConfig = llm.Config

// Proposer has a language model write the steps that give changed records their old shape. Its Propose returns
// only steps that keep each record one row, give the expected schema on every waiting record, and meet the contract.
// It holds the cache, the rate limit and the circuit breaker, so keep one for each endpoint.
type Proposer = mapping.Proposer

// MappingRequest is the expected schema, the waiting records, and the check of a result against the contract.
type MappingRequest = mapping.Request

// MappingProposal is the steps and their cautions, with a Record for the log and a Private part for the journal.
type MappingProposal = mapping.Proposal

// MappingRound is one answer of the model, and what became of it.
type MappingRound = mapping.Round

// After either of these the last good contract stays in force.
var (
	// ErrModelUnavailable says that the model failed, was too slow, or is held back by a limit or the circuit breaker.
	ErrModelUnavailable = llm.ErrUnavailable
	// ErrNoMapping says that the model knew no mapping, or that its answer and the repair of it were refused.
	ErrNoMapping = mapping.ErrNoMapping
)

// NewProposer checks the settings, and opens no connection.
func NewProposer(config ProposerConfig) (*Proposer, error) { return mapping.New(config) }
