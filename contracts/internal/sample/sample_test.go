package sample

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, content string) (*Sample, error) {
	path := filepath.Join(t.TempDir(), "sample")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return Read(t.Context(), path)
}

func describe(s *Sample) string {
	var columns []string
	for i, c := range s.Schema.Columns {
		columns = append(columns, fmt.Sprint(c.Name, " ", c.Type, " ", s.After.Columns[i]))
	}
	return strings.Join(columns, "; ")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain, want = "name,price\nZoë,1.5\nAl,\n", `name string ["Zoë" "Al"]; price double [1.5 (null)]`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	require.NoError(t, err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, plain)
	require.NoError(t, zipper.Close())
	for content, want := range map[string]string{
		plain: want, wide: want, zipped.String(): want,
		"\ufeffname,price\r\n\"Zoë\", 1.5\r\nAl,NA\r\n,\r\n":                    want,
		"name;price\nZo\xeb;1,5\nAl;\n":                                         want,
		"name|price\nZoë|1.5\nAl|\\N":                                           want,
		"Report\n\nname,price\nZoë,1.5\nAl,\n":                                  want,
		`{"name":"Zoë","price":1.5}` + "\n\n" + `{"name":"Al"}`:                 want,
		"[\n {\"name\":\"Zoë\",\"price\":\"1.50\"},\n {\"name\":\"Al\"}\n]":     want,
		`{"a":{"b":1,"c":[1]},"d":true,"e":"12"}`:                               `a.b long [1]; a.c string ["[1]"]; d boolean [true]; e string ["12"]`,
		"a,b,c,d,e\n.00,\"1,234.5\",007,NA,1\n1.5E-7,12,12,US,2.5\n":            `a double [0 1.5e-07]; b double [1234.5 12]; c string ["007" "12"]; d string ["NA" "US"]; e double [1 2.5]`,
		"a;b;c\n1 234,5;1\u202f234;1'234.5\n2,5;12;7\n":                         `a double [1234.5 2.5]; b double [1234 12]; c double [1234.5 7]`,
		"a,b,c\n\"$1,234.50\",5%,\"1,5 €\"\n-$2.00,12%,2 €\n":                   `a double [1234.5 -2]; b long [5 12]; c double [1.5 2]`,
		"a,b,c\n1970-01-02,1/2/1970,2/1/1970\n1970-01-03,1/13/1970,13/1/1970\n": `a date [1970-01-02 1970-01-03]; b date [1970-01-02 1970-01-13]; c date [1970-01-02 1970-01-13]`,
	} {
		s, err := read(t, content)
		if assert.NoError(t, err, "%q", content) {
			assert.Equal(t, want, describe(s), "%q", content)
			assert.Empty(t, s.Notes)
		}
	}
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	s, err := read(t, "a,b\n"+strings.Repeat("1,2\n", 200)+"oops,2\n1,2,3\n")
	require.NoError(t, err)
	assert.Equal(t, 201, s.After.Len())
	assert.Equal(t, []string{
		"1 of the records cannot be read and are left out; at line or value 203, the record has 3 cells for 2 names",
		"1 of the values of a are no long, and count as null",
	}, s.Notes)
}

func TestWhatMayBeMisreadIsNoted(t *testing.T) {
	for content, want := range map[string]string{
		"a,b\n1/2/2024,x\n3/4/2024,y\n": "a is read with the month first, but could be meant with the day first",
		"a,b\n\"1,234\",x\n12,y\n":      "a is read with a decimal point, but could be meant with a decimal comma",
		"a;b\n1.234;x\n12;y\n":          "a is read with a decimal point, but could be meant with a decimal comma",
		"a,b\n$1.50,x\n€2.50,y\n":       "a is read as text, although it looks like numbers",
		"a,b\n1.5 kg,x\n200 g,y\n":      "a is read as text, although it looks like numbers",
	} {
		s, err := read(t, content)
		require.NoError(t, err)
		require.Len(t, s.Notes, 1, content)
		assert.Contains(t, s.Notes[0], want)
	}
}

func TestRefusals(t *testing.T) {
	for content, want := range map[string]string{
		"": "no rows", "a,b\n": "no rows", "1,2\n3,4\n": "numbers and not names", "a,a\n1,2\n": "the same name",
		"PK\x03\x04....": "Excel", "PAR1\x15\x00\x00": "damaged", "{oops\n": "most records", "\x7fELF\x02\x00\x00": "not text",
	} {
		_, err := read(t, content)
		assert.ErrorContains(t, err, want, "%q", content)
	}
	_, err := Read(t.Context(), t.TempDir())
	assert.ErrorContains(t, err, "give the path of a file")
}

func TestParquet(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "n", Type: arrow.PrimitiveTypes.Int16, Nullable: true},
		{Name: "d", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}, Nullable: true},
		{Name: "s", Type: arrow.StructOf(arrow.Field{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ms, Nullable: true}), Nullable: true},
		{Name: "l", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		{Name: "c", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}, Nullable: true},
	}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{`[{"n":1,"d":"1.25","s":{"at":"1970-01-01T00:00:01Z"},"l":[1,2],"c":"x"},{"c":"y"}]`})
	require.NoError(t, err)
	var content bytes.Buffer
	require.NoError(t, pqarrow.WriteTable(table, &content, 1, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	s, err := read(t, content.String())
	require.NoError(t, err)
	assert.Equal(t, `n long [1 (null)]; d decimal(9,2) [1.25 (null)]; s.at timestamptz [1000000 (null)]; l string ["[1,2]" (null)]; c string ["x" "y"]`, describe(s))
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a;b\n1,5;2020-01-01\n"))
	f.Add([]byte(`{"a":{"b":1},"a.b":2}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if s, err := Parse(t.Context(), content); err == nil {
			for i, values := range s.After.Columns {
				require.Equal(t, s.After.Len(), values.Len())
				require.True(t, arrow.TypeEqual(s.Schema.Columns[i].Type.Arrow(), values.DataType()))
			}
		}
	})
}
