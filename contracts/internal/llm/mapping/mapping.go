// Package mapping has a language model write the steps that give changed records their old shape.
//
// # What an answer may be
//
// At most 32 steps of rename, drop, cast, scale, parse_json, parse_time, flatten and compute. So there is no filter,
// route or explode, and each record stays one row of its table. There is no default, and an expression has to read a
// column and has no condition, comparison, coalesce, list or map, so null stays null. Whatever else may lose data
// or bring in a constant is named in [Proposal.Cautions].
//
// # What the model sees
//
// Names and types. A name is replaced by a stand-in unless it is made of words, is no text in the waiting records,
// and is either a column of the expected schema or a field that most waiting records fill, and at least three.
// That hides the keys of an object that is really a map. It cannot hide a plain word that is data and yet is a
// column of the table, or a key in most records. A map's keys, defaults, the table's name, the contract's
// findings and the texts of errors about real names are never sent.
//
// With send_values it also gets five records, and the names behind the stand-ins. Whatever it says may then repeat them.
//
// # What the wiring has to do
//
//   - Call [Proposer.Propose] off the path of the rows: it may take several of the configured timeouts.
//   - On any error keep the last good contract, and leave the records waiting.
//   - Write [Proposal.Record] to the log and [Proposal.Private] to the journal, also after an error.
//     Keep the steps too, so that a replay does not ask again.
//   - Have a person review a proposal with cautions, whatever the autonomy level. With send_values the constants
//     and new names in its steps may come from the samples.
//   - Match the steps' output to the expected columns by name. No step orders columns or gives out field ids.
//   - Pass records from which concealed columns are gone or masked already. Add to the expected schema the new
//     columns that are to stay, or the steps have to drop them.
//   - Count the key among the secrets that a pipeline's spec leaves out, and lend it to no version with another url.
package mapping

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts/internal/llm"
)

const (
	recordFormat = 1
	// rounds are the question and one repair.
	rounds = 2
)

// ErrNoMapping is in the [cdc.Problem] of a request to which no usable steps were found.
var ErrNoMapping = errors.New("no mapping was found")

// Request describes records that do not fit their table.
type Request struct {
	Expected *cdc.Schema
	// Waiting has the records and their schema. The steps are tried on all of its images.
	Waiting *cdc.Batch
	// Check judges the mapped records, which have the expected schema, and must not learn from them. It returns the
	// columns or rules that break the contract; the model is told only of those that are names of expected columns.
	// Its error says that it could not judge.
	Check func(ctx context.Context, mapped *cdc.Batch) (broken []string, err error)
}

// Proposal is a mapping that has passed every check. Beside an error it has only Record and Private.
type Proposal struct {
	Steps []steps.Step
	// Cautions say where the steps may lose data or rest on the model's guess.
	Cautions []string
	Record   Record
	// Private is nil unless values were sent.
	Private *Private
}

// Record is what was asked and answered, without any value.
type Record struct {
	Format       int       `json:"format"`
	Model        string    `json:"model"`
	Instructions string    `json:"instructions"`
	Examples     []Example `json:"examples"`
	Prompt       string    `json:"prompt"`
	// Rounds lack their Answer and Fault if values were sent.
	Rounds []Round `json:"rounds"`
}

// Round is one question's answer, and what became of it.
type Round struct {
	Answer  string `json:"answer,omitempty"`
	Cached  bool   `json:"cached,omitempty"`
	Outcome string `json:"outcome"`
	// Fault is what was wrong, as a next round is told it.
	Fault string `json:"fault,omitempty"`
}

// Private is the part of a record that may hold values.
type Private struct {
	Format int `json:"format"`
	// Samples followed the prompt, on a line of their own.
	Samples string  `json:"samples"`
	Rounds  []Round `json:"rounds"`
}

// Proposer is safe for concurrent use.
type Proposer struct {
	client     *llm.Client
	model      string
	sendValues bool
}

// New opens no connection.
func New(config llm.Config) (*Proposer, error) {
	client, err := llm.New(config)
	if err != nil {
		return nil, err
	}
	return &Proposer{client, config.Model, config.SendValues}, nil
}

// Propose fails with [ErrNoMapping], [llm.ErrUnavailable], or the error of the context or the check.
// An answer from the cache is checked like a new one.
func (p *Proposer) Propose(ctx context.Context, request Request) (Proposal, error) {
	if !request.complete() {
		return Proposal{}, errors.New("a mapping needs an expected schema, waiting records with theirs, and a check")
	}
	rows := shownRows(request.Waiting)
	t := trial{Request: request, mask: newMask(request.Expected, request.Waiting.Schema, rows)}
	t.incoming, t.wanted = t.mask.schema(request.Waiting.Schema), t.mask.schema(request.Expected)
	prompt := describe(t.incoming, t.wanted)
	if len(prompt) > maxSchemaBytes {
		return Proposal{}, noMapping("the schemas are too large to show to a model")
	}
	proposal := Proposal{Record: Record{Format: recordFormat, Model: p.model, Instructions: instructions, Examples: examples(), Prompt: prompt}}
	if p.sendValues {
		proposal.Private = &Private{Format: recordFormat, Samples: samples(t.mask, t.incoming, rows)}
		prompt += "\n" + proposal.Private.Samples
	}
	chat := proposal.Record.opening(prompt)
	for round := 1; ; round++ {
		answer, err := p.client.Ask(ctx, llm.Question{Messages: chat, Schema: json.RawMessage(answerSchema)})
		if err != nil {
			proposal.note(Round{Outcome: unanswered})
			return proposal, err
		}
		v, err := t.judge(ctx, answer)
		if err != nil {
			v.outcome = unjudged
		}
		proposal.note(Round{answer.Text, answer.Cached, v.outcome, v.fault})
		switch {
		case err != nil || v.outcome == accepted:
			proposal.Steps, proposal.Cautions = v.steps, v.cautions
			return proposal, err
		case v.outcome == declined || round == rounds:
			return proposal, noMapping(v.outcome)
		}
		chat = append(chat, llm.Message{Role: "assistant", Content: answer.Text}, llm.Message{Role: "user", Content: repair(v.fault)})
	}
}

func (r Request) complete() bool {
	if r.Expected == nil || r.Check == nil || r.Waiting == nil || r.Waiting.Schema == nil {
		return false
	}
	images := []cdc.Images{r.Waiting.After, r.Waiting.Before}
	return images[0].Len()+images[1].Len() > 0 &&
		!slices.ContainsFunc(images, func(im cdc.Images) bool { return im.Len() > 0 && len(im.Columns) != len(r.Waiting.Schema.Columns) })
}

func (p *Proposal) note(round Round) {
	if p.Private != nil {
		p.Private.Rounds = append(p.Private.Rounds, round)
		round.Answer, round.Fault = "", ""
	}
	p.Record.Rounds = append(p.Record.Rounds, round)
}

func noMapping(why string) error {
	return &cdc.Problem{Cause: "no mapping came of the language model: " + why, Remedy: "write the steps in the table's rule", Err: ErrNoMapping}
}
