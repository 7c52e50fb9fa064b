package rows

import "testing"

// BenchmarkTrips decodes a table of taxi trips, in batches of 50,000 rows.
func BenchmarkTrips(b *testing.B) {
	const rows, rowsPerBatch = 1000, 50_000
	s := startServer(b)
	s.need(b, 8)
	s.exec(b, "SET GLOBAL binlog_row_metadata = FULL", `CREATE TABLE t (id BIGINT PRIMARY KEY, vendor INT, pickup DATETIME, dropoff DATETIME,
		passengers INT, distance DECIMAL(10,2), flag VARCHAR(1), origin INT, destination INT, payment VARCHAR(16), fare DECIMAL(10,2),
		extra DECIMAL(10,2), tax DECIMAL(10,2), tip DECIMAL(10,2), tolls DECIMAL(10,2), surcharge DECIMAL(10,2), total DECIMAL(10,2), rate INT)`)
	events := s.log(b, `INSERT INTO t WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1000), h AS (SELECT n, CRC32(n) a FROM s)
		SELECT n + 500000, a % 2, FROM_UNIXTIME(a % 2e9), FROM_UNIXTIME(a % 1e9), a % 5, a % 2003 / 100, 'N', a % 263, a % 251,
		ELT(1 + a % 3, 'credit_card', 'cash', 'dispute'), a % 2003 * 0.03, a % 3 * 0.5, 0.5, a % 1499 / 100, 0, 1, a % 9001 / 100, a % 6 FROM h`)
	l := layoutOf(b, events[0].definition(b))
	binding, _ := events[0].bind(b, l)
	packets := s.packets(b, "SELECT "+l.SelectList()+" FROM t")
	measure := func(name string, parts int, add func(*Builder, int) error) {
		b.Run(name, func(b *testing.B) {
			builder := NewBuilder(l)
			b.ReportAllocs()
			for b.Loop() {
				for i := range parts {
					if err := add(builder, i); err != nil {
						b.Fatal(err)
					}
				}
				if builder.Len() >= rowsPerBatch {
					builder.Take()
				}
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("binlog", len(events), func(builder *Builder, i int) error {
		event, err := ParseEvent(events[i].eventType, events[i].body)
		if err != nil {
			return err
		}
		return builder.AppendEvent(binding, event, "position", 1)
	})
	measure("text", len(packets), func(builder *Builder, i int) error { return builder.AppendText(packets[i], "position", 1) })
}
