package sketch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// Class says what can be asked of a column's values. The numbers are stored.
type Class uint8

// The classes.
const (
	// Measure is a number that has a size.
	Measure Class = iota
	// Label is a number that names something.
	Label
	Time
	// Text includes booleans.
	Text
	// Opaque values are only there or not.
	Opaque
)

// labelName matches such as order_id, OrderID and orderNo, but not humid or PAID.
var labelName = regexp.MustCompile(`(?i:(^|[^a-z])(id|no|nr|code|key|zip))$|[a-z](ID|Id|No|Code|Key)$`)

func classOf(schema *cdc.Schema, c cdc.Column) (_ Class, watched bool) {
	if strings.HasPrefix(c.Name, cdc.ReservedPrefix) {
		return 0, false
	}
	switch c.Type.Kind {
	case cdc.Int, cdc.Long, cdc.Float, cdc.Double, cdc.Decimal:
		if slices.Contains(schema.Key, c.ID) || labelName.MatchString(c.Name) {
			return Label, true
		}
		return Measure, true
	case cdc.Date, cdc.Timestamp, cdc.TimestampTZ:
		return Time, true
	case cdc.String, cdc.Boolean:
		return Text, true
	default:
		return Opaque, true
	}
}
