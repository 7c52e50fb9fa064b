package mapping

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts/internal/llm"
)

const maxFaultBytes = 1 << 10

// The outcomes of a round. They quote nothing.
const (
	accepted    = "accepted"
	unanswered  = "there was no answer"
	unjudged    = "the answer could not be checked"
	declined    = "the model knows no mapping"
	malformed   = "the answer is not a list of allowed steps"
	illTyped    = "the steps do not fit the waiting records' types"
	wrongSchema = "the steps do not give the expected schema"
	failsRows   = "the steps fail on waiting records"
	breaksKey   = "the steps do not keep the key"
	breaksRules = "the result breaks the contract"
)

// verdict is what became of an answer.
type verdict struct {
	outcome string
	// fault is for the model, and so is made only of what it has seen or said, fixed words and the numbers of steps.
	fault    string
	steps    []steps.Step
	cautions []string
}

// trial judges the answers to one request.
type trial struct {
	Request
	mask *mask
	// incoming and wanted are the schemas as the model sees them.
	incoming, wanted *cdc.Schema
}

func refuse(outcome, fault string) verdict {
	return verdict{outcome: outcome, fault: strings.ToValidUTF8(fault[:min(len(fault), maxFaultBytes)], "")}
}

// judge binds the steps to the masked schema first, since a type error quotes names.
func (t *trial) judge(ctx context.Context, answer llm.Answer) (verdict, error) {
	if answer.Cut {
		return refuse(malformed, "the answer is too long"), nil
	}
	masked, err := parse(answer.Text)
	if err != nil {
		return refuse(malformed, err.Error()), nil
	}
	if len(masked) == 0 {
		return verdict{outcome: declined}, nil
	}
	plan, err := steps.Bind(masked, t.incoming, nil)
	if err != nil {
		return refuse(illTyped, err.Error()), nil
	}
	if _, differences := arrange(plan, t.wanted); differences != nil {
		return refuse(wrongSchema, strings.Join(differences, "; ")), nil
	}
	return t.try(ctx, t.mask.reveal(masked))
}

func (t *trial) try(ctx context.Context, revealed []steps.Step) (verdict, error) {
	const clash = "the steps do not work with the names behind the stand-ins"
	plan, err := steps.Bind(revealed, t.Waiting.Schema, nil)
	if err != nil {
		return refuse(illTyped, clash), nil
	}
	places, differences := arrange(plan, t.Expected)
	if differences != nil {
		return refuse(wrongSchema, clash), nil
	}
	if fault := t.keyFault(plan, places); fault != "" {
		return refuse(breaksKey, fault), nil
	}
	mapped := *t.Waiting
	mapped.Schema = t.Expected
	for _, images := range []*cdc.Images{&mapped.After, &mapped.Before} {
		if images.Len() == 0 {
			*images = cdc.Images{}
			continue
		}
		result, err := plan.Apply(ctx, whole(*images, t.Waiting.Schema))
		if err != nil {
			return verdict{}, err
		}
		if len(result.Failures) > 0 {
			return refuse(failsRows, t.rowFault(result.Failures[0])), nil
		}
		images.Columns = make([]arrow.Array, len(places))
		for i, place := range places {
			images.Columns[i] = result.Columns[place]
		}
	}
	broken, err := t.Check(ctx, &mapped)
	if err != nil {
		return verdict{}, fmt.Errorf("check a mapping against the contract: %w", err)
	}
	if len(broken) > 0 {
		return refuse(breaksRules, t.contractFault(broken)), nil
	}
	cautions := stepCautions(revealed)
	return verdict{outcome: accepted, steps: revealed, cautions: append(cautions, t.resultCautions(plan, places, &mapped, len(cautions) > 0)...)}, nil
}

// arrange returns the place in the plan of each of the schema's columns, or else how the two differ.
func arrange(plan *steps.Plan, schema *cdc.Schema) (places []int, differences []string) {
	for _, want := range schema.Columns {
		place := slices.IndexFunc(plan.Columns, func(c steps.Column) bool { return c.Name == want.Name })
		if places = append(places, place); place < 0 {
			differences = append(differences, fmt.Sprintf("the result lacks %q", want.Name))
		} else if got := plan.Columns[place].Type; got.String() != want.Type.String() {
			differences = append(differences, fmt.Sprintf("%q is %s, and has to be %s", want.Name, got, want.Type))
		}
	}
	for place, c := range plan.Columns {
		if !slices.Contains(places, place) {
			differences = append(differences, fmt.Sprintf("%q is left over", c.Name))
		}
	}
	return places, differences
}

// keyFault keeps a source's key the key, or else an update would replace another row.
func (t *trial) keyFault(plan *steps.Plan, places []int) string {
	if len(t.Expected.Key) == 0 || len(t.Waiting.Schema.Key) == 0 {
		return ""
	}
	var from []int
	for _, id := range t.Expected.Key {
		from = append(from, plan.Columns[places[t.Expected.Index(id)]].From)
	}
	if slices.Equal(slices.Sorted(slices.Values(from)), slices.Sorted(slices.Values(t.Waiting.Schema.Key))) {
		return ""
	}
	names := func(masked *cdc.Schema, key []int) (names []string) {
		for _, id := range key {
			names = append(names, masked.Columns[masked.Index(id)].Name)
		}
		return names
	}
	return fmt.Sprintf("the key %q has to become the key %q", names(t.incoming, t.Waiting.Schema.Key), names(t.wanted, t.Expected.Key))
}

// rowFault gives the reason only if no name is hidden: it holds no value, but may name a field.
func (t *trial) rowFault(failure steps.Failure) string {
	fault := fmt.Sprintf("step %d fails on a record", failure.Step+1)
	if len(t.mask.names) == 0 {
		fault += fmt.Sprintf(", in %q: %s", failure.Column, failure.Reason)
	}
	return fault
}

func (t *trial) contractFault(broken []string) string {
	fault := breaksRules
	for i, c := range t.Expected.Columns {
		if slices.Contains(broken, c.Name) {
			fault += fmt.Sprintf("; %q has wrong values", t.wanted.Columns[i].Name)
		}
	}
	return fault
}

// whole puts nulls in place of the columns that before images may lack.
func whole(images cdc.Images, schema *cdc.Schema) []arrow.Array {
	columns := slices.Clone(images.Columns)
	for i, column := range columns {
		if column == nil {
			columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, schema.Columns[i].Type.Arrow(), images.Len())
		}
	}
	return columns
}
