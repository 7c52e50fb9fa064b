package ddl_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/ddl"
)

const script = "-- up; down\r\nALTER TABLE a COMMENT 'x;y';;\r\nUSE `b;`;\n/* ; */ DROP TABLE `c;d` ;\n" +
	"DELIMITER $$\nCREATE TRIGGER t BEFORE INSERT ON e FOR EACH ROW BEGIN SET @a = 1; END$$\ndelimiter ;\nTRUNCATE e # last;"

func TestSplit(t *testing.T) {
	parts, err := ddl.Split(script, ddl.Session{Database: "shop"})
	require.NoError(t, err)
	assert.Equal(t, []ddl.Part{
		{Text: "ALTER TABLE a COMMENT 'x;y'", Line: 2, Database: "shop"},
		{Text: "DROP TABLE `c;d`", Line: 4, Database: "b;"},
		{Text: "CREATE TRIGGER t BEFORE INSERT ON e FOR EACH ROW BEGIN SET @a = 1; END", Line: 6, Database: "b;"},
		{Text: "TRUNCATE e # last;", Line: 8, Database: "b;"},
	}, parts)
	for _, unfinished := range []string{"DROP TABLE `a", "DROP TABLE a; /* b", "DELIMITER\nDROP TABLE a"} {
		_, err := ddl.Split(unfinished, ddl.Session{})
		assert.Error(t, err, unfinished)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(script)
	f.Fuzz(func(t *testing.T, script string) {
		parts, _ := ddl.Split(script, ddl.Session{})
		for _, part := range parts {
			require.Contains(t, script, part.Text)
		}
	})
}
