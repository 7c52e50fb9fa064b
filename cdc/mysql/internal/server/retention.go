package server

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// Retention is how long a server keeps its binlog files.
type Retention struct {
	Duration time.Duration
	Forever  bool
	// Setting returns the statement that sets it.
	Setting func(time.Duration) string
}

// Retention asks Amazon RDS and Aurora in their own way, since they ignore the variables.
func (c *Conn) Retention(s Settings) Retention {
	if rows, err := c.Query("SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'"); err == nil && len(rows) == 1 {
		hours, _ := strconv.Atoi(rows[0][0]) // NULL, the default, purges within minutes.
		return Retention{Duration: time.Duration(hours) * time.Hour, Setting: func(time.Duration) string {
			return "CALL mysql.rds_set_configuration('binlog retention hours', 168)"
		}}
	}
	seconds, _ := strconv.ParseFloat(s["binlog_expire_logs_seconds"], 64)
	days, _ := strconv.ParseFloat(s["expire_logs_days"], 64)
	kept := time.Duration(cmp.Or(seconds, days*86400)) * time.Second
	return Retention{Duration: kept, Forever: kept == 0, Setting: func(d time.Duration) string {
		switch {
		case s.MariaDB() || s.Version() < 80000:
			return fmt.Sprintf("SET GLOBAL expire_logs_days = %.0f", d.Hours()/24)
		default:
			return fmt.Sprintf("SET PERSIST binlog_expire_logs_seconds = %.0f", d.Seconds())
		}
	}}
}
