// Package layout turns the text of a table's layout into Iceberg partition specs
// and sort orders, and places rows by them.
package layout

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
)

// Term is a column under a transform, and for a sort also a direction.
type Term struct {
	Column                string
	Transform             iceberg.Transform
	Descending, NullsLast bool
}

var (
	termPattern  = regexp.MustCompile("^(?:(\\w+)\\s*\\(\\s*(?:(\\d+)\\s*,\\s*)?" + namePattern + "\\s*\\)|" + namePattern + ")$")
	orderPattern = regexp.MustCompile(`(?is)^(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?$`)
)

const namePattern = "(`(?:[^`]|``)+`|[^\\s`(),]+)"

// ParsePartition reads a term such as "region", "day(created_at)" or "bucket(16, id)".
func ParsePartition(text string) (Term, error) {
	parts := termPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Term{}, errors.New("it is neither a column nor a transform of one")
	}
	function, width, name := strings.ToLower(parts[1]), parts[2], parts[3]+parts[4]
	if name[0] == '`' {
		name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	term := Term{Column: name}
	switch function {
	case "bucket", "truncate":
		n, err := strconv.ParseInt(width, 10, 32)
		if err != nil || n == 0 {
			return Term{}, errors.New(function + " takes a number above 0, and then a column")
		}
		if term.Transform = (iceberg.TruncateTransform{Width: int(n)}); function == "bucket" {
			term.Transform = iceberg.BucketTransform{NumBuckets: int(n)}
		}
		return term, nil
	case "", "identity":
		term.Transform = iceberg.IdentityTransform{}
	case "year", "years":
		term.Transform = iceberg.YearTransform{}
	case "month", "months":
		term.Transform = iceberg.MonthTransform{}
	case "day", "days":
		term.Transform = iceberg.DayTransform{}
	case "hour", "hours":
		term.Transform = iceberg.HourTransform{}
	default:
		return Term{}, errors.New("there is no transform " + function)
	}
	if width != "" {
		return Term{}, errors.New(function + " takes only a column")
	}
	return term, nil
}

// ParseSort reads a term such as "created_at desc nulls first". Nulls are the least unless it says otherwise.
func ParseSort(text string) (Term, error) {
	parts := orderPattern.FindStringSubmatch(strings.TrimSpace(text))
	term, err := ParsePartition(parts[1])
	term.Descending = strings.EqualFold(parts[2], "desc")
	term.NullsLast = strings.EqualFold(parts[3], "last") || parts[3] == "" && term.Descending
	return term, err
}

// Repeats reports whether Iceberg forbids two terms in one partition spec.
func (t Term) Repeats(other Term) bool {
	return t.Column == other.Column && redundant(t.Transform, other.Transform)
}

func redundant(a, b iceberg.Transform) bool {
	_, aTime := a.(iceberg.TimeTransform)
	_, bTime := b.(iceberg.TimeTransform)
	return aTime && bTime || a.Equals(b)
}
