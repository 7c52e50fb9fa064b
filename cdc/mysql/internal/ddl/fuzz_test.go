package ddl_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/ddl"
)

func FuzzInterpret(f *testing.F) {
	scripts, err := filepath.Glob("testdata/*.sql")
	require.NoError(f, err)
	for _, script := range scripts {
		for i, line := range scriptLines(f, script) {
			f.Add(line, uint64(0), i%2 == 0)
		}
	}
	f.Add("ALTER TABLE t MODIFY b SET('y') NOT NULL FIRST, ADD z BIT(3) DEFAULT b'1', CHANGE a e CHAR(2) UNIQUE", uint64(1<<21), false)
	f.Add("XA COMMIT X'61',X'',1 ONE PHASE", uint64(0), false)
	c := shop(f)
	f.Fuzz(func(t *testing.T, sql string, mode uint64, mariaDB bool) {
		s := session()
		s.SQLMode, s.MariaDB, s.Started, s.Zone = mode, mariaDB, time.Unix(1e9, 0), time.UTC
		if table, err := ddl.ParseCreateTable(sql, s); err == nil {
			require.NotContains(t, table.Key(), -1)
		}
		known := c.encode(t)
		for _, e := range ddl.Interpret(sql, s, c).Effects {
			if e.Kind == ddl.Opaque {
				require.NotEmpty(t, e.Rewrites)
			}
			if e.Kind == ddl.Create || e.Kind == ddl.Alter {
				require.NotEmpty(t, e.Definition.Columns)
				require.NotContains(t, e.Definition.Key(), -1)
			}
			if e.Kind == ddl.Alter {
				require.Len(t, e.Origin, len(e.Definition.Columns))
			}
			for _, fill := range e.Fills {
				require.Equal(t, -1, e.Origin[fill.Column])
			}
		}
		require.Equal(t, known, c.encode(t))
	})
}
