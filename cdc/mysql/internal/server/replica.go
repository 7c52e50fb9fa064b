package server

import (
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
)

// Lag returns how far the server is behind its source, which is 0 if it has none.
func (c *Conn) Lag() (lag time.Duration, err error) {
	statement, column := "SHOW SLAVE STATUS", "Seconds_Behind_Master"
	if !c.MariaDB() && c.Version() >= 80022 {
		statement, column = "SHOW REPLICA STATUS", "Seconds_Behind_Source"
	}
	channels, err := c.client.Execute(statement)
	if err != nil {
		return 0, c.explain(err)
	}
	defer channels.Close()
	for row := range channels.RowNumber() {
		if stopped, _ := channels.IsNullByName(row, column); stopped {
			return 0, &cdc.Problem{Cause: fmt.Sprintf("replication is stopped at %s", c.Address), Remedy: "start it, or change `reread` in the source"}
		}
		seconds, err := channels.GetIntByName(row, column)
		if err != nil {
			return 0, c.explain(err)
		}
		lag = max(lag, time.Duration(seconds)*time.Second)
	}
	return lag, nil
}

// AwaitGTIDs reports whether queries see all of a set within a few seconds.
// On MariaDB it knows only of transactions that were replicated to the server.
func (c *Conn) AwaitGTIDs(set string) (bool, error) {
	function := "WAIT_FOR_EXECUTED_GTID_SET"
	if c.MariaDB() {
		function = "MASTER_GTID_WAIT"
	}
	outcome, err := c.Value(fmt.Sprintf("SELECT %s(%s, 10)", function, QuoteText(set)))
	return outcome == "0", err
}
