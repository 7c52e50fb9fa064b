package csv

import (
	"bytes"
	standard "encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// read returns a line for each record, or one for a file that is refused.
func read(t *testing.T, config Config, file string) (lines []string) {
	t.Helper()
	require.NoError(t, config.Validate())
	f, err := Open(iotest.HalfReader(strings.NewReader(file)), config)
	if err != nil {
		return []string{formattest.Bad(t, err).Reason}
	}
	decoder, last := NewDecoder(config), int64(0)
	for row, err := f.Next(); !errors.Is(err, io.EOF); row, err = f.Next() {
		require.NoError(t, err)
		require.Greater(t, row.Line, last)
		last = row.Line
		changes, err := decoder.Decode(t.Context(), &record.Record{Value: row.Text, Header: f.Header()})
		switch {
		case row.Fault != "":
			lines = append(lines, fmt.Sprintf("%d: %s", row.Line, row.Fault))
		case err != nil:
			lines = append(lines, fmt.Sprintf("%d: %s", row.Line, formattest.Bad(t, err).Reason))
		case len(changes) > 0:
			formattest.Sound(t, changes[0].Row, nil)
			lines = append(lines, formattest.JSON(changes[0].Row))
		}
	}
	return lines
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

var saved = map[string]string{
	"plain":              "id,name\n1,Zoë\n2,\n",
	"no last line end":   "id,name\n1,Zoë\n2,",
	"mark and CRLF":      "\ufeffid,name\r\n1,Zoë\r\n2,\r\n",
	"mark and quotes":    "\ufeff\"id\",\"name\"\r\n\"1\",\"Zoë\"\r\n2,\r\n",
	"CR":                 "id,name\r1,Zoë\r2,\r",
	"semicolons":         "id;name\n1;Zoë\n2;\n",
	"UTF-16 with tabs":   utf16(unicode.LittleEndian, unicode.UseBOM, "id\tname\r\n1\tZoë\r\n2\t\r\n"),
	"UTF-16, big-endian": utf16(unicode.BigEndian, unicode.UseBOM, "id,name\n1,Zoë\n2,\n"),
	"UTF-16, no mark":    utf16(unicode.LittleEndian, unicode.IgnoreBOM, "id,name\n1,Zoë\n2,\n"),
	"sep":                "sep=|\r\nid|name\r\n1|Zoë\r\n2|\r\n",
	"title":              "People in May\n\nid,name\n1,Zoë\n2,\n",
	"title with a comma": "People, in May\nid;name\n1;Zoë\n2;\n",
	"title from a sheet": "People;;\nin May;;\n;;\nid;name;\n1;Zoë;\n2;;\n;;\n",
	"blank lines":        "\n\nid,name\n\n1,Zoë\n  \n2,\n\n\n",
	"spaces":             "id, name\n1, \"Zoë\"\n2,\n",
	"two files in one":   "id,name\n1,Zoë\n\ufeffid,name\n2,\n",
	"trailing delimiter": "id,name\n1,Zoë,\n2,,\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, file := range saved {
		require.Equal(t, []string{`{"id":"1","name":"Zoë"}`, `{"id":"2","name":null}`}, read(t, Config{}, file), name)
	}
}

func TestFiles(t *testing.T) {
	for _, c := range []struct {
		config Config
		file   string
		want   []string
	}{
		{file: ""},
		{file: "a,b\n"},
		{file: "a,b\n\"x\r\n\r\ny\",\"say \"\"hi\"\"\"\n5\" nail,\"\"\n", want: []string{`{"a":"x\u000d\u000a\u000d\u000ay","b":"say \"hi\""}`, `{"a":"5\" nail","b":""}`}},
		{file: "price, net;n\n1,5;2\n2,5;3\n", want: []string{`{"price, net":"1,5","n":"2"}`, `{"price, net":"2,5","n":"3"}`}},
		{file: "a,b\nx;y,1\nz;w,2\n", want: []string{`{"a":"x;y","b":"1"}`, `{"a":"z;w","b":"2"}`}},
		{file: "name\nx\ny;z\nw\n", want: []string{`{"name":"x"}`, `{"name":"y;z"}`, `{"name":"w"}`}},
		{file: ",a\n0,x\n", want: []string{`{"column_1":"0","a":"x"}`}},
		{file: "a,b\n\"1\n\",2\n1,\"open\n2,\"y\"\n3\n4,5,6\n", want: []string{`{"a":"1\u000a","b":"2"}`, "4: " + errOpenQuote.Error(), `{"a":"2","b":"y"}`,
			"6: the record has 1 cells for 2 names", "7: the record has 3 cells for 2 names"}},
		{file: "a,b\n1,Zo\xeb\n", want: []string{"2: " + notUTF8}},
		{Config{Encoding: "windows-1252"}, "a,b\n1,Zo\xeb \x80\n", []string{`{"a":"1","b":"Zoë €"}`}},
		{Config{Columns: []string{"a", "b"}}, "1;2\n", []string{`{"a":"1","b":"2"}`}},
		{Config{SkipLines: 2, Delimiter: "|"}, "made, by\r\n\"us\r\na|b\r\n1|2\r\n", []string{`{"a":"1","b":"2"}`}},
		{Config{Nulls: []string{`\N`}}, "a,b\n\\N,\"\\N\"\n", []string{`{"a":null,"b":"\\N"}`}},
		{Config{DecimalComma: true}, "a;b;c;d;e;f\n-1,5;1.234,50;1.234;10.100.100.100;1,2,3;1.5\n",
			[]string{`{"a":"-1.5","b":"1234.50","c":"1234","d":"10.100.100.100","e":"1,2,3","f":"1.5"}`}},
	} {
		require.Equal(t, c.want, read(t, c.config, c.file), c.file)
	}
}

func TestRefusedFilesNameTheCause(t *testing.T) {
	for file, cause := range map[string]string{
		"PK\x03\x04rest":                     "Excel workbook",
		"\x1f\x8b\x08":                       "gzip",
		"1,2.5\n3,4\n":                       "numbers and not names",
		"a|b\n1|2\n":                         `csv.delimiter to "|"`,
		"a,b,a\n1,2,3\n":                     "columns 1 and 3 have the same name",
		"Sales, 2026\na,b,c\n1,2,3\n4,5,6\n": "csv.skip_lines",
		"a,gr\xf6\xdfe\n1,2\n":               "csv.encoding",
		"\"a,b\n1,2\n":                       "never closed",
	} {
		lines := read(t, Config{}, file)
		require.Len(t, lines, 1, file)
		require.Contains(t, lines[0], cause)
	}
}

func TestLongRecordCostsOneRow(t *testing.T) {
	lines := read(t, Config{}, "a,b\n1,2\n3,"+strings.Repeat("x", doc.MaxBytes+readBytes)+"\r\n4,5\n")
	require.Equal(t, []string{`{"a":"1","b":"2"}`, "3: the record is longer than 16 MiB", `{"a":"4","b":"5"}`}, lines)
}

func TestBrokenDownloadIsNotTheEnd(t *testing.T) {
	_, err := Open(io.MultiReader(strings.NewReader("a,b\n1,2\n3,4"), iotest.ErrReader(io.ErrUnexpectedEOF)), Config{})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestReadsWhatAnotherWriterWrote(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, delimiter := range ",;\t" {
		var file bytes.Buffer
		writer := standard.NewWriter(&file)
		writer.Comma = delimiter
		require.NoError(t, writer.Write([]string{"a", "b"}))
		var want []string
		for file.Len() < 4*readBytes {
			row := doc.Doc{Nodes: []doc.Node{{Kind: doc.Object, Size: 2}, {Kind: doc.Cell, Name: "a", Text: "x"}, {Kind: doc.Cell, Name: "b", Text: "y"}}}
			for range random.IntN(20) {
				row.Nodes[1+random.IntN(2)].Text += []string{`"`, ",", ";", "\t", "\n", "\r", " ", "é"}[random.IntN(8)]
			}
			require.NoError(t, writer.Write([]string{row.Nodes[1].Text, row.Nodes[2].Text}))
			want = append(want, formattest.JSON(row))
		}
		writer.Flush()
		require.Equal(t, want, read(t, Config{}, file.String()))
	}
}

func TestRecordsOfATopic(t *testing.T) {
	named := NewDecoder(Config{Columns: []string{"a", "b"}})
	for _, value := range []string{"1,x y\r\n", "1;x y", "1\t\"x y\""} {
		changes, err := named.Decode(t.Context(), &record.Record{Value: []byte(value)})
		require.NoError(t, err)
		require.Equal(t, `{"a":"1","b":"x y"}`, formattest.JSON(changes[0].Row))
	}
	changes, err := named.Decode(t.Context(), &record.Record{Key: []byte("7")})
	require.NoError(t, err)
	require.Equal(t, doc.Delete, changes[0].Op)
	require.Equal(t, `"7"`, formattest.JSON(changes[0].Key))
	_, err = named.Decode(t.Context(), &record.Record{Value: []byte("1,2\n3,4")})
	require.Equal(t, errLines.Error(), formattest.Bad(t, err).Reason)

	unnamed := NewDecoder(Config{})
	changes, err = unnamed.Decode(t.Context(), &record.Record{Header: []byte("a;b\r\n"), Value: []byte("1,5;2")})
	require.NoError(t, err)
	require.Equal(t, `{"a":"1,5","b":"2"}`, formattest.JSON(changes[0].Row))
	_, err = unnamed.Decode(t.Context(), &record.Record{Value: []byte("1,2")})
	require.Contains(t, formattest.Bad(t, err).Reason, "csv.columns")
}

func TestConfigIsChecked(t *testing.T) {
	for key, config := range map[string]Config{
		"delimiter": {Delimiter: `\t`}, "columns": {Columns: []string{"a", "a"}}, "skip_lines": {SkipLines: -1}, "encoding": {Encoding: "ansi"},
	} {
		require.ErrorContains(t, config.Validate(), "csv."+key)
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range saved {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) { read(t, Config{DecimalComma: true}, file) })
}
