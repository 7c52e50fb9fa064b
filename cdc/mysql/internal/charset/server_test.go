package charset

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"testing"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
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

func modernName(name []byte) string {
	if string(name) == "utf8" {
		return "utf8mb3"
	}
	return string(name)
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
			WHERE CAST(CONVERT(h USING %[1]s) AS BINARY) = h AND CHAR_LENGTH(CONVERT(h USING %[1]s)) = 1 ORDER BY IF(%[3]t, h, 0)`, name, query, *update),
			func(row []mysql.FieldValue) {
				if len(row[1].AsString()) > 0 {
					visit(row[0].AsString(), row[1].AsString())
				}
			})
	}
}

func TestEveryCharacter(t *testing.T) {
	server := mysqltest.Start(t)
	conn := mysqltest.Connect(t, server)
	mysqltest.Exec(t, conn, "CREATE DATABASE d", "USE d",
		"CREATE TABLE bytes (n INT PRIMARY KEY, b BINARY(1))")
	for n := range 256 {
		mysqltest.Exec(t, conn, fmt.Sprintf("INSERT INTO bytes VALUES (%d, CHAR(%[1]d))", n))
	}
	widths := map[string]int{}
	eachRow(t, conn, "SELECT character_set_name, CAST(maxlen AS SIGNED) FROM information_schema.character_sets WHERE character_set_name <> 'binary'",
		func(row []mysql.FieldValue) { widths[modernName(row[0].AsString())] = int(row[1].AsInt64()) })
	require.Greater(t, len(widths), 30)
	for name, maxBytes := range widths {
		t.Run(name, func(t *testing.T) {
			conn := mysqltest.Connect(t, server) // A failure leaves one in mid-result.
			mysqltest.Exec(t, conn, "USE d", "SET sql_mode = '', max_error_count = 0")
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
	tried := 0
	owners := make([]string, utf8.MaxRune+1)
	eachCharacter(t, conn, name, maxBytes, func(stored, want []byte) {
		surrogate := !utf8.Valid(want)
		if surrogate {
			want = []byte("?")
		}
		var blurred bool
		got, blurred = c.Append(got[:0], stored)
		r, _ := utf8.DecodeRune(got)
		switch {
		case !bytes.Equal(got, want):
			t.Fatalf("%X converts to %X, not %X", stored, got, want)
		case blurred && c.OneToOne && !surrogate:
			t.Fatalf("%X is blurred", stored)
		case !blurred && owners[r] != "" && owners[r] != string(stored):
			t.Fatalf("%X and %X both convert to %X, and neither is blurred", stored, owners[r], got)
		case !blurred:
			owners[r] = string(stored)
		}
		// Encoding searches the whole table, so only some characters are tried.
		if tried++; !surrogate && (tried < 256 || tried%61 == 0) {
			if encoded, sure := c.Encode(string(got)); sure && !bytes.Equal(encoded, stored) || !sure && c.OneToOne {
				t.Fatalf("%X encodes back to %X", stored, encoded)
			}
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
