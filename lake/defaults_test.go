package lake_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func TestOldRowsHaveAnAddedColumnsDefault(t *testing.T) {
	needPython(t)
	t.Parallel()
	r := newRig(t)
	var readings []reading
	for name, before := range map[string]*cdc.Schema{"keyed": simple(), "keyless": keyless()} {
		const old = "|-7|5000000000|é\"||false|-1.25"
		after := altered(before, func(s *cdc.Schema) {
			for i, kind := range []cdc.Kind{cdc.Int, cdc.Long, cdc.String, cdc.String, cdc.Boolean, cdc.Decimal} {
				s.Columns = append(s.Columns, column(colMore+i, "c"+string(rune('a'+i)), kind))
			}
			s.Columns[7].Type.Precision, s.Columns[7].Type.Scale = 6, 2
		})
		for i, values := range imagesFrom(t, after, rows(after, "0|x"+old)).Columns[2:] {
			text, ok := cdc.DefaultOf(values)
			require.True(t, ok)
			after.Columns[2+i].Default = text
		}
		r.name.Name, r.layout = name, lake.Layout{FormatVersion: 3}
		r.publish(r.upserts(1, before, "1|a", "2|b"))
		const nulls = "3|c|-|-|-|-|-|-"
		r.publish(r.change(2, after, event{rows(after, "2|b"+old)[0], rows(after, nulls)[0]}))
		r.expect(after, "1|a"+old, nulls)
		readings = append(readings, reading{Table: name, Columns: namesOf(after), Snapshot: r.current().ID, want: []string{"1|a" + old, nulls}})
		r.compactAll()
		r.expect(after, "1|a"+old, nulls)
		r.publish(r.change(3, after, event{before: rows(after, "1|a"+old)[0]}))
		r.expect(after, nulls)
	}
	r.expectOfPeer(readings...)
}
