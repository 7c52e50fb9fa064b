package sandbox_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
	"github.com/weir/weir/cdc/mysql/sandbox"
)

func TestServerLogsRowsWithGTIDs(t *testing.T) {
	conn := mysqltest.Connect(t, mysqltest.Start(t))
	mysqltest.Exec(t, conn, "CREATE DATABASE d")
	gtids := "@@global.gtid_executed"
	if _, mariaDB := mysqltest.Version(t, conn); mariaDB {
		gtids = "@@gtid_binlog_pos"
	}
	result, err := conn.Execute("SELECT CONCAT_WS(' ', @@binlog_format, @@bind_address, " + gtids + ")")
	require.NoError(t, err)
	require.Regexp(t, `^ROW 127\.0\.0\.1 \S+1$`, string(result.Values[0][0].AsString()))
}

func TestMissingProgramIsNamed(t *testing.T) {
	_, err := sandbox.Start(t.Context(), filepath.Join(t.TempDir(), "absent"), t.TempDir())
	require.ErrorContains(t, err, "absent")
}
