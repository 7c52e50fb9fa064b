package column

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// ParseTime reads times in a format. The zone is nil if none is stated. The result is an
// instant if format or zone says where the clock is, or else a timestamp or a date.
func ParseTime(from cdc.Type, format values.TimeFormat, zone *time.Location) (Kernel, cdc.Type, error) {
	to := cdc.Type{Kind: cdc.TimestampTZ}
	switch whole := from.Kind == cdc.Int || from.Kind == cdc.Long; {
	case from.Kind == cdc.Timestamp || from.Kind == cdc.Date:
		if zone == nil || !format.ISO() {
			return nil, to, errors.New("a column of dates or timestamps takes a zone and no format")
		}
		return chain(cast(from, to), convert(to.Arrow(), func(wall int64) (int64, error) { return values.InZone(wall, zone) })), to, nil
	case whole && format.Unix:
		return chain(cast(from, longType), convert(to.Arrow(), func(count int64) (int64, error) {
			return values.FromUnix(count, format.Unit)
		})), to, nil
	case !isNumber(from) && from.Kind != cdc.String && from.Kind != cdc.Binary:
		return nil, to, fmt.Errorf("%s is neither text nor a number", from)
	}
	if zone == nil {
		if zone = time.UTC; !format.Offset {
			to.Kind = cdc.Timestamp
		}
	}
	kernel := chain(cast(from, stringType), parse(to.Arrow(), func(text string) (int64, error) { return format.Parse(text, zone) }))
	if date := (cdc.Type{Kind: cdc.Date}); to.Kind == cdc.Timestamp && !format.Clock {
		return chain(kernel, cast(to, date)), date, nil
	}
	return kernel, to, nil
}
