package split

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

func all(next Next) (pieces []string) {
	for {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			return pieces
		} else if err != nil {
			return append(pieces, err.Error())
		}
		if piece.Fault != "" {
			piece.Text = []byte(piece.Fault)
		}
		pieces = append(pieces, fmt.Sprintf("%d %s", piece.Number, piece.Text))
	}
}

func TestJSONIsCutInEachOfItsLayouts(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                   nil,
		"{\"a\":1}\r\n \r\n{\"a\":2}":        {`1 {"a":1}`, `3 {"a":2}`},
		"{}\r{}\r\r{}\n\ufeff{}\n":           {`1 {}`, `2 {}`, `4 {}`, `5 {}`},
		"{\"a\":\n{\"a\":2}\n":               {`1 {"a":`, `2 {"a":2}`},
		"[Export of May]\n{}":                {`1 [Export of May]`, `2 {}`},
		" []":                                nil,
		`[{"a":"]\"}"}, 12,"x,y" ,[1],null]`: {`1 {"a":"]\"}"}`, `2 12`, `3 "x,y" `, `4 [1]`, `5 null`},
		"[\r\n {},\r\n]\r\n[{}]":             {`1 {}`, `2 {}`},
		"{\n \"a\": 1\n}\n{\n}":              {"1 {\n \"a\": 1\n}", "2 {\n}"},
		"{\"a\":\"}{\"}{} {}\n":              {`1 {"a":"}{"}`, `2 {}`, `3 {}`},
		"{}{}\n{\n{}":                        {`1 {}{}`, `2 {`, `3 {}`},
		`[{}, {"a":`:                         {`1 {}`, "the JSON ends in the middle of a value"},
		`[{},`:                               {`1 {}`, "the JSON array is not closed"},
		`[{}}`:                               {`1 {}`, "the JSON closes a bracket that it has not opened"},
		"[{\"a\n},{}]":                       {"a JSON string is not closed on its line"},
	} {
		require.Equal(t, want, all(JSON(strings.NewReader(text))), "%q", text)
	}
}

func TestAnOversizedPieceLeavesTheOthersWhole(t *testing.T) {
	most := `{"a":"` + strings.Repeat("x", doc.MaxBytes-8) + `"}`
	tooLong := strings.Replace(most, "x", "xx", 1)
	for _, text := range []string{most + "\n" + tooLong + "\n{}", "[" + most + "," + tooLong + ",{}]"} {
		pieces := all(JSON(strings.NewReader(text)))
		require.Len(t, pieces[0], 2+doc.MaxBytes)
		require.Equal(t, []string{"2 the record is longer than 16 MiB", "3 {}"}, pieces[1:])
	}
}

func TestALineThatBreaksOffIsNoRecord(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("{}\n12"), iotest.ErrReader(io.ErrUnexpectedEOF))
	require.Equal(t, []string{"1 {}", "unexpected EOF"}, all(JSON(broken)))
}

func FuzzSplit(f *testing.F) {
	f.Add([]byte("[{\"a\":\"\\\\\"},\r\n1, [2]]"))
	f.Add([]byte("a\r\n\rb\n\nc"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, cut := range []func(io.Reader) Next{Lines, Values, JSON} {
			require.Equal(t, all(cut(bytes.NewReader(text))), all(cut(iotest.OneByteReader(bytes.NewReader(text)))))
		}
		var elements []json.RawMessage
		if json.Unmarshal(text, &elements) != nil || elements == nil {
			return
		}
		pieces := all(Values(bytes.NewReader(text)))
		require.Len(t, pieces, len(elements))
		for i, element := range elements {
			require.Equal(t, fmt.Sprintf("%d %s", i+1, element), strings.TrimRight(pieces[i], " \t"))
		}
	})
}
