package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/lake"
)

// The writers here leave most write errors to the bufio.Writer, which keeps the first and repeats it.

// eachRow visits the rows until reading or visit fails.
func eachRow(rows *lake.Rows, visit func(columns []arrow.Array, row int) error) error {
	for batch, err := range rows.Batches {
		if err != nil {
			return err
		}
		for row := range int(batch.NumRows()) {
			if err := visit(batch.Columns(), row); err != nil {
				return err
			}
		}
	}
	return nil
}

// cellText spells a cell that is not null, as a filter would, and a nested one as JSON.
func cellText(cells arrow.Array, row int) string {
	switch cells := cells.(type) {
	case *array.Decimal128:
		return decimalText(cells.Value(row).BigInt(), cells.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Date32:
		return cells.Value(row).ToTime().Format(time.DateOnly)
	case *array.Timestamp:
		kind := cells.DataType().(*arrow.TimestampType)
		moment := cells.Value(row).ToTime(kind.Unit).UTC()
		if kind.TimeZone == "" {
			return moment.Format("2006-01-02T15:04:05.999999999")
		}
		return moment.Format(time.RFC3339Nano)
	case *array.Float32:
		return floatText(cells.Value(row), cells.ValueStr(row))
	case *array.Float64:
		return floatText(cells.Value(row), cells.ValueStr(row))
	case *array.Binary:
		return "0x" + hex.EncodeToString(cells.Value(row))
	case *array.Struct, array.ListLike:
		return nestedJSON(cells, row)
	}
	return cells.ValueStr(row)
}

// decimalText stays in integers, where Arrow's own formatting goes through a float and rounds.
func decimalText(unscaled *big.Int, scale int32) string {
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, divisor).FloatString(int(scale))
}

// floatText follows JSON, which spares everyday numbers an exponent but cannot spell infinity or NaN.
func floatText(value any, otherwise string) string {
	if text, err := json.Marshal(value); err == nil {
		return string(text)
	}
	return otherwise
}

// writeJSONRows writes an array with one object on each line, its keys in column order.
func writeJSONRows(out *bufio.Writer, rows *lake.Rows) error {
	var keys []string
	for _, field := range rows.Schema.Fields() {
		keys = append(keys, jsonString(field.Name)+":")
	}
	separator, end := "[\n  ", "[]\n"
	err := eachRow(rows, func(columns []arrow.Array, row int) error {
		members := make([]string, len(columns))
		for i, cells := range columns {
			members[i] = keys[i] + jsonCell(cells, row)
		}
		_, err := out.WriteString(separator + "{" + strings.Join(members, ",") + "}")
		separator, end = ",\n  ", "\n]\n"
		return err
	})
	if err != nil {
		return err // The array stays open, so that a part cannot pass for the whole.
	}
	_, err = out.WriteString(end)
	return err
}

func jsonCell(cells arrow.Array, row int) string {
	if cells.IsNull(row) {
		return "null"
	}
	if binary, ok := cells.(*array.Binary); ok {
		return `"` + base64.StdEncoding.EncodeToString(binary.Value(row)) + `"`
	}
	text := cellText(cells, row)
	if id := cells.DataType().ID(); id == arrow.BOOL || arrow.IsNested(id) || arrow.IsInteger(id) || arrow.IsFloating(id) && json.Valid([]byte(text)) {
		return text
	}
	return jsonString(text)
}

// nestedJSON writes a map as an object, in which a key that is no string is named by its JSON text.
func nestedJSON(cells arrow.Array, row int) string {
	var parts []string
	switch cells := cells.(type) {
	case *array.Struct:
		for i, field := range cells.DataType().(*arrow.StructType).Fields() {
			parts = append(parts, jsonString(field.Name)+":"+jsonCell(cells.Field(i), row))
		}
	case *array.Map:
		entries := cells.ListValues().(*array.Struct)
		for at, end := cells.ValueOffsets(row); at < end; at++ {
			key := jsonCell(entries.Field(0), int(at))
			if key[0] != '"' {
				key = jsonString(key)
			}
			parts = append(parts, key+":"+jsonCell(entries.Field(1), int(at)))
		}
	case array.ListLike:
		for at, end := cells.ValueOffsets(row); at < end; at++ {
			parts = append(parts, jsonCell(cells.ListValues(), int(at)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func jsonString(text string) string {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string can be encoded.
	return strings.TrimSuffix(encoded.String(), "\n")
}

type csvStyle struct {
	// exact leaves text alone. Otherwise formulas are defused, and so are control characters on a terminal.
	exact, terminal bool
}

// writeCSVRows does its own quoting, since encoding/csv cannot tell empty text from a null.
func writeCSVRows(out *bufio.Writer, rows *lake.Rows, style csvStyle) error {
	record := make([]string, rows.Schema.NumFields())
	writeRecord := func() error {
		_, err := out.WriteString(strings.Join(record, ",") + "\n")
		return err
	}
	for i, field := range rows.Schema.Fields() {
		record[i] = style.cell(field.Name)
	}
	if err := writeRecord(); err != nil {
		return err
	}
	return eachRow(rows, func(columns []arrow.Array, row int) error {
		for i, cells := range columns {
			if record[i] = ""; cells.IsValid(row) {
				record[i] = style.cell(cellText(cells, row))
			}
		}
		return writeRecord()
	})
}

func (s csvStyle) cell(text string) string {
	if !s.exact && looksLikeFormula(text) {
		text = "'" + text
	}
	if !s.exact && s.terminal {
		text = printable(text)
	}
	// Some spreadsheets also split at semicolons and tabs.
	if text == "" || strings.ContainsAny(text, "\",;\t\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

func looksLikeFormula(text string) bool {
	start := strings.TrimLeft(text, " ")
	if start == "" || !strings.ContainsAny(start[:1], "=+-@\t\r\n") {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	negativeNumber := err == nil && strings.Trim(text, "0123456789.e+-") == "" && text[0] == '-'
	return !negativeNumber
}
