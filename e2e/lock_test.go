package e2e

import "testing"

// Overlapping transactions leave no moment for a read lock.
func TestATableWithoutAKeyIsReadUnderSteadyWriters(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE clicks (page INT); INSERT INTO clicks VALUES (1), (1)")
	n := newNode(t, d, settings{})
	var stops []func()
	for _, pause := range []string{"0.23", "0.31", "0.43"} {
		stops = append(stops, d.keepWriting(t, func() []string {
			return []string{"BEGIN", "INSERT INTO clicks VALUES (2)", "DO SLEEP(" + pause + ")", "COMMIT"}
		}))
	}
	n.catchUp(t)
	for _, stop := range stops {
		stop()
	}
	n.catchUp(t)
	requireEqual(t, d, n)
}
