//go:build unix

package steps_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/steps"
)

// cpuNanos counts garbage collection, and not the time that other processes take.
func cpuNanos(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func BenchmarkApply(b *testing.B) {
	const rows = 8192
	column := func(head, format string) string {
		all := make([]string, rows)
		for i := range all {
			if all[i] = fmt.Sprintf(format, 1000+i*7919%9000); i%10 == 0 {
				all[i] = "null"
			}
		}
		return head + " | " + strings.Join(all, ",")
	}
	in := tableOf(b,
		column("cents | long", "%d"), column("qty | int", "%d"), column("zip | int", "1%d"), column("price | decimal(9,2)", `"%d.99"`),
		column("country | string", `"C%d"`), column("note | string", `"%d.25"`), column("seen | string", `"%d-01-02 03:04:05"`),
		column("attrs | string", `"{\"color\": \"red\", \"size\": %d, \"tags\": [\"a\", \"b\"]}"`), column("tags | list<int>", "[1, 2, %d]"),
	)
	for _, c := range [][2]string{
		{"five column steps", `{rename: {qty: quantity}}, {drop: [note]}, {cast: {zip: string}}, {default: {country: DE}}, {scale: {cents: "0.01"}}`},
		{"cast int to long", `cast: {qty: long}`},
		{"cast long to decimal", `cast: {cents: "decimal(12,2)"}`},
		{"cast decimal to double", `cast: {price: double}`},
		{"cast int to string", `cast: {zip: string}`},
		{"cast string to decimal", `cast: {note: "decimal(9,2)"}`},
		{"default long", `default: {cents: "0"}`},
		{"default string", `default: {country: DE}`},
		{"scale long", `scale: {cents: "0.01"}`},
		{"scale decimal", `scale: {price: "1.19"}`},
		{"parse_time", `parse_time: {seen: {format: iso8601}}`},
		{"parse_time in a zone", `parse_time: {seen: {format: "%F %T", zone: Europe/Berlin}}`},
		{"parse_json", `parse_json: {attrs: "struct<color: string, size: int, tags: list<string>>"}`},
		{"explode", `explode: tags`},
		{"compute", `compute: {total: "price * qty"}`},
		{"compute rounded", `compute: {total: "round(price * 1.19, 2)"}`},
		{"filter", `filter: "country != 'test'"`},
	} {
		b.Run(c[0], func(b *testing.B) {
			plan, err := steps.Bind(stepsOf(b, c[1]), in.schema, nil)
			require.NoError(b, err)
			b.ReportAllocs()
			before := cpuNanos(b)
			for b.Loop() {
				if result, err := plan.Apply(b.Context(), in.columns); err != nil || result.Failures != nil {
					b.Fatal(err, result.Failures[:min(1, len(result.Failures))])
				}
			}
			b.ReportMetric(float64(cpuNanos(b)-before)/float64(b.N*rows), "cpu-ns/row")
		})
	}
}
