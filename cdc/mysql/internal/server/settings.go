package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
)

// Settings are the server's global variables that matter to Weir.
type Settings map[string]string

// Settings asks for them. A variable that this version lacks is absent.
func (c *Conn) Settings() (Settings, error) {
	rows, err := c.Query(`SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id',
		'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'binlog_checksum', 'gtid_mode',
		'log_slave_updates', 'log_replica_updates', 'read_only', 'binlog_expire_logs_seconds', 'expire_logs_days',
		'lower_case_table_names', 'character_set_server', 'sql_mode')`)
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	return settings, nil
}

// GTIDs reports whether every transaction has a GTID.
func (s Settings) GTIDs() bool { return s["gtid_mode"] == "ON" || s.MariaDB() }

// ReadOnly reports whether the server refuses writes, as a replica does.
func (s Settings) ReadOnly() bool { return s["read_only"] == "ON" }

// Identity tells this server's binlog files from another's.
func (s Settings) Identity() string { return cmp.Or(s["server_uuid"], s["server_id"]) }

// MariaDB reports whether the server is one.
func (s Settings) MariaDB() bool { return strings.Contains(s["version"], "MariaDB") }

// Version returns the version as a number, such as 80403.
func (s Settings) Version() int { return VersionNumber(s["version"]) }

// VersionNumber turns "8.4.3-log" into 80403, and anything else into 0.
func VersionNumber(version string) int {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return 0
	}
	return major*10000 + minor*100 + patch
}

// Unsuitable returns what keeps Weir from following this server's binlog.
func (s Settings) Unsuitable() []*cdc.Problem {
	var problems []*cdc.Problem
	add := func(cause, remedy string) {
		problems = append(problems, &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true})
	}
	if s.Version() < 50700 || s.MariaDB() && s.Version() < 100500 {
		add("the server's version is "+s["version"], "use MySQL 5.7 or later, or MariaDB 10.5 or later")
	}
	if s["log_bin"] != "ON" {
		add("the server writes no binlog (log_bin is OFF)", "start it with --log-bin, and without --skip-log-bin")
		return problems
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}} {
		if name, want := need[0], need[1]; s[name] != want {
			add(fmt.Sprintf("the server's %s is %s, so its binlog does not hold whole rows", name, s[name]),
				fmt.Sprintf("run SET PERSIST %s = '%s' (or set it in my.cnf or the parameter group), and let clients reconnect", name, want))
		}
	}
	if cmp.Or(s["log_replica_updates"], s["log_slave_updates"]) == "OFF" && s.ReadOnly() {
		add("the server is a read-only replica that leaves replicated changes out of its binlog",
			"start it with --log-replica-updates, or point Weir at the primary")
	}
	return problems
}
