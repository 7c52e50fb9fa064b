package mailbox

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const format = 1

// Letter is a request as it is stored.
type Letter struct {
	Format int `json:"format"`
	lineage.Request
	KeySchema *cdc.Schema  `json:"key_schema,omitempty"`
	Keys      lake.Segment `json:"keys,omitzero"`
}

func parse(id string, content []byte) (Letter, error) {
	var letter Letter
	err := json.Unmarshal(content, &letter)
	fault := letter.fault(id)
	if err != nil && (letter.Format == 0 || letter.Format == format) {
		fault = "it is not the JSON of a request"
	}
	if fault != "" {
		return Letter{}, fmt.Errorf("%w: %s", ErrBad, fault)
	}
	return letter, nil
}

// fault says what is wrong with the letter, if anything.
func (l Letter) fault(id string) string {
	closesReview := l.Kind == cdc.Approve || l.Kind == cdc.Reject
	switch {
	case l.Format != format:
		return fmt.Sprintf("it has format %d, and this release of Weir reads %d", l.Format, format)
	case l.ID != id || id == "":
		return "its id is not its file's name"
	case !closesReview && !slices.Contains([]cdc.RequestKind{cdc.Reread, cdc.Repair, cdc.Compact, cdc.Publish}, l.Kind):
		return "it is of no known kind"
	case closesReview && l.Review == "":
		return "it names no review"
	case !closesReview && l.Table == (cdc.TableName{}):
		return "it names no table"
	case l.KeySchema != nil && slices.ContainsFunc(l.KeySchema.Columns, unknownType):
		return "its keys have a column of no known type"
	case l.KeySchema != nil && slices.ContainsFunc(l.KeySchema.Columns, func(c cdc.Column) bool { return c.Type.Nested() }):
		return "its keys have a nested column"
	}
	return ""
}

func unknownType(column cdc.Column) bool {
	const maxPrecision = 38
	t := column.Type
	return t.Arrow() == nil || t.Kind == cdc.Decimal && (t.Precision < 1 || t.Precision > maxPrecision)
}
