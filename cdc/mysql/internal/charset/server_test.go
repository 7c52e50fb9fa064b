package charset

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"flag"
	"fmt"
	"go/format"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
)

var update = flag.Bool("update", false, "write the tables from the server, instead of checking them")

func eachRow(t *testing.T, conn *client.Conn, query string, visit func(row []mysql.FieldValue)) {
	t.Helper()
	require.NoError(t, conn.ExecuteSelectStreaming(query, new(mysql.Result), func(row []mysql.FieldValue) error {
		visit(row)
		return nil
	}, nil))
}

// candidates returns queries for a column h of byte strings, in order, that
// include every character of a character set.
func candidates(name string, maxBytes int) []string {
	const (
		singles = "SELECT a.b h FROM bytes a"
		pairs   = "SELECT CONCAT(a.b, b.b) h FROM bytes a, bytes b"
		planes  = "SELECT CONCAT(X'00', p.b, a.b, b.b) h FROM bytes p, bytes a, bytes b WHERE p.n IN (0, 1, 16)"
	)
	switch name {
	case "utf16":
		return []string{pairs, "SELECT CONCAT(X'D8', a.b, X'DE', b.b) h FROM bytes a, bytes b"}
	case "utf16le":
		return []string{pairs, "SELECT CONCAT(a.b, X'DB', b.b, X'DC') h FROM bytes a, bytes b"}
	case "ucs2":
		return []string{pairs}
	case "utf32":
		return []string{planes}
	case "utf8mb3", "utf8mb4":
		return []string{"SELECT CAST(CONVERT(CONVERT(h USING utf32) USING " + name + ") AS BINARY) h FROM (" + planes + ") p"}
	}
	long := "SELECT CONCAT(X'8F', a.b, b.b) h FROM bytes a, bytes b WHERE a.n > 127"
	if maxBytes == 4 {
		long = `SELECT CONCAT(a.b, b.b, c.b, d.b) h FROM bytes a, bytes b, bytes c, bytes d WHERE
			a.n BETWEEN 129 AND 254 AND b.n BETWEEN 48 AND 57 AND c.n BETWEEN 129 AND 254 AND d.n BETWEEN 48 AND 57`
	}
	return []string{singles, pairs + " WHERE a.n > 127", long}[:min(maxBytes, 3)]
}

// eachCharacter visits the characters that the server accepts, with its conversions.
func eachCharacter(t *testing.T, conn *client.Conn, name string, maxBytes int, visit func(stored, converted []byte)) {
	for _, query := range candidates(name, maxBytes) {
		eachRow(t, conn, fmt.Sprintf(`SELECT h, CAST(CONVERT(CONVERT(h USING %s) USING utf8mb4) AS BINARY) u FROM (%s) c
			WHERE LENGTH(CONVERT(h USING %[1]s)) = LENGTH(h) AND CHAR_LENGTH(CONVERT(h USING %[1]s)) = 1 ORDER BY IF(%[3]t, h, 0)`, name, query, *update),
			func(row []mysql.FieldValue) {
				if len(row[1].AsString()) > 0 {
					visit(row[0].AsString(), row[1].AsString())
				}
			})
	}
}

func TestEveryCharacter(t *testing.T) {
	conn := mysqltest.Connect(t, mysqltest.Start(t))
	mysqltest.Exec(t, conn, "CREATE DATABASE d", "USE d", "SET sql_mode = '', max_error_count = 0",
		"CREATE TABLE bytes (n INT PRIMARY KEY, b BINARY(1))",
		"INSERT INTO bytes WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 255) SELECT n, CHAR(n) FROM s")
	widths := map[string]int{}
	eachRow(t, conn, "SELECT character_set_name, CAST(maxlen AS SIGNED) FROM information_schema.character_sets WHERE character_set_name <> 'binary'",
		func(row []mysql.FieldValue) { widths[string(row[0].AsString())] = int(row[1].AsInt64()) })
	require.Greater(t, len(widths), 30)
	for name, maxBytes := range widths {
		t.Run(name, func(t *testing.T) {
			if !*update {
				checkCharacters(t, conn, name, maxBytes)
			} else if unicodeCharset(name) == nil {
				writeTable(t, conn, name, maxBytes)
			}
		})
	}
}

func checkCharacters(t *testing.T, conn *client.Conn, name string, maxBytes int) {
	c, err := Lookup(name)
	require.NoError(t, err)
	require.Equal(t, maxBytes, c.MaxBytes)
	var allStored, allConverted, got []byte
	owners := make([]string, utf8.MaxRune+1)
	eachCharacter(t, conn, name, maxBytes, func(stored, want []byte) {
		if !utf8.Valid(want) {
			want = []byte("?")
		}
		var blurred bool
		got, blurred = c.Append(got[:0], stored)
		r, _ := utf8.DecodeRune(got)
		switch {
		case !bytes.Equal(got, want):
			t.Fatalf("%X converts to %X, not %X", stored, got, want)
		case blurred && c.OneToOne:
			t.Fatalf("%X is blurred", stored)
		case !blurred && owners[r] != "" && owners[r] != string(stored):
			t.Fatalf("%X and %X both convert to %X, and neither is blurred", stored, owners[r], got)
		case !blurred:
			owners[r] = string(stored)
		}
		allStored, allConverted = append(allStored, stored...), append(allConverted, want...)
	})
	require.GreaterOrEqual(t, len(allStored), utf8.RuneSelf)
	got, _ = c.Append(nil, allStored)
	require.True(t, bytes.Equal(allConverted, got), "characters convert differently in a row")
}

func writeTable(t *testing.T, conn *client.Conn, name string, maxBytes int) {
	var runs []run
	taken := map[rune]bool{}
	eachCharacter(t, conn, name, maxBytes, func(stored, converted []byte) {
		code := int32(stored[0])
		if len(stored) == 2 {
			code = int32(binary.BigEndian.Uint16(stored))
		} else if len(stored) > 2 {
			code, _ = longCode(stored)
		}
		r, size := utf8.DecodeRune(converted)
		require.Len(t, converted, size, "%X", stored)
		blurred := taken[r] || r == '?' && code != '?'
		taken[r] = taken[r] || !blurred
		if n := len(runs) - 1; n >= 0 && runs[n].code+runs[n].length == code && runs[n].blurred == blurred && runs[n].at(code) == r {
			runs[n].length++
		} else {
			runs = append(runs, run{code, 1, r, blurred})
		}
	})
	var file bytes.Buffer
	deflate, err := flate.NewWriter(&file, flate.BestCompression)
	require.NoError(t, err)
	var data []byte
	var last run
	for _, r := range runs {
		length := r.length
		if r.blurred {
			length = -length
		}
		for _, value := range []int32{r.code - last.code - last.length, r.first - last.first - last.length, length} {
			data = binary.AppendVarint(data, int64(value))
		}
		last = r
	}
	_, err = deflate.Write(data)
	require.NoError(t, err)
	require.NoError(t, deflate.Close())
	require.NoError(t, os.WriteFile("tables/"+name+".bin", file.Bytes(), 0o644))
}

// A collation has tables of its own, which ought to equal those of its character set.
func TestEveryCollationConvertsAlike(t *testing.T) {
	conn := mysqltest.Connect(t, mysqltest.Start(t))
	charsets := map[string]string{}
	eachRow(t, conn, `SELECT collation_name, character_set_name FROM information_schema.collations
		JOIN information_schema.character_sets USING (character_set_name) WHERE maxlen = 1 AND character_set_name <> 'binary'`,
		func(row []mysql.FieldValue) { charsets[string(row[0].AsString())] = string(row[1].AsString()) })
	require.NotEmpty(t, charsets)
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	for collation, name := range charsets {
		stored := all
		if name == "ascii" {
			stored = all[:utf8.RuneSelf]
		} else if collation == "latin2_czech_cs" {
			// The server shows "?" for the upper control characters, which this package keeps.
			stored = slices.Concat(all[:0x80], all[0xA0:])
		}
		got, err := ToUTF8(name, stored)
		require.NoError(t, err)
		eachRow(t, conn, fmt.Sprintf("SELECT CAST(CONVERT(_%s X'%X' COLLATE %s USING utf8mb4) AS BINARY)", name, stored, collation),
			func(row []mysql.FieldValue) { assert.Equal(t, string(row[0].AsString()), got, collation) })
	}
}

func TestCollations(t *testing.T) {
	conn := mysqltest.Connect(t, mysqltest.Start(t))
	var cases strings.Builder
	eachRow(t, conn, `SELECT character_set_name, GROUP_CONCAT(id ORDER BY id SEPARATOR ', ')
		FROM information_schema.collations GROUP BY 1 ORDER BY 1`, func(row []mysql.FieldValue) {
		fmt.Fprintf(&cases, "case %s:\nreturn %q, true\n", row[1].AsString(), row[0].AsString())
	})
	source, err := format.Source([]byte(`// Code generated by go generate; DO NOT EDIT.

		package charset

		// OfCollation returns the character set of the collation with this id.
		func OfCollation(id int) (name string, ok bool) {
		switch id {
		` + cases.String() + "}\nreturn \"\", false\n}\n"))
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("collations.go", source, 0o644))
	}
	committed, err := os.ReadFile("collations.go")
	require.NoError(t, err)
	require.Equal(t, string(source), strings.ReplaceAll(string(committed), "\r", ""))
}
